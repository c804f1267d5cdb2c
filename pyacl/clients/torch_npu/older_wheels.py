"""What wheels before 2.13 get away with on a chip, but would not here. So these are no cures."""

import ctypes
import functools
import importlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

import torch_npu

from . import imports, releases

GRAPH_TREES = "torch_npu.utils._graph_tree"
CODE_GENERATOR = "torch_npu._inductor"


def _wait_after_captures(graph: Any) -> None:
    """A capture and a replay both write the generator's seed, each on its own stream, and neither
    waits. That matters only if a stream is very late, as pyacl's can be."""
    end = graph.capture_end

    @functools.wraps(end)
    def end_and_wait(self: Any) -> None:
        end(self)
        torch_npu.npu.current_stream().synchronize()

    graph.capture_end = end_and_wait


def _provide_graph_setting() -> None:
    """npugraphs reads one setting of the code generator, which needs triton-ascend to load."""
    trees: Any = sys.modules[GRAPH_TREES]

    def with_setting(function: Any) -> Any:
        @functools.wraps(function)
        def call(*arguments: Any, **options: Any) -> Any:
            try:
                importlib.import_module(CODE_GENERATOR)
            except (AttributeError, ImportError, RuntimeError):
                setting = SimpleNamespace(disable_cpu_input_check=False)
                stand_in: Any = SimpleNamespace(config=SimpleNamespace(npugraph_trees=setting))
                stand_in._load_backend = lambda: None  # it has no backends
                sys.modules[CODE_GENERATOR] = stand_in
            return function(*arguments, **options)

        return call

    for name in ("check_multiple_devices_or_any_cpu_nodes", "get_device_index"):
        if hasattr(trees, name):
            setattr(trees, name, with_setting(getattr(trees, name)))


def _allow_nothing_to_coalesce() -> None:
    """PyTorch 2.7 fails at the end of a group with no calls left, as cures can leave one."""
    module: Any = sys.modules["torch.distributed"]
    original = module._coalescing_manager

    @contextmanager
    def manager(*arguments: Any, **options: Any) -> Iterator[Any]:
        has_ended = False
        try:
            with original(*arguments, **options) as works:
                yield works
                has_ended = True
        except UnboundLocalError:
            if not has_ended:
                raise

    module._coalescing_manager = module.distributed_c10d._coalescing_manager = manager


def install() -> None:
    if releases.TORCH < (2, 8):
        imports.after_import("torch.distributed", _allow_nothing_to_coalesce)
    if releases.WHEEL < (2, 13) and not releases.IS_EARLY:
        imports.after_import(GRAPH_TREES, _provide_graph_setting)
    if releases.WHEEL < (2, 13):
        ctypes.CDLL("libacl_tdt_channel.so").pyacl_private_allow_late_events()
        if hasattr(torch_npu.npu, "NPUGraph"):
            _wait_after_captures(torch_npu.npu.NPUGraph)

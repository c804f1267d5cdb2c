"""Takes the place of torch.compile's device compilers. docs/compile.md describes the effect.

The graph that Dynamo has captured is run as it is, so it meets the same operators and cures as the
program would without torch.compile. Nothing here imports Dynamo before the program does.
"""

from __future__ import annotations

import functools
import importlib
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from . import imports, notices
from .callers import callers
from .cure import Kernel, override

INDUCTOR = "torch._inductor.compile_fx"
BACKENDS = "torch_npu.dynamo"


def _say_replaced() -> None:
    notices.say_once(
        "pyacl: torch.compile: device code cannot run on a CPU, so captured graphs run through"
        " pyacl's operators instead; a chip compiles them, and may round differently or refuse one"
    )


def as_captured(graph: torch.fx.GraphModule) -> Callable[..., Any]:
    from . import traced_strides

    _say_replaced()
    traced_strides.follow(graph)
    forward: Callable[..., Any] = graph.forward
    return forward


def _uses_npu(graph: torch.fx.GraphModule, inputs: Sequence[Any]) -> bool:
    parts = (part for part in graph.modules() if isinstance(part, torch.fx.GraphModule))
    nodes = [node for part in parts for node in part.graph.nodes]
    values = [(node.meta.get("example_value"), node.meta.get("val")) for node in nodes]
    values += tree_leaves([list(inputs), list(graph.parameters()), list(graph.buffers())])
    return any(isinstance(x, torch.Tensor) and x.device.type == "npu" for x in tree_leaves(values))


def _divert_npu_graphs() -> None:
    """Every way into Inductor leads through `compile_fx`."""
    module: Any = sys.modules[INDUCTOR]
    inductor = module.compile_fx

    @functools.wraps(inductor)
    def compile_fx(model_: Any, example_inputs_: Sequence[Any], *rest: Any, **options: Any) -> Any:
        if not isinstance(model_, torch.fx.GraphModule) or not _uses_npu(model_, example_inputs_):
            # Older PyTorch loads this only if no device has registered, and the wheel has.
            importlib.import_module("torch._inductor.codegen.cpu_device_op_overrides")
            return inductor(model_, example_inputs_, *rest, **options)
        if module.V.aot_compilation is True:
            raise RuntimeError(
                "pyacl: AOTInductor makes device code, which cannot run on a CPU; use"
                " torch.compile, or run the exported program's module()"
            )
        patches = options.get("config_patches") or {}
        if not patches.get("triton.cudagraphs", module.config.triton.cudagraphs):
            return as_captured(model_)
        from . import replays

        _say_replaced()
        with module.config.patch(patches):
            return replays.compile_graph(model_, example_inputs_)

    module.compile_fx = compile_fx


def _call_inductor(backend: Any, graph: Any, inputs: Any, config_patches: Any = None) -> Any:
    """The wheel's form first loads its code generator, even for a graph on the CPU. Some releases
    cannot do that without triton-ascend."""
    from torch._inductor.compile_fx import compile_fx

    return compile_fx(graph, inputs, config_patches={**backend.config, **(config_patches or {})})


def _reset_replays(_backend: Any) -> None:
    """PyTorch's own form loads CUDA's graph trees, which corrupt those of some releases."""
    if trees := sys.modules.get("torch_npu.npu._graph_tree"):
        trees.reset_npugraph_trees()


def _provide_torchair() -> None:
    """The wheel's own needs the graph engine in order to load. It finds it under this package."""
    sys.modules[BACKENDS].__path__.insert(0, str(Path(__file__).with_name("stand_ins")))


def _share_storage(tensors: Sequence[torch.Tensor]) -> bool:
    return len({x.untyped_storage().data_ptr() for x in tensors}) < len(tensors)


def _copy_aliased_inputs() -> None:
    """npugraph_ex refills a graph's inputs with one call, even those that are views of each other.
    They agree where they overlap, so a chip gets by, but the operator here refuses them."""

    @override("_foreach_copy_")
    def _(wheel: Kernel, outs: Any, sources: Any, non_blocking: bool = False) -> None:
        caller, _ = next((c for c in callers() if not c[0].startswith("torch.")), ("", ""))
        if "npugraph_ex." not in caller or not _share_storage(outs):
            wheel(outs, sources, non_blocking)
            return
        for i, out in enumerate(outs):
            out.copy_(sources[i], non_blocking)


def install() -> None:
    backend = torch._TorchCompileInductorWrapper
    backend.__call__ = _call_inductor
    backend.reset = _reset_replays
    imports.after_import(INDUCTOR, _divert_npu_graphs)
    imports.after_import(BACKENDS, _provide_torchair)
    imports.after_import(f"{BACKENDS}.npugraph_ex", _copy_aliased_inputs)

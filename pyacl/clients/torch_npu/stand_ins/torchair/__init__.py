"""Stands in for the wheel's torchair, the backend "npu", which compiles for the graph engine.

The wheel imports this as `torch_npu.dynamo.torchair`, and offers it as `torchair`. Modules that are
not in this folder, such as the configuration, are the wheel's own.
"""

from __future__ import annotations

import functools
import importlib
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
import torch_npu
from pyacl_torch_npu import compilers

__path__.append(str(Path(torch_npu.__file__).with_name("dynamo") / "torchair"))

CompilerConfig = importlib.import_module("torchair.configs.compiler_config").CompilerConfig
logger = importlib.import_module("torchair.core.utils").logger

_CAPTURING_MODES = "reduce-overhead", "npugraph_ex"


def _backend(
    graph: Any, inputs: Sequence[Any], compiler_config: Any = None, **options: Any
) -> Callable[..., Any]:
    mode = options.get("mode") or (compiler_config and compiler_config.mode.value)
    if mode in _CAPTURING_MODES and "npugraph_ex" in sys.modules:
        # The wheel has moved those modes to this backend, which makes no device code.
        backend = torch._dynamo.lookup_backend("npugraph_ex")
        is_eager = compiler_config and compiler_config.debug.run_eagerly
        settings = {"force_eager": True} if is_eager else {}
        compiled: Callable[..., Any] = backend(
            graph, inputs, options={**settings, **options.get("options", {})}
        )
        return compiled
    return get_compiler(compiler_config)(graph, inputs)


def get_npu_backend(
    *, compiler_config: Any = None, custom_decompositions: Any = None
) -> Callable[..., Any]:
    """Decompositions are for operators that the graph engine lacks, so none is needed."""
    return functools.partial(_backend, compiler_config=compiler_config)


def get_compiler(compiler_config: Any = None) -> Callable[[Any, Sequence[Any]], Callable[..., Any]]:
    return lambda graph, _inputs: compilers.as_captured(graph)


def patch_for_hcom() -> None:
    """Dynamo captures collectives by itself."""


def use_internal_format_weight(model: torch.nn.Module) -> None:
    """A hint: the weights' layout changes only a chip's speed."""


def __getattr__(name: str) -> Any:
    if name in ("inference", "scope"):
        return importlib.import_module(f"torchair.{name}")
    raise AttributeError(
        f"pyacl's stand-in for torchair has no {name!r}, since there is no graph engine on a CPU;"
        " use torchair.get_npu_backend() with torch.compile"
    )

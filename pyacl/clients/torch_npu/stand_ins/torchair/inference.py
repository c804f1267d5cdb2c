"""torchair's calls that save compiling time. Nothing is compiled here, so nothing is stored."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import Any, NoReturn

import torch


def cache_compile(
    func: Callable[..., Any],
    *,
    config: Any = None,
    backend: Any = None,
    dynamic: bool = True,
    **_cache_settings: Any,
) -> Any:
    if not isinstance(getattr(func, "__self__", None), torch.nn.Module):
        raise ValueError(f"func is {func!r}; give a method of a torch.nn.Module")
    backend = backend or importlib.import_module("torchair").get_npu_backend(compiler_config=config)
    return torch.compile(func, backend=backend, dynamic=dynamic, fullgraph=True)


def readable_cache(cache_bin: str, print_output: bool = True, file: str | None = None) -> NoReturn:
    raise RuntimeError("pyacl does not support readable_cache(), since its torchair stores nothing")


def set_dim_gears(t: torch.Tensor, dim_gears: dict[int, list[int]]) -> None:
    """A hint: one graph serves every size."""

"""For operators whose `out=` form is at fault."""

from typing import Any

import torch
from torch import Tensor

from .cure import Kernel, Say, override


def through_functional(operator: str, overload: str, *names: str, say: Say = lambda: None) -> None:
    """Has the overload whose outputs are `names` copy the results of the one that allocates."""

    @override(f"{operator}.{overload}")
    def _(wheel: Kernel, *arguments: Any, **options: Tensor) -> Any:
        results = getattr(torch.ops.aten, operator).default(*arguments)
        outputs = [options[name] for name in names]
        results = results if len(names) > 1 else [results]
        for name, out, result in zip(names, outputs, results):
            if out.dtype != result.dtype:
                raise RuntimeError(f"{operator}: {name} has dtype {out.dtype}; use {result.dtype}")
            out.resize_(result.shape).copy_(result)
        say()
        return tuple(outputs) if len(names) > 1 else outputs[0]

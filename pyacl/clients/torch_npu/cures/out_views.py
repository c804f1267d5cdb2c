"""Operators that take the storage of their `out=` for their own, even if it is a view."""

from typing import Any

import torch
from torch import Tensor

from ..cure import Kernel, Say, cure, override
from ..outputs import through_functional


@cure(
    "fft-out",
    wheels=["2.13.0"],
    fault="a Fourier transform with out= changes that tensor's strides, writes outside it if it is"
    " a view, and may not resize it",
)
def _transforms(say: Say) -> None:
    for operator in ("_fft_c2c", "_fft_c2r", "_fft_r2c"):
        through_functional(operator, "out", "out", say=say)


@cure(
    "selection-out",
    wheels=["2.13.0"],
    fault="nonzero() and masked_select() write outside an out= that is not contiguous",
)
def _selections(say: Say) -> None:
    def keep_strides(operator: str) -> None:
        @override(f"{operator}.out")
        def _(wheel: Kernel, *arguments: Any, out: Tensor) -> Any:
            if out.is_contiguous():
                return wheel(*arguments, out=out)
            result = wheel(*arguments, out=torch.empty(0, dtype=out.dtype, device=out.device))
            say()
            return out.resize_(result.shape).copy_(result)

    keep_strides("nonzero")
    keep_strides("masked_select")

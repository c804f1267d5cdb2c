"""Fourier transforms of several axes, one axis at a time.

The wheel gives only those of one axis to libasdsip.so. For the others it multiplies by the
transform's matrices, which is right, but several times slower. The results here lie in memory as
the wheel's do.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from . import limits, releases
from .cure import Kernel, override

aten = torch.ops.aten
_DTYPES = torch.float32, torch.float64, torch.complex64, torch.complex128


def _is_split(x: Tensor, axes: Sequence[int]) -> bool:
    return len(axes) > 1 and x.dtype in _DTYPES and x.numel() > 0


def _outermost_first(x: Tensor, axes: Sequence[int]) -> list[int]:
    """Each transform leaves its axis innermost."""
    return sorted(axes, key=lambda axis: -x.stride(axis))


def _along_each(x: Tensor, axes: Sequence[int], norm: int, forward: bool) -> Tensor:
    for axis in axes:
        x = aten._fft_c2c(x, [axis], norm, forward)
    return x


def _complex(wheel: Kernel, x: Tensor, axes: Sequence[int], norm: int, forward: bool) -> Any:
    if not _is_split(x, axes):
        return wheel(x, axes, norm, forward)
    return _along_each(x, _outermost_first(x, axes), norm, forward)


def _from_real(wheel: Kernel, x: Tensor, axes: Sequence[int], norm: int, onesided: bool) -> Any:
    if not _is_split(x, axes):
        return wheel(x, axes, norm, onesided)
    first = wheel(x, axes[-1:], norm, onesided)
    return _along_each(first, _outermost_first(x, axes[:-1]), norm, forward=True)


def _to_real(wheel: Kernel, x: Tensor, axes: Sequence[int], norm: int, length: int) -> Any:
    if not _is_split(x, axes):
        return wheel(x, axes, norm, length)
    rest = _along_each(x, _outermost_first(x, axes[:-1]), norm, forward=False)
    return wheel(rest, axes[-1:], norm, length)


def _both_sides(wheel: Kernel, x: Tensor, axes: Sequence[int], norm: int, onesided: bool) -> Any:
    """Older wheels give libasdsip.so room for both sides, which it refuses."""
    if onesided or x.dtype not in _DTYPES:
        return wheel(x, axes, norm, onesided)
    return aten._fft_c2c(torch.complex(x, torch.zeros_like(x)), axes, norm, True)


def install() -> None:
    """Calls held against a chip's limits must reach the operators that they would there."""
    if releases.IS_OLDER:
        override("_fft_r2c")(_both_sides)
    if not limits.ARE_JUDGED:
        override("_fft_c2c")(_complex)
        override("_fft_r2c")(_from_real)
        override("_fft_c2r")(_to_real)

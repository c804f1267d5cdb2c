"""The indices of max pooling. The wheel gives a mask for one or two axes, and int32 for three.

A pooling that only wants the maxima keeps the wheel's, since its gradient alone reads them.
"""

import threading
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from ..callers import callers
from ..cure import Kernel, Say, cure, override
from ..gates import GRAD_IS_ENABLED, has_dtype
from ..limits import rehearse
from ..outputs import through_functional

aten = torch.ops.aten


class _Thread(threading.local):
    drops_indices = False


_thread = _Thread()


def _maxima_only(wheel: Kernel, *arguments: Any) -> Any:
    before = _thread.drops_indices
    _thread.drops_indices = forward_ad._current_level < 0  # a tangent is gathered by the indices
    try:
        return wheel(*arguments)
    finally:
        _thread.drops_indices = before


def _adaptive_drops_indices() -> bool:
    """Adaptive pooling has no operator for the maxima alone: torch.nn.functional drops the rest."""
    return ("torch.nn.functional", "_adaptive_max_pool3d") in callers()


def _with_depth(
    kernel: Sequence[int],
    stride: Sequence[int] = (),
    padding: Sequence[int] = (0,),
    dilation: Sequence[int] = (1,),
    ceil_mode: bool = False,
) -> tuple[Any, ...]:
    """The window of three axes that pools planes of depth 1 as this one of two does."""
    lists = (1, kernel), (1, stride or kernel), (0, padding), (1, dilation)
    if any(len(sizes) not in (1, 2) for _, sizes in lists):
        raise RuntimeError(
            f"max_pool2d: kernel_size {kernel}, stride {stride}, padding {padding} and dilation"
            f" {dilation} must each have one or two numbers"
        )
    return *([depth, sizes[0], sizes[-1]] for depth, sizes in lists), ceil_mode


@cure(
    "max-pool-indices",
    wheels=["2.13.0"],
    fault="the indices of max pooling are an int8 mask of another shape, or int32 for three axes",
)
def _indices(say: Say) -> None:
    for axes in (1, 2, 3):
        for key in ("AutogradPrivateUse1", "PrivateUse1"):
            override(f"max_pool{axes}d", key)(_maxima_only)

    def widened(maxima: Tensor, indices: Tensor) -> tuple[Tensor, Tensor]:
        if indices.dtype != torch.int64:
            say()
        return maxima, indices.long()

    @override("max_pool3d_with_indices")
    def _(wheel: Kernel, *arguments: Any) -> Any:
        results = wheel(*arguments)
        return results if _thread.drops_indices else widened(*results)

    @override("adaptive_max_pool3d")
    def _(wheel: Kernel, *arguments: Any) -> Any:
        results = wheel(*arguments)
        return results if _adaptive_drops_indices() else widened(*results)

    @override("max_pool2d_with_indices")
    def _(wheel: Kernel, x: Tensor, *window: Any) -> Any:
        if _thread.drops_indices or x.dim() not in (3, 4):
            return wheel(x, *window)
        deep = _with_depth(*window)
        rehearse(wheel, may_fail=True)
        maxima, indices = aten.max_pool3d_with_indices(x.unsqueeze(-3), *deep)
        return maxima.squeeze(-3), indices.squeeze(-3)

    @override("max_pool2d_with_indices_backward", if_any=[has_dtype(7, torch.int64)])
    def _(wheel: Kernel, grad: Tensor, x: Tensor, *rest: Any) -> Any:
        *window, indices = rest
        if indices.dtype != torch.int64:
            return wheel(grad, x, *rest)
        say()
        grad, x, indices = (tensor.unsqueeze(-3) for tensor in (grad, x, indices))
        window = list(_with_depth(*window))
        return aten.max_pool3d_with_indices_backward(grad, x, *window, indices).squeeze(-3)

    # The gradient of this gradient gathers by the indices, so a mask will not do.
    @override("max_pool2d_with_indices_backward", "AutogradPrivateUse1", if_any=[GRAD_IS_ENABLED])
    def _(wheel: Kernel, grad: Tensor, x: Tensor, *rest: Any) -> Any:
        *window, indices = rest
        if indices.dtype == torch.int8 and grad.requires_grad and torch.is_grad_enabled():
            indices = aten.max_pool2d_with_indices(x.detach(), *window)[1]
        return wheel(grad, x, *window, indices)

    for axes in (2, 3):
        through_functional(f"max_pool{axes}d_with_indices", "out", "out", "indices")
        through_functional(f"max_pool{axes}d_with_indices_backward", "grad_input", "grad_input")
    through_functional("adaptive_max_pool3d", "out", "out", "indices")

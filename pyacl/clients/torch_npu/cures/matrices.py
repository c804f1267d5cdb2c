"""The gradients of slogdet and affine_grid."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ..cure import Kernel, Say, cure, override, override_composite, portable_kernel


class _Slogdet(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, wheel: Kernel, matrices: Tensor) -> tuple[Tensor, Tensor]:
        sign, logarithm = wheel(matrices)
        context.save_for_backward(matrices)
        return sign, logarithm

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[None, Tensor]:
        (matrices,) = context.saved_tensors
        return None, gradients[1][..., None, None] * torch.inverse(matrices).mT


@cure("slogdet-gradient", wheels=["2.13.0"], fault="torch.slogdet passes no gradient back")
def _slogdet_gradient(say: Say) -> None:
    @override("slogdet", "AutogradPrivateUse1")
    def _(wheel: Kernel, matrices: Tensor) -> Any:
        if not (matrices.requires_grad and torch.is_grad_enabled()):
            return wheel(matrices)
        say()
        return _Slogdet.apply(wheel, matrices)


@cure(
    "affine-grid-gradient",
    wheels=["2.13.0"],
    fault="the gradient of affine_grid fails for volumes and for a grid that was transposed,"
    " and its second derivative is lost",
)
def _affine_grid_gradient(say: Say) -> None:
    pytorch = portable_kernel("affine_grid_generator_backward")

    @override_composite("affine_grid_generator_backward")
    def _(wheel: Kernel, gradient: Tensor, size: Sequence[int], align_corners: bool) -> Any:
        # The wheel views the rows and the columns of a gradient as one axis.
        is_flat = 1 in size[2:] or gradient.stride(1) == size[3] * gradient.stride(2)
        if len(size) == 4 and is_flat and not (gradient.requires_grad and torch.is_grad_enabled()):
            return wheel(gradient, size, align_corners)
        say()
        return pytorch(gradient, size, align_corners)

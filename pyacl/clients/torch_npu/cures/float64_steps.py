"""Operators that take float64, and that the wheel rounds to float32 on the way."""

from ctypes import c_float
from typing import Any

import torch
from torch import Tensor

from ..cure import Kernel, Say, cure, override, override_composite
from ..gates import has_dtype
from ..limits import rehearse


@cure(
    "float64-gradients",
    wheels=["2.13.0"],
    fault="the gradients of a float64 BatchNorm or LayerNorm are only as precise as float32",
)
def _gradients(say: Say) -> None:
    @override("native_batch_norm_backward", if_any=[has_dtype(1, torch.float64)])
    def _(wheel: Kernel, grad: Tensor, x: Tensor, *rest: Any) -> Any:
        if x.dtype is not torch.float64 or x.numel() == 0:
            return wheel(grad, x, *rest)
        rehearse(wheel)
        say()
        weight, mean, variance, _, _, training, eps, wanted = rest
        axes, channels = [0, *range(2, x.dim())], [-1] + [1] * (x.dim() - 2)
        if training:
            variance, mean = torch.var_mean(x, axes, correction=0)
        scale = (variance + eps).rsqrt().view(channels)
        normal = (x - mean.view(channels)) * scale
        by_weight, by_bias = (grad * normal).sum(axes), grad.sum(axes)
        if training:
            count = x.numel() // x.size(1)
            grad = grad - (by_bias.view(channels) + normal * by_weight.view(channels)) / count
        by_input = grad * (scale if weight is None else scale * weight.view(channels))
        results = zip((by_input, by_weight, by_bias), wanted)
        return tuple(result if is_wanted else None for result, is_wanted in results)

    @override("native_layer_norm_backward", if_any=[has_dtype(1, torch.float64)])
    def _(wheel: Kernel, grad: Tensor, x: Tensor, *rest: Any) -> Any:
        results = wheel(grad, x, *rest)
        if x.dtype is not torch.float64 or x.numel() == 0:
            return results
        shape, mean, scale, _, _, wanted = rest
        if not any(wanted[1:]):
            return results
        say()
        terms = zip((grad * (x - mean) * scale, grad), wanted[1:])
        sums = (t.reshape(-1, *shape).sum(0) if is_wanted else None for t, is_wanted in terms)
        return results[0], *sums


def _is_rounded(x: Tensor, number: float) -> bool:
    return x.dtype is torch.float64 and x.numel() > 0 and c_float(number).value != number


@cure(
    "float64-parameters",
    wheels=["2.13.0"],
    fault="cdist(), renorm() and smooth_l1_loss() round their parameters to float32",
)
def _parameters(say: Say) -> None:
    norm = torch.linalg.vector_norm

    @override_composite("cdist")
    def _(wheel: Kernel, x: Tensor, y: Tensor, p: float = 2, *rest: Any) -> Any:
        if not _is_rounded(x, p) or p < 0 or x.size(-1) != y.size(-1):
            return wheel(x, y, p, *rest)
        rehearse(wheel)
        say()
        return norm(x.unsqueeze(-2) - y.unsqueeze(-3), p, -1)

    @override_composite("renorm")
    def _(wheel: Kernel, x: Tensor, p: float, dim: int, most: float) -> Any:
        if not _is_rounded(x, p) or p < 0 or most < 0 or x.dim() < 2:
            return wheel(x, p, dim, most)
        rehearse(wheel)
        say()
        slices = x.movedim(dim, -1)
        sizes = norm(slices, p, list(range(x.dim() - 1)))
        return (slices * torch.where(sizes > most, most / (sizes + 1e-7), 1)).movedim(-1, dim)

    @override_composite("smooth_l1_loss")
    def _(wheel: Kernel, x: Tensor, target: Tensor, reduction: int = 1, beta: float = 1) -> Any:
        if not _is_rounded(x, beta) or beta < 0:
            return wheel(x, target, reduction, beta)
        rehearse(wheel)
        say()
        gap = (x - target).abs()
        losses = torch.where(gap < beta, gap * gap / (2 * beta), gap - beta / 2)
        return (losses, losses.mean(), losses.sum())[reduction]

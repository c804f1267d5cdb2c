"""Dropout's mask. The wheel packs it into bits, which only its own first gradient can read."""

from __future__ import annotations

import sys
from typing import Any

import torch
from torch import Tensor

from .. import imports
from ..cure import Kernel, Say, cure, override
from ..gates import GRAD_IS_ENABLED
from ..names import override_names

BLOCK_BITS = 128
NPUGRAPH_EX_SHAPES = "npugraph_ex._utils"


def _is_packed(mask: Tensor, like: Tensor) -> bool:
    blocks = -(-like.numel() // BLOCK_BITS)
    return mask.dtype is torch.uint8 and tuple(mask.shape) == (blocks * BLOCK_BITS // 8,)


def _unpacked(mask: Tensor, like: Tensor) -> Tensor:
    ones = torch.ones(like.shape, device=like.device)
    return torch.ops.npu.npu_dropout_backward(ones, mask, 0.5).reshape(like.shape).bool()


def _expect_unpacked_masks() -> None:
    """That backend would trace a packed mask, and refuse the one that it then gets."""
    shapes = getattr(sys.modules[NPUGRAPH_EX_SHAPES], "npu_meta_table", {})
    shapes.pop(torch.ops.aten.native_dropout.default, None)
    _replace_traced_mask()


def _replace_traced_mask() -> None:
    """Older wheels have also given that shape to PyTorch, for every backend."""
    operator, key = torch.ops.aten.native_dropout.default, torch._C.DispatchKey.Meta
    if getattr(operator.py_kernels.get(key), "__module__", "").startswith("torch_npu."):
        del operator.py_kernels[key]
        operator.py_impl(key)(
            lambda x, p, train: (torch.empty_like(x), torch.empty_like(x, dtype=torch.bool))
        )


@cure(
    "dropout-mask",
    wheels=["2.13.0"],
    fault="dropout's mask is packed into bits, which its second gradient misreads, and"
    " native_dropout_backward() ignores a mask when the scale is 1",
)
def _mask(say: Say) -> None:
    imports.after_import(NPUGRAPH_EX_SHAPES, _expect_unpacked_masks)

    @override_names("native_dropout")
    def _(wheel: Kernel, x: Tensor, p: float, train: bool | None) -> Any:
        out, mask = wheel(x, p, train)
        if not _is_packed(mask, x):
            return out, mask
        say()
        return out, _unpacked(mask, x)

    @override("native_dropout_backward")
    def _(wheel: Kernel, grad: Tensor, mask: Tensor, scale: float) -> Any:
        is_packed = _is_packed(mask, grad)
        fits = is_packed or (mask.dtype == torch.bool and mask.shape == grad.shape)
        if scale > 1 and fits and grad.is_floating_point():
            return wheel(grad, mask, scale)
        say()
        return grad * (_unpacked(mask, grad) if is_packed else mask) * scale

    @override("native_dropout_backward", "AutogradPrivateUse1", if_any=[GRAD_IS_ENABLED])
    def _(wheel: Kernel, grad: Tensor, mask: Tensor, scale: float) -> Any:
        if grad.requires_grad and torch.is_grad_enabled() and _is_packed(mask, grad):
            say()
            mask = _unpacked(mask, grad)
        return wheel(grad, mask, scale)


@cure(
    "add-softmax-gradient",
    wheels=["2.13.0"],
    fault="npu_dropout_with_add_softmax gives x1 the gradient of its result, unchanged",
)
def _add_softmax_gradient(say: Say) -> None:
    @override("npu_dropout_with_add_softmax", "AutogradPrivateUse1", "npu")
    def _(wheel: Kernel, x: Tensor, x1: Tensor, alpha: float, prob: float, dim: int) -> Any:
        if not (x1.requires_grad and torch.is_grad_enabled()):
            return wheel(x, x1, alpha, prob, dim)
        say()
        total = torch.add(x1, x, alpha=alpha)
        return wheel(total, torch.zeros_like(total), 1, prob, dim)

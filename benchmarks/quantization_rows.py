"""Rows for quantisation. `cpu` has no such calls, so it gets plain PyTorch, mostly in place."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import torch
import torch_npu
from torch.nn.functional import rms_norm, silu

from torch_rows import Call, Row


def plain_dynamic(values: Any) -> tuple[Any, Any]:
    """`values` are float32, and are changed."""
    scale = torch.maximum(values.amax(-1), -values.amin(-1)) / 127
    return values.div_(scale[:, None]).round_().char(), scale


def activations(device: str, *shape: int) -> Any:
    return torch.randn(shape).bfloat16().to(device)


def dynamic(rows: int, width: int, device: str) -> Call:
    torch.manual_seed(0)
    x = activations(device, rows, width)
    if device == "cpu":
        return lambda: plain_dynamic(x.float())
    return partial(torch_npu.npu_dynamic_quant, x)


def add_norm(rows: int, width: int, device: str) -> Call:
    torch.manual_seed(0)
    x, residual = activations(device, rows, width), activations(device, rows, width)
    gamma = activations(device, width)
    if device == "npu":

        def fused() -> tuple[Any, ...]:
            y, _, total, scale, _ = torch_npu.npu_add_rms_norm_dynamic_quant(x, residual, gamma)
            return y, scale, total

        return fused
    wide = gamma.float()

    def plain() -> tuple[Any, ...]:
        total = x.float().add_(residual)
        return *plain_dynamic(rms_norm(total, [width], wide, 1e-6)), total.bfloat16()

    return plain


def swiglu(rows: int, width: int, device: str) -> Call:
    torch.manual_seed(0)
    x = activations(device, rows, 2 * width)
    if device == "cpu":
        return lambda: plain_dynamic(silu(x[:, :width].float(), inplace=True).mul_(x[:, width:]))
    return partial(torch_npu.npu_dequant_swiglu_quant, x, activate_left=True, quant_mode=1)


def quantizations() -> Iterator[Row]:
    kinds = {"": dynamic, " after add and RMS norm": add_norm, " after SwiGLU": swiglu}
    for name, prepare in kinds.items():
        title = f"Dynamic quantisation{name}, 512 x 4096 bfloat16"
        yield Row(title, 1.5, partial(prepare, 512, 4096), tolerance=1e-2)

"""Rope, by a table of cosines and sines."""

from typing import Any

import torch_npu
from torch import Tensor

from ..stand_in import kernel


@kernel("_triton_rope")
def _(
    q_ptr: Tensor,
    k_ptr: Tensor,
    cos_sin_ptr: Tensor,
    pos_ptr: Tensor,
    hd: int,
    IS_NEOX_STYLE: bool,
    **_: Any,
) -> None:
    rows = q_ptr.flatten(1), k_ptr.flatten(1)
    turned = torch_npu.npu_mrope(
        pos_ptr.long(),
        *rows,
        cos_sin_ptr.to(q_ptr.dtype),
        hd,
        rotary_mode="half" if IS_NEOX_STYLE else "interleave",
    )
    for row, values in zip(rows, turned, strict=True):
        row.copy_(values)

"""Normalisations, and what vllm-ascend fuses with them."""

from typing import Any

import torch
import torch_npu
from torch import Tensor

from ..stand_in import kernel, operator


@operator()
def npu_add_rms_norm_bias(
    x1: Tensor, x2: Tensor, gamma: Tensor, beta: Tensor | None = None, epsilon: float = 1e-6
) -> tuple[Tensor, Tensor, Tensor]:
    y, rstd, total = torch_npu.npu_add_rms_norm(x1, x2, gamma, epsilon)
    return (y if beta is None else y.add_(beta)), rstd, total


@operator()
def npu_gemma_rms_norm(x: Tensor, gamma: Tensor, epsilon: float = 1e-6) -> tuple[Tensor, Tensor]:
    y, rstd = torch_npu.npu_gemma_rms_norm(x, gamma, epsilon)
    return y, rstd


@kernel("muls_add_kernel")
def _(x_ptr: Tensor, y_ptr: Tensor, output_ptr: Tensor, scale: float, **_: Any) -> None:
    torch.add(y_ptr, x_ptr, alpha=scale, out=output_ptr)


@kernel("split_qkv_rmsnorm_rope_kernel")
def _(
    input_gm_ptr: Tensor,
    q_gm_ptr: Tensor,
    k_gm_ptr: Tensor,
    v_gm_ptr: Tensor,
    q_weight_ptr: Tensor,
    q_bias_ptr: Tensor | None,
    k_weight_ptr: Tensor,
    k_bias_ptr: Tensor | None,
    eps: float,
    HEAD_DIM: int,
    ROPE_DIM: int,
    positions_gm_ptr: Tensor,
    cos_sin_cache_gm_ptr: Tensor,
    **_: Any,
) -> None:
    q, k, v = input_gm_ptr.split([x.shape[1] for x in (q_gm_ptr, k_gm_ptr, v_gm_ptr)], dim=1)
    v_gm_ptr.copy_(v)
    halves = cos_sin_cache_gm_ptr[positions_gm_ptr].view(-1, 2, 1, 1, ROPE_DIM // 2)
    cos, sin = torch.cat([halves, halves], dim=-1).unbind(1)
    for x, out, weight, bias in (
        (q, q_gm_ptr, q_weight_ptr, q_bias_ptr),
        (k, k_gm_ptr, k_weight_ptr, k_bias_ptr),
    ):
        heads = torch_npu.npu_rms_norm(x.unflatten(1, (1, -1, HEAD_DIM)), weight, eps)[0]
        if bias is not None:
            heads += bias
        result = out.view(heads.shape)
        result[..., :ROPE_DIM] = torch_npu.npu_rotary_mul(heads[..., :ROPE_DIM], cos, sin)
        if ROPE_DIM < HEAD_DIM:
            result[..., ROPE_DIM:] = heads[..., ROPE_DIM:]

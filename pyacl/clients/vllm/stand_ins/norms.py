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
    angles = cos_sin_cache_gm_ptr[positions_gm_ptr].view(-1, 2, ROPE_DIM // 2)
    _norm_and_rotate(
        angles,
        eps,
        (q.unflatten(1, (-1, HEAD_DIM)), q_weight_ptr, q_bias_ptr, q_gm_ptr),
        (k.unflatten(1, (-1, HEAD_DIM)), k_weight_ptr, k_bias_ptr, k_gm_ptr),
    )


@kernel("split_qkv_rmsnorm_mrope_kernel")
def _(
    in_qkv_ptr: Tensor,
    q_weight_ptr: Tensor,
    q_bias_ptr: Tensor | None,
    k_weight_ptr: Tensor,
    k_bias_ptr: Tensor | None,
    cos_sin_ptr: Tensor,
    out_q_ptr: Tensor,
    out_k_ptr: Tensor,
    out_v_ptr: Tensor,
    out_gate_ptr: Tensor,
    num_q_heads: int,
    head_size: int,
    q_size: int,
    kv_size: int,
    gate_size: int,
    eps: float,
    mrope_section_t: int,
    mrope_section_h: int,
    mrope_section_w: int,
    is_interleaved: bool,
    half_rope_dim: int,
    **_: Any,
) -> None:
    q, k, v = in_qkv_ptr.split([q_size + gate_size, kv_size, kv_size], dim=1)
    out_v_ptr.copy_(v)
    q = q.unflatten(1, (num_q_heads, -1))
    if gate_size:  # each head's gate follows its query
        q, gate = q.chunk(2, dim=2)
        out_gate_ptr.view(gate.shape).copy_(gate)
    # A token has a time, a row and a column, and each frequency turns with one of them.
    if is_interleaved:
        by_row, by_column = slice(1, 3 * mrope_section_h, 3), slice(2, 3 * mrope_section_w, 3)
    else:
        middle = mrope_section_t + mrope_section_h
        by_row, by_column = slice(mrope_section_t, middle), slice(middle, None)
    times, rows, columns = cos_sin_ptr.view(3, -1, 2, half_rope_dim)
    angles = times.clone()
    angles[..., by_row] = rows[..., by_row]
    angles[..., by_column] = columns[..., by_column]
    _norm_and_rotate(
        angles,
        eps,
        (q, q_weight_ptr, q_bias_ptr, out_q_ptr),
        (k.unflatten(1, (-1, head_size)), k_weight_ptr, k_bias_ptr, out_k_ptr),
    )


def _norm_and_rotate(
    angles: Tensor, eps: float, *parts: tuple[Tensor, Tensor, Tensor | None, Tensor]
) -> None:
    """`angles` holds each token's cosines and sines. A part is an input of [tokens, heads, size],
    its norm's weight and bias, and its output."""
    cos, sin = torch.cat([angles, angles], dim=-1)[:, :, None, None].unbind(1)
    turned = cos.shape[-1]
    for x, weight, bias, out in parts:
        heads = torch_npu.npu_rms_norm(x.unsqueeze(1), weight, eps)[0]
        if bias is not None:
            heads += bias
        result = out.view(heads.shape)
        result[..., :turned] = torch_npu.npu_rotary_mul(heads[..., :turned], cos, sin)
        if turned < heads.shape[-1]:
            result[..., turned:] = heads[..., turned:]

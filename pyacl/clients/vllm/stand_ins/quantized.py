"""The gated activations of int8 experts, whose results are quantised again for each token."""

import torch
import torch_npu
from torch import Tensor

from ..stand_in import operator

_DYNAMIC = 1


def _interleaved(halves: Tensor) -> Tensor:
    return torch.stack(halves.chunk(2, -1), -1).flatten(-2)


@operator()
def npu_dequant_swiglu_quant(
    x: Tensor,
    weight_scale: Tensor | None = None,
    activation_scale: Tensor | None = None,
    bias: Tensor | None = None,
    quant_scale: Tensor | None = None,
    quant_offset: Tensor | None = None,
    group_index: Tensor | None = None,
    activate_left: bool = False,
    quant_mode: int = 0,
    swiglu_mode: int = 0,
    clamp_limit: float = 0.0,
    glu_alpha: float = 1.0,
    glu_bias: float = 0.0,
) -> tuple[Tensor, Tensor]:
    if swiglu_mode not in {0, 1}:
        raise NotImplementedError(f"pyacl's stand-in has swiglu_mode 0 and 1, not {swiglu_mode}")
    # Mode 1 clamps, unless the limit is 0. It reads a row's halves, and torch_npu's reads pairs.
    is_plain = swiglu_mode == 0 or (clamp_limit <= 0 and (glu_alpha, glu_bias) == (1, 0))
    if not is_plain:
        if not activate_left:
            raise NotImplementedError("pyacl's stand-in clamps only with activate_left")
        x = _interleaved(x)
        weight_scale, bias = (t if t is None else _interleaved(t) for t in (weight_scale, bias))
    y, scale = torch_npu.npu_dequant_swiglu_quant(
        x,
        weight_scale=weight_scale,
        activation_scale=activation_scale,
        bias=bias,
        quant_scale=quant_scale,
        quant_offset=quant_offset,
        group_index=group_index,
        activate_left=activate_left,
        quant_mode=quant_mode,
        swiglu_mode=0 if is_plain else 1,
        clamp_limit=clamp_limit if clamp_limit > 0 else torch.finfo(torch.float32).max,
        glu_alpha=glu_alpha,
        glu_bias=glu_bias,
    )
    return y, scale


def _experts(
    x: Tensor,
    weights: list[Tensor],
    weight_scales: list[Tensor],
    x_scale: Tensor,
    ends: Tensor,
    bias: Tensor | None,
    limit: float,
) -> tuple[Tensor, Tensor, Tensor]:
    """Each list has one stack, or a tensor for each expert. The last result is an offset of 0."""
    if bias is not None:
        raise NotImplementedError("pyacl's stand-in has no bias, which only int4 experts use")
    scales = weight_scales[0] if weights[0].dim() == 3 else torch.stack(weight_scales)
    if limit > 0 or weights[0].dim() == 2:
        (sums,) = torch_npu.npu_grouped_matmul(
            [x], weights, group_list=ends, split_item=2, group_type=0, output_dtype=torch.int32
        )
        y, scale = npu_dequant_swiglu_quant(
            sums,
            scales.float(),
            x_scale,
            group_index=ends.diff(prepend=ends.new_zeros(1)),
            activate_left=True,
            quant_mode=_DYNAMIC,
            swiglu_mode=1,
            clamp_limit=limit,
        )
        return y, scale, scale.new_zeros(())
    y, scale, offset = torch_npu.npu_grouped_matmul_swiglu_quant(
        x, weights[0], ends, scales, x_scale
    )
    return y, scale, offset


@operator()
def grouped_matmul_swiglu_quant_weight_nz(
    x: Tensor,
    weight: Tensor,
    weight_scale: Tensor,
    x_scale: Tensor,
    group_list: Tensor,
    bias: Tensor | None = None,
    swiglu_limit: float = 0.0,
) -> tuple[Tensor, Tensor, Tensor]:
    return _experts(x, [weight], [weight_scale], x_scale, group_list, bias, swiglu_limit)


@operator()
def grouped_matmul_swiglu_quant_weight_nz_tensor_list(
    x: Tensor,
    weight: list[Tensor],
    weight_scale: list[Tensor],
    x_scale: Tensor,
    group_list: Tensor,
    bias: Tensor | None = None,
    swiglu_limit: float = 0.0,
) -> tuple[Tensor, Tensor, Tensor]:
    return _experts(x, weight, weight_scale, x_scale, group_list, bias, swiglu_limit)

"""The references compute in float32, on which a tie depends, so that the integers match exactly."""

import math

import torch

from operators.record import record
from operators.records.integer_matmul import integers, nibbles, octets, pack, unpack

TYPES = (torch.float32, torch.float16, torch.bfloat16)
INT8, INT4 = torch.int8, torch.int32


def highest(dtype):
    return 7 if dtype == INT4 else 127


def stored(values, dtype=INT8):
    levels = values.nan_to_num(0).round().clamp(-highest(dtype) - 1, highest(dtype))
    return pack(levels) if dtype == INT4 else levels.to(INT8)


def ends_of(*ends):
    return torch.tensor(ends, dtype=torch.int32)


def by_row(terms, ends, x, absent):
    """Terms that broadcast against x. They are NaN for rows that are in no group."""
    terms = torch.tensor([absent]) if terms is None else terms
    if ends is None:
        return terms.float()
    group = torch.bucketize(torch.arange(math.prod(x.shape[:-1])), ends, right=True)
    table = terms.float().reshape(len(terms), -1).expand(len(ends), -1)
    table = torch.cat([table, torch.full_like(table[:1], math.nan)])
    return table[group].unflatten(0, x.shape[:-1])


def symmetric(x, dtype=INT8):
    scale = torch.nn.functional.pad(x.abs(), (0, 1)).amax(-1) / highest(dtype)
    return stored(x / scale[..., None], dtype), scale


def asymmetric(x, dtype):
    low, high = x.aminmax(dim=-1)
    low, high = low.where(low != high, low.clamp(max=0)), high.where(low != high, high.clamp(min=0))
    scale = (high - low) / (2 * highest(dtype) + 1)
    offset = (highest(dtype) - high / scale).where(scale != 0, 0)
    return stored(x / scale[..., None] + offset[..., None], dtype), scale, offset


def dynamic_quant(x, smooth, ends, dtype, is_symmetric=False, mode="pertoken", _=0):
    x = x.mT if mode == "perchannel" else x
    values = x.float() * by_row(smooth, ends, x, 1)
    values = values if ends is None else values.nan_to_num(0)
    values = values.reshape(1, -1) if mode == "pertensor" else values
    y, *rest = (*symmetric(values, dtype), None) if is_symmetric else asymmetric(values, dtype)
    y = y.reshape(*x.shape[:-1], -1) if mode == "pertensor" else y
    return y.mT if mode == "perchannel" else y, *rest


@record("DynamicQuant", lambda x, s: symmetric(x.float() * by_row(s, None, x, 1)), dtypes=TYPES)
def _(make):
    yield make(2, 3, 139), make(139)
    yield torch.stack([make(70) * 0, make(70, high=-1)]), None
    yield torch.stack([make.extremes(), make.extremes().nan_to_num(0, 0, 0)]), None
    yield make(0, 5), None
    yield make(2, 0), None


@record("DynamicQuantV2", dynamic_quant, dtypes=TYPES)
def _(make):
    yield make(2, 4, 75), make(4, 75), ends_of(2, 2, 5, 7), INT8
    yield make(3, 88, low=1), None, None, INT4
    yield torch.tensor([[0.0], [3], [-2]], dtype=make.dtype).repeat(1, 5), None, None, INT8


def mode_samples(make):
    yield make(4, 72), make(2, 72), ends_of(1, 4), INT4, False, "pertoken"
    yield make(2, 5, 9), make(5), None, INT8, False, "perchannel"
    yield make(3, 16), make(16), None, INT4, True, "pertensor"


record("DynamicQuantV3", dynamic_quant, mode_samples, dtypes=TYPES[:1], infers_outputs=False)
record(
    "DynamicQuantV4",
    dynamic_quant,
    lambda make: ((*sample, 0.0) for sample in mode_samples(make)),
    dtypes=TYPES[1:2],
    infers_outputs=False,
)


def along(terms, x, axis, absent=0):
    if terms is None:
        return absent
    after = x.dim() - 1 - axis % x.dim() if terms.numel() > 1 else 0
    return terms.float().reshape(-1, *[1] * after).squeeze(0)


def ascend_quant(x, scale, offset, _sqrt, _round, dtype, axis=-1):
    return stored(x.float() * along(scale, x, axis) + along(offset, x, axis), dtype)


@record("AscendQuant", ascend_quant, dtypes=TYPES)
def _(make):
    yield make(3, 75), make(75) * 20, make(75), False, "round", INT8
    yield make(3, 88), make(1), None, False, "round", INT4
    yield make.extremes(), torch.ones(1), None, False, "round", INT8
    yield make(0, 3), make(3), None, False, "round", INT8


@record("AscendQuantV3", ascend_quant, dtypes=TYPES[:1])
def _(make):
    yield make(2, 3, 8), make(1, 3, 1), make(3), False, "round", INT4, -2
    yield make(1, 8200), make(8200), make(1), False, "round", INT4, -1


def quantize(x, scales, zeros, dtype, axis):
    values, limits = x.float() * (1 / along(scales, x, axis)), torch.iinfo(dtype)
    if zeros is not None and not zeros.is_floating_point():
        values = values.round()
    values = (values + along(zeros, x, axis)).round().double().nan_to_num(0)
    return values.clamp(limits.min, limits.max).to(dtype)


@record("Quantize", quantize, dtypes=TYPES)
def _(make):
    scales = make(3, low=0.01, high=0.1, dtype=torch.float32)
    yield make(2, 3, 70), scales, make.indices(200, 3, dtype=torch.uint8), torch.uint8, 1
    yield make(5, 3), scales, make(3), torch.int8, -1
    yield make.extremes().repeat(5), torch.ones(1), ends_of(3), torch.int32, 1
    yield make(), scales[:1], None, torch.int8, 1


def group_quant(x, scale, ends, offset, dtype):
    return stored(x.float() * by_row(scale, ends, x, 1) + along(offset, x, 0), dtype)


@record("GroupQuant", group_quant, dtypes=TYPES[:2])
def _(make):
    yield make(7, 37), make(3, 37) * 9, ends_of(0, 4, 6), make(1), INT8
    yield make(4, 16), make(2, 16), ends_of(1, 4).long(), None, INT4


def block_quant(x, least, _round, _dtype, rows, columns, _max=0):
    scale = torch.nn.functional.max_pool2d(x.float().abs()[None], (rows, columns), ceil_mode=True)
    scale = (scale[0] / 127).clamp(min=least)
    spread = scale.repeat_interleave(rows, -2).repeat_interleave(columns, -1)
    return stored(x.float() / spread[..., : x.shape[-2], : x.shape[-1]]), scale


@record("DynamicBlockQuant", block_quant, dtypes=TYPES[:2])
def _(make):
    yield make(3, 150), 0.0, "rint", INT8, 1, 128
    yield make(2, 5, 7), 0.025, "rint", INT8, 2, 3


@record("DynamicBlockQuantV2", block_quant, dtypes=TYPES[2:])
def _(make):
    yield make(3, 9), 0.0, "rint", INT8, 2, 4, 0.0


def flat_quant(x, left, right, ratio, _max=0):
    values = (
        (left.double() @ (x.double() @ right.double()).to(x.dtype).double()).to(x.dtype).float()
    )
    scale = values.abs().amax((1, 2)) / (torch.tensor(ratio) * 7)
    return stored(values / scale[:, None, None], INT4), scale


@record("FlatQuant", flat_quant, dtypes=TYPES)
def _(make):
    yield make(3, 5, 16).round(), make(5, 5).round(), make(16, 16).round(), 0.9


def rotate_quant(x, rotation, *_):
    blocks = x.double().unflatten(1, (-1, len(rotation))) @ rotation.double()
    return symmetric(blocks.flatten(1).to(x.dtype).float())


@record("RotateQuant", rotate_quant, dtypes=TYPES[1:])
def _(make):
    yield make(3, 24).round(), make(8, 8).round(), None, -1, "rint", 0, 0.0, False
    yield make(2, 5).round(), make(5, 5).round(), None, 1, "rint", 0, 0.0, False


@record("FlatQuantV2", flat_quant, dtypes=TYPES[1:2])
def _(make):
    yield make(2, 3, 8).round(), make(3, 3).round(), make(8, 8).round(), 1.0, 0.0


def anti_quant(x, scale, offset, dtype, _sqrt):
    return ((unpack(x).float() + along(offset, x, -1)) * along(scale, x, -1)).to(dtype)


@record("AscendAntiQuant", anti_quant, dtypes=TYPES, exact=True)
def _(make):
    yield octets(make, 2, 3, 37), make(37), make(37), make.dtype, False
    yield pack(nibbles(make, 3, 24)), make(1), None, make.dtype, False
    yield pack(nibbles(make, 1, 8208)), make(8208), make(1), make.dtype, False
    yield octets(make, 2, 0), make(1), None, make.dtype, False


def scaled_sums(x, weight_scale, token_scale, bias, ends=None):
    if bias is not None and not bias.is_floating_point():
        x, bias = x + by_row(bias, ends, x, 0).nan_to_num(0).int(), None
    token_scale = 1 if token_scale is None else token_scale.float().reshape(*x.shape[:-1], 1)
    return x * by_row(weight_scale, ends, x, 1) * token_scale + by_row(bias, ends, x, 0)


@record("DequantBias", lambda *given: scaled_sums(*given[:4]).to(given[4]), dtypes=TYPES)
def _(make):
    yield integers(make, 3, 37), make(37) / 99, make(3), integers(make, 37), make.dtype
    yield integers(make, 2, 9), make(1), None, integers(make, 1), make.dtype
    yield integers(make, 2, 9), make(9) / 99, None, make(9), make.dtype


# From here the values before rounding may differ in their last bits. No sample comes so near a tie.


def normed(x, gamma, beta, epsilon):
    gamma = gamma.double().squeeze(0)
    norm = torch.nn.functional.rms_norm(x.double(), gamma.shape, gamma, epsilon)
    return (norm + (0 if beta is None else beta.reshape(gamma.shape))).float()


@record("RmsNormQuant", lambda x, g, b, s, o, e: stored(normed(x, g, b, e) / s + o), dtypes=TYPES)
def _(make):
    yield make(3, 37), make(1, 37), make(1, 37), make(1, low=0.1, high=0.2), nibbles(make, 1), 0.1
    yield make(600), make(600), make(600), make(1, low=1), nibbles(make, 1), 1e-6


def norm_quant(x, gamma, scale, offset, beta, epsilon, divides, wants_rstd):
    y = (torch.div if divides else torch.mul)(normed(x, gamma, beta, epsilon), scale)
    rstd = (x.double().square().mean(-1, keepdim=True) + epsilon).rsqrt().float()
    return stored(y + (0 if offset is None else offset)), rstd if wants_rstd else torch.empty(0)


@record("RmsNormQuantV3", norm_quant, dtypes=TYPES[:2])
def _(make):
    yield make(2, 3, 9), make(9), make(1, low=0.1, high=0.2), make(1), make(9), 0.1, True, True
    yield make(3, 37), make(37), make(37, low=1), None, None, 1e-6, False, False


def add_norm_quant(x1, x2, gamma, scale1, scale2, zero1, zero2, beta, _axis, epsilon, divides):
    y, apply = normed(x1.float() + x2, gamma, beta, epsilon), torch.div if divides else torch.mul
    results = [
        stored(apply(y, by_row(scale, None, y, 1)) + by_row(zero, None, y, 0))
        for scale, zero in ((scale1, zero1), (scale2, zero2))
    ]
    return *results, x1 + x2, y.to(x1.dtype)


@record("AddRmsNormQuant", lambda *a: add_norm_quant(*a[:7], None, *a[7:])[:3], dtypes=TYPES[:2])
def _(make):
    yield *make(2, 2, 3, 9), *make(5, 3, 9), -1, 1e-6, True
    yield *make(2, 3, 40), *make(2, 40), None, None, None, -1, 1e-6, True


@record("AddRmsNormQuantV2", add_norm_quant, dtypes=TYPES)
def _(make):
    yield *make(2, 3, 37), *make(6, 37), -1, 0.5, False


def add_norm_dynamic_quant(x1, x2, gamma, smooth1, smooth2, beta, epsilon, mask):
    y = normed(x1.float() + x2, gamma, beta, epsilon)
    unwanted = torch.zeros(0, dtype=INT8), torch.zeros(0)
    (y1, scale1), (y2, scale2) = (
        symmetric(y * by_row(smooth, None, y, 1)) if wanted else unwanted
        for smooth, wanted in zip((smooth1, smooth2), mask or (1, smooth2 is not None), strict=True)
    )
    return y1, y2, x1 + x2, scale1, scale2


@record("AddRmsNormDynamicQuantV2", add_norm_dynamic_quant, dtypes=TYPES)
def _(make):
    yield *make(2, 2, 2, 37), *make(4, 37), 1e-6, [True, True]
    yield *make(2, 3, 8), make(8), None, None, None, 1e-6, None
    yield *make(2, 3, 8), make(8), None, make(8), None, 1e-6, [False, True]


def in_mode(mode, values, offset, dtype=INT8):
    if mode == "dynamic":
        return symmetric(values.nan_to_num(0), dtype)
    return stored(values + offset, dtype), torch.zeros(values.shape[:-1])


def gelu_quant(x, scale, offset, approximate, mode, _round, _dtype):
    values = torch.nn.functional.gelu(x.double(), approximate=approximate).float()
    return in_mode(mode, values * by_row(scale, None, x, 1), by_row(offset, None, x, 0))


@record("GeluQuant", gelu_quant, dtypes=TYPES[:2])
def _(make):
    yield make(3, 37), make(37) * 9, make(37), "tanh", "static", "rint", INT8
    yield make(2, 2, 40), None, None, "none", "dynamic", "rint", INT8


def gated(x, left, mode=0, limit=0, alpha=0, bias=0):
    g, v = x.double().chunk(2, -1)[:: 1 if left else -1]
    if mode == 0:
        return (torch.nn.functional.silu(g) * v).float()
    g, v = (x[..., ::2].double(), x[..., 1::2].double()) if mode == 1 else (g, v)
    g = g.clamp(max=limit)
    return (g * (alpha * g).sigmoid() * (v.clamp(-limit, limit) + bias)).float()


def swiglu_quant(x, smooth, offsets, groups, left, mode, list_type, acl_type):
    ends = groups.cumsum(0) if list_type == 1 else groups
    values = gated(x, left) * by_row(smooth, ends, x, 1)
    y, scale = in_mode(mode, values, by_row(offsets, ends, x, 0), INT4 if acl_type == 29 else INT8)
    return y.view(INT8), (1 / scale).where(scale != 0, 0)


@record("SwiGluQuantV2", swiglu_quant, dtypes=TYPES)
def _(make):
    yield make(5, 74), make(2, 37), make(2, 37), ends_of(1, 4), False, "dynamic", 0, 2
    yield make(2, 2, 48), make(3), make(3), ends_of(1, 0, 3), True, "static", 1, 29


def dequant_swiglu_quant(x, weight, token, bias, scale, offset, sizes, left, mode, *more):
    ends = None if sizes is None else sizes.cumsum(0)
    values = gated(scaled_sums(x, weight, token, bias, ends), left, *more[3:])
    values = (torch.mul if mode == "dynamic" else torch.div)(values, by_row(scale, ends, x, 1))
    return in_mode(mode, values, by_row(offset, ends, x, 0))


def sums_sample(make):
    terms = make(2, 74) / 4000, make(5, 1), integers(make, 2, 74), make(2, 37), make(2, 37)
    return integers(make, 5, 74), *terms, ends_of(3, 1).long()


@record("DequantSwigluQuant", dequant_swiglu_quant, dtypes=TYPES[:2])
def _(make):
    yield *sums_sample(make), True, "dynamic"
    yield make(3, 18), None, None, None, make(9), make(1), None, False, "static"


@record("DequantSwigluQuantV2", dequant_swiglu_quant, dtypes=TYPES[:1])
def _(make):
    for swiglu_mode in 1, 2:
        yield *sums_sample(make), False, "dynamic", INT8, "rint", -1, swiglu_mode, 3.0, 1.7, 0.5


def fake_per_tensor(x, scale, zero, enabled, low, high):
    fake = torch._fake_quantize_per_tensor_affine_cachemask_tensor_qparams
    return fake(x, scale, zero, torch.tensor([int(enabled)]), low, high)


@record("FakeQuantPerTensorAffineCachemask", fake_per_tensor, dtypes=TYPES)
def _(make):
    yield make(3, 37), torch.tensor([0.1]), ends_of(3), 1.0, -20, 30
    yield make.extremes(), torch.ones(1), ends_of(1), 1.0, -2, 3
    yield make(5), torch.ones(1), ends_of(0), 0.0, 0, 1


@record(
    "FakeQuantPerChannelAffineCachemask",
    torch.ops.aten.fake_quantize_per_channel_affine_cachemask,
    dtypes=TYPES[:2],
)
def _(make):
    scale = make(3, low=0.1, high=0.3, dtype=torch.float32)
    yield make(2, 3, 20), scale, ends_of(0, 7, 3), 1, -8, 15
    yield make(9, 3), scale, make(3, dtype=torch.float32), 1, -8, 15

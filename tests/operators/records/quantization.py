"""The references compute in float32, on which a tie depends, so that the integers match exactly."""

import math

import torch

from operators.record import record
from operators.records.integer_matmul import pack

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

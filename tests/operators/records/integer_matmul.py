"""The references multiply whole numbers in float64, where their sums are exact."""

import numpy as np
import torch
from torch.nn.functional import gelu

from operators.record import record
from operators.records.matmul import SUMS

OUTPUTS = (torch.float32, torch.float16, torch.bfloat16)
SHIFTS = torch.arange(0, 32, 4)


def scaled(name, reference, samples=None):
    options = {"in_float64": True, "tolerance": SUMS, "infers_outputs": False}
    return record(name, reference, samples, dtypes=OUTPUTS, **options)


def octets(make, *shape):
    return make(*shape, low=-128, high=128, dtype=torch.int8)


def nibbles(make, *shape):
    return make(*shape, low=-8, high=8, dtype=torch.int8)


def factors(make, *shape, size=1e-5, dtype=torch.float32):
    return make(*shape, low=-size, high=size, dtype=dtype)


def integers(make, *shape):
    return make(*shape, low=-9000, high=9000, dtype=torch.int32)


def pack(values):
    """Eight to an int32, along the last axis."""
    return ((values.long().unflatten(-1, (-1, 8)) & 15) << SHIFTS).sum(-1).int()


def unpack(values, depth=None):
    """Along the last axis, or the one before it if the matrices would not have `depth` rows."""
    if values.dtype != torch.int32:
        return values.double()
    if depth not in (None, values.shape[-2]):
        return unpack(values.mT).mT
    return (((values[..., None] >> SHIFTS & 15) ^ 8) - 8).flatten(-2).double()


def pack_scale(scale, offset=None, rounds=False):
    mantissa, exponent = np.frexp(scale.double().numpy())
    kept = np.ldexp((np.rint if rounds else np.trunc)(mantissa * 2**11), exponent - 11)
    bits = torch.from_numpy(kept.astype(np.float32).view(np.uint32).astype(np.int64))
    field = 0 if offset is None else offset.round().clamp(-256, 255).long() % 512
    return bits + 2**46 + field * 2**37


def scale_of(scale):
    return scale.double() if scale.is_floating_point() else scale.int().view(torch.float32).double()


def spread(values, depth, group=0):
    """A row for each of the weight's, from a row for each group."""
    if values.dim() < 2 or len(values) == 1:
        return values
    return values.repeat_interleave(group or depth // len(values), 0)[:depth]


def dequantized(x, weight, scale, token=None, bias=None, *, group=0, zeros=None, assist=None):
    x = unpack(x)
    depth = x.shape[-1]
    weight, scale = unpack(weight, depth), 1 if scale is None else scale_of(scale)
    if zeros is not None:
        weight = weight - spread(zeros, depth, group)
    if assist is not None:
        x = x - 8
    if bias is not None and not bias.is_floating_point():
        result, bias = (x @ weight + bias) * scale, None
    elif isinstance(scale, int) or scale.dim() < 2:
        result = (x @ weight) * scale
    else:
        result = x @ (weight * spread(scale, depth, group))
    result = result + (0 if assist is None else assist)
    if token is not None:
        whole = token.numel() == result[..., :1].numel()
        result = result * token.reshape(*(result.shape[:-1] if whole else [-1]), 1)
    return result + (0 if bias is None else bias)


def quant_matmul(x1, x2, token, scale, _y, _x, offset, assist, bias, turn1, turn2, group):
    x1, x2, group = x1.mT if turn1 else x1, x2.mT if turn2 else x2, group % 2**16
    zeros, offset = (offset, None) if group else (None, offset)
    result = dequantized(x1, x2, scale, token, bias, group=group, zeros=zeros, assist=assist)
    return result + (0 if offset is None else offset)


def call(x1, x2, scale, token=None, bias=None, offset=None, assist=None, turn=False, group=0):
    x1, x2 = (x1.mT, x2.mT) if turn else (x1, x2)
    return x1, x2, token, scale, None, None, offset, assist, bias, turn, turn, group


def byte_samples(make):
    for rows, depth, columns in (3, 70, 37), (1, 300, 50), (19, 601, 70):
        x, w = octets(make, rows, depth), octets(make, depth, columns)
        token = factors(make, rows, size=2)
        yield call(x, w, factors(make, columns), token, integers(make, columns))
        yield call(x, w, factors(make, 1, dtype=torch.bfloat16), token, make(columns), turn=True)
    yield call(x, w, pack_scale(factors(make, columns)), None, make(1, columns), make(columns))
    scale, token = factors(make, 9), factors(make, 5, size=2)
    yield call(octets(make, 2, 5, 20), octets(make, 20, 9), scale, token)
    yield call(octets(make, 5, 20), octets(make, 2, 20, 9), scale, token, integers(make, 2, 1, 9))
    yield call(octets(make, 2, 1, 5, 20), octets(make, 3, 20, 9), scale, token.repeat(6))
    yield call(octets(make, 5, 20), octets(make, 20, 9), scale.half(), token)
    yield call(octets(make, 0, 20), octets(make, 20, 9), scale)
    yield call(octets(make, 5, 0), octets(make, 0, 9), scale, None, integers(make, 9))


def nibble_samples(make):
    for rows in 2, 18:
        x, small, w = octets(make, rows, 160), nibbles(make, rows, 160), nibbles(make, 160, 40)
        token, scales = factors(make, rows, 1, size=2), factors(make, 3, 40, size=1e-3)
        yield call(pack(small), pack(w), scales[0], token)
        zeros = nibbles(make, 3, 40).half()
        yield call(pack(small), pack(w.T).T, scales, token, offset=zeros, group=0x1_0001_0040)
        assist = factors(make, 40, size=1)
        yield call(x, pack(w), pack_scale(scales / 8), token, assist=assist, group=64)


def all_samples(make):
    yield from byte_samples(make)
    yield from nibble_samples(make)


def a_few(samples, step=4):
    return lambda make: list(samples(make))[::step]


scaled("QuantMatmulV5", quant_matmul, all_samples)
scaled("QuantMatmulWeightNz", quant_matmul, a_few(all_samples))


def quant_matmul_v4(x1, x2, scale, offset, token, bias, turn1, turn2):
    return quant_matmul(x1, x2, token, scale, None, None, offset, None, bias, turn1, turn2, 0)


@scaled("QuantMatmulV4", quant_matmul_v4)
def v4_samples(make):
    for x1, x2, token, scale, _, _, offset, _, bias, *turns, _ in a_few(byte_samples, 3)(make):
        yield x1, x2, scale, offset, token, bias, *turns


@scaled("QuantMatmulV3", lambda *sample: quant_matmul_v4(*sample[:4], None, *sample[4:]))
def _(make):
    for sample in v4_samples(make):
        yield *sample[:4], *sample[5:]


def fused(*sample):
    *operands, _, kind, group = sample
    result = quant_matmul(*operands, False, False, group)
    return gelu(result, approximate="tanh" if kind == "gelu_tanh" else "none")


def fused_samples(make):
    for index, (*operands, turn, _, group) in enumerate(a_few(all_samples, 2)(make)):
        assert not turn
        yield *operands, None, ("gelu_erf", "gelu_tanh")[index % 2], group


scaled("FusedQuantMatmul", fused, fused_samples)
scaled("FusedQuantMatmulWeightNz", fused, a_few(fused_samples))


@scaled(
    "QuantMatmulReduceSumWeightNz",
    lambda *sample: quant_matmul(*sample[:11], 0).sum(0, keepdim=sample[-1]),
)
def _(make):
    for batch, rows, keeps in (3, 5, False), (2, 20, True), (0, 2, False):
        x, w = octets(make, batch, rows, 70), octets(make, batch, 70, 37)
        scale, token = factors(make, 37, dtype=torch.bfloat16), factors(make, batch, rows, size=2)
        yield *call(x, w, scale, token, group=-1), [0], keeps


def permuted_product(x1, x2, bias, _scale, order1, order2, order, _hint, parts):
    result = (x1.permute(order1) @ x2.permute(order2) + (0 if bias is None else bias)).permute(
        order
    )
    return torch.stack(result.flatten(1).chunk(parts, 1)) if parts > 1 else result


def permuted_samples(make):
    def unit(*shape):
        return make(*shape, low=-1, high=1)

    yield unit(5, 4, 30), unit(4, 30, 18), make(18), None, [1, 0, 2], [0, 1, 2], [1, 0, 2], 0, 1
    yield unit(4, 15, 30), unit(4, 18, 30), None, None, [0, 1, 2], [0, 2, 1], [2, 0, 1], 0, 1
    yield unit(5, 4, 30), unit(4, 30, 18), None, None, [1, 0, 2], [0, 1, 2], [1, 0, 2], 0, 3


for name in "TransposeBatchMatMul", "TransposeBatchMatMulWeightNz":
    record(
        name, permuted_product, permuted_samples, dtypes=OUTPUTS, in_float64=True, tolerance=SUMS
    )


@record("TransQuantParamV2", pack_scale, dtypes=[torch.float32], exact=True)
def packing_samples(make):
    yield make(37), make(37, low=-300, high=300)
    yield make(1), torch.tensor([0.5, 1.5, -2.5, -0.2])
    yield make(1, 9), None
    yield torch.tensor([1 + 2**-11, 1 + 3 * 2**-11, 2 - 2**-12, 0]), None


@record("TransQuantParamV3", pack_scale, dtypes=[torch.float32], exact=True)
def _(make):
    for sample in packing_samples(make):
        yield from ((*sample, mode) for mode in (0, 1))

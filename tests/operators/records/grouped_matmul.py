"""The references take one group at a time."""

import itertools

import torch
from torch.nn.functional import gelu, relu, silu

from operators.record import record
from operators.records.integer_matmul import (
    OUTPUTS,
    a_few,
    dequantized,
    factors,
    integers,
    nibbles,
    octets,
    pack,
    pack_scale,
    scale_of,
    scaled,
    spread,
    unpack,
)
from operators.records.matmul import SUMS
from operators.records.quantization import stored, symmetric

ENDS, SIZES, PAIRS = range(3)


def fast_gelu(x):
    return x * torch.sigmoid(1.702 * x)


ACTIVATIONS = {
    0: lambda x: x,
    1: relu,
    2: lambda x: gelu(x, approximate="tanh"),
    4: fast_gelu,
    5: silu,
}


def ranges(groups, form):
    """Each group's expert, and its slice."""
    groups = torch.as_tensor(groups)
    experts = groups[:, 0].tolist() if form == PAIRS else range(len(groups))
    ends = groups if form == ENDS else (groups[:, 1] if form == PAIRS else groups).cumsum(0)
    return zip(experts, itertools.starmap(slice, itertools.pairwise([0, *ends])), strict=True)


def listed(sizes, form):
    sizes = torch.tensor(sizes)
    return sizes.cumsum(0) if form == ENDS else sizes


def one_product(x, weight, bias=None, scale=None, offset=None, anti=None, shift=None, token=None):
    if not x.is_floating_point():
        if x.dtype == torch.int8 and weight.dtype == torch.int32:
            result = dequantized(x, weight, scale, assist=bias)
            if offset is not None:
                result = result + x.double() @ spread(offset, x.shape[1]).expand(x.shape[1], -1)
            return result * token.reshape(-1, 1)
        return dequantized(x, weight, scale, token, bias) + (0 if offset is None else offset)
    depth = x.shape[-1]
    weight = unpack(weight, depth) + (0 if shift is None else spread(shift, depth))
    result = x @ (weight * (1 if anti is None else spread(anti, depth)))
    return result + (0 if bias is None else bias)


def grouped(x, weight, *rest):
    *terms, token, groups, _, _, _, split_item, group_type, form, activation = rest
    if group_type == 2:
        parts = [x[0][:, part] @ weight[0][part] for _, part in ranges(groups, form)]
        return [torch.stack(parts)], [], []
    is_stacked = weight[0].dim() == 3
    terms = [each[0] if each and is_stacked else each for each in (weight, *terms)]
    if len(x) == 1 and groups is not None:
        parts = [(i, x[0][part], token and token[0][part]) for i, part in ranges(groups, form)]
    else:
        parts = [(i, each, token and token[i]) for i, each in enumerate(x)]
    results = [
        one_product(rows, *(None if each is None else each[i] for each in terms), scales)
        for i, rows, scales in parts
    ]
    results = [ACTIVATIONS[activation](result) for result in results]
    if split_item >= 2:
        left_over = sum(map(len, x)) - sum(map(len, results))
        results = [torch.cat([*results, results[0].new_zeros(left_over, results[0].shape[1])])]
    return results, [], []


def call(x, weight, groups=None, form=ENDS, *, split=3, axis=0, activation=0, **terms):
    names = "bias", "scale", "offset", "anti", "shift", "token"
    lists = [x, weight, *(terms.get(name) for name in names)]
    lists = [[each] if isinstance(each, torch.Tensor) else each for each in lists]
    return *lists, groups, None, None, None, split, axis, form, activation


def unit(make, *shape):
    return make(*shape, low=-1, high=1)


def plain_samples(make):
    """Those that every version can take."""
    sizes = [3, 0, 20, 1]
    x, w, bias, ends = unit(make, 24, 45), unit(make, 4, 45, 70), make(4, 70), listed(sizes, ENDS)
    yield call(x, w, ends, bias=bias)
    yield call(x, list(w), ends, bias=list(bias), split=2)
    yield call(x, list(w), ends, split=1)
    yield call(x, w, ends, bias=bias, split=0)
    yield call(list(x.split(sizes)), list(w), ends, split=2)
    several = [unit(make, 2, 3, 9), unit(make, 14, 33)], [unit(make, 9, 5), unit(make, 33, 20)]
    yield call(*several, bias=[make(5), make(20)], split=0, axis=-1)
    anti = make(4, 70, low=-1 / 128, high=1 / 128)
    yield call(x, octets(make, 4, 45, 70), ends, anti=anti, shift=make(4, 70), bias=bias)
    scale = pack_scale(factors(make, 4, 70))
    x, w = octets(make, 24, 45), octets(make, 4, 45, 70)
    yield call(x, w, ends, scale=scale, bias=integers(make, 4, 70), offset=bias)


def depth_samples(make):
    yield call(unit(make, 14, 40), unit(make, 40, 21), torch.tensor([7, 7, 38]), axis=2)


def all_samples(make):
    yield from plain_samples(make)
    yield from depth_samples(make)
    sizes = torch.tensor([0, 17, 2])
    x, w = unit(make, 22, 64), unit(make, 3, 64, 40)
    for activation in 1, 2, 4, 5:
        yield call(x, w, sizes, SIZES, activation=activation)
    yield call(x, w, torch.tensor([[2, 5], [0, 14], [1, 0], [0, 0]]), PAIRS)
    yield call(x[:0], w, sizes * 0, SIZES)
    yield call(x.T, unit(make, 22, 5), sizes, SIZES, axis=2)
    small, anti = nibbles(make, 3, 64, 40), make(3, 2, 40, low=-1 / 8, high=1 / 8)
    yield call(x, pack(small), sizes, SIZES, anti=anti, shift=make(3, 2, 40))
    yield call(x, pack(small.mT).mT, sizes, SIZES, anti=anti[:, 0])
    yield call(x, pack(small.mT).mT, sizes, SIZES, anti=anti, split=0)

    x, w, token = octets(make, 22, 64), octets(make, 3, 64, 40), factors(make, 22, size=2)
    scale = factors(make, 3, 40, dtype=torch.bfloat16)
    yield call(x, w, sizes, SIZES, scale=scale, token=token, bias=make(3, 40), activation=5)
    yield call(x, list(w), sizes, SIZES, scale=list(scale), token=token)
    parts = {"scale": list(scale), "token": list(token.split([4, 1, 17]))}
    yield call(list(x.split([4, 1, 17])), list(w), split=0, axis=-1, **parts)
    scale, assist = pack_scale(factors(make, 3, 2, 40, size=1e-4)), factors(make, 3, 40, size=1)
    terms = {"scale": scale, "token": token[:, None], "bias": assist}
    yield call(x, pack(small), sizes, SIZES, **terms)
    yield call(x, pack(small), sizes, SIZES, offset=factors(make, 3, 2, 40, size=1e-3), **terms)
    yield call(pack(nibbles(make, 22, 64)), pack(small), sizes, SIZES, scale=scale, token=token)


def with_hints(samples, *hints):
    return lambda make: [(*sample, *hints) for sample in samples(make)]


scaled("GroupedMatmulV4", grouped, a_few(all_samples))
scaled("GroupedMatmulV5", lambda *sample: grouped(*sample[:-1]), with_hints(all_samples, [8]))
scaled(
    "GroupedMatmulWeightNz",
    lambda *sample: grouped(*sample[:-2]),
    with_hints(a_few(all_samples, 7), None, 0),
)


def grouped_v3(*sample):
    *lists, groups, split_item, group_type = sample
    return grouped(*lists, None, groups, None, None, None, split_item, group_type, ENDS, 0)[0]


@scaled("GroupedMatmulV3", grouped_v3)
def v3_samples(make):
    for sample in *a_few(plain_samples, 2)(make), *depth_samples(make):
        yield *sample[:7], sample[8], *sample[12:14]


@scaled("GroupedMatmulV2", grouped_v3)
def _(make):
    for *lists, groups, split_item, group_type in v3_samples(make):
        yield *lists, groups.tolist(), split_item, group_type


@scaled("GroupedMatmul", lambda *sample: grouped_v3(*sample, 0))
def _(make):
    for sample in plain_samples(make):
        yield *sample[:7], None if sample[8] is None else sample[8].tolist(), sample[12]


def grouped_add(x, weight, groups, y, turn_x, turn_weight, _type, form=ENDS):
    x, weight = x.T if turn_x else x, weight.T if turn_weight else weight
    parts = [x[:, part] @ weight[part] for _, part in ranges(groups, form)]
    return y + torch.stack(parts).view(y.shape)


@record("GroupedMatmulAdd", grouped_add, dtypes=OUTPUTS, in_float64=True, tolerance=SUMS)
def add_samples(make, form=ENDS):
    x, w, groups = unit(make, 40, 14), unit(make, 40, 21), listed([7, 0, 31], form)
    yield x, w, groups, make(42, 21), True, False, 2
    yield x.T, w.T, groups, make(3, 14, 21), False, True, 2


@record("GroupedMatmulAddV2", grouped_add, dtypes=OUTPUTS, in_float64=True, tolerance=SUMS)
def _(make):
    for form in ENDS, SIZES:
        yield from ((*sample, form) for sample in add_samples(make, form))


def ffn(x, w1, w2, tokens, *rest):
    *terms, name, _, has_ends = rest
    activate = {"relu": relu, "gelu": gelu, "silu": silu, "fastgelu": fast_gelu}[name]

    def layers(x, w1, w2, b1, b2, scale, offset, deq1, deq2, anti1, anti2, shift1, shift2):
        hidden = activate(one_product(x, w1, b1, deq1, None, anti1, shift1))
        if scale is not None:
            hidden = (hidden * scale_of(scale) + offset).round().clamp(-128, 127).to(torch.int8)
        return one_product(hidden, w2, b2, deq2, None, anti2, shift2)

    if tokens is None:
        return layers(x, w1, w2, *terms)
    return torch.cat(
        [
            layers(x[part], *(None if each is None else each[i] for each in (w1, w2, *terms)))
            for i, part in ranges(tokens, ENDS if has_ends else SIZES)
        ]
    )


@scaled("FFNV2", ffn)
def ffn_samples(make):
    x, w1, w2 = unit(make, 18, 20), unit(make, 3, 20, 35) / 4, unit(make, 3, 35, 20)
    b1, b2 = unit(make, 3, 35), unit(make, 3, 20)
    yield x, w1, w2, [14, 0, 4], b1, b2, *[None] * 8, "gelu", 0, False
    yield x, w1, w2, [1, 5, 18], *[None] * 10, "silu", 1, True
    yield x.view(2, 9, 20), w1[0], w2[0], None, b1[0], b2[0], *[None] * 8, "fastgelu", 0, False
    w1, w2 = nibbles(make, 3, 20, 35), octets(make, 3, 35, 20)
    # Few bits, so that the weights are exact in float16. test_quantized.py tries their rounding.
    b1, b2 = (4 * b1).round() / 4, (4 * b2).round() / 4
    anti = b1 / 32, b2 / 128, b1, b2
    yield x, w1, w2, [14, 0, 4], *[None] * 6, *anti, "relu", 0, False

    # Every stage is exact in float16, so that no rounding decides which int8 comes of it.
    x, bias = nibbles(make, 18, 20), nibbles(make, 3, 35).int()
    scale, offset = torch.tensor([0.5, 1, 2]), torch.tensor([-3.0, 0, 1])
    terms = bias, integers(make, 3, 20), scale, offset, torch.ones(3, 35) / 2, factors(make, 3, 20)
    yield x, w1, w2, [3, 11, 4], *terms, *[None] * 4, "relu", 0, False
    yield x, w1[0], w2[0], None, *(each[0] for each in terms), *[None] * 4, "relu", 0, False


@scaled("FFNV3", ffn)
def _(make):
    for x, w1, w2, tokens, *rest in a_few(ffn_samples, 2)(make):
        yield x, w1, w2, tokens and torch.tensor(tokens), *rest


def swiglu_quant(x, weight, scale, assist, _bias, token, smooth, groups, *options):
    sample = call(x, weight, groups, options[3], scale=scale, bias=assist, token=token)
    gate, values = grouped(*sample)[0][0].chunk(2, 1)
    values = silu(gate) * values
    for i, part in ranges(groups, options[3]) if smooth is not None else ():
        values[part] *= smooth[i]
    step = values.abs().amax(1) / 127
    scaled_values = (values / step[:, None]).nan_to_num()
    assert (scaled_values.frac().abs() - 0.5).abs().min() > 2e-5, "float32 could round either way"
    return scaled_values.round().to(torch.int8), step


def gated(name, reference, samples=None):
    return record(name, reference, samples, dtypes=[torch.float32], in_float64=True)


def swiglu_samples(make):
    x, w, small = octets(make, 19, 64), octets(make, 2, 64, 42), pack(nibbles(make, 2, 64, 48))
    token, ends = factors(make, 19, size=2), torch.tensor([17, 18])
    scale, scales = factors(make, 2, 42, size=5e-5), pack_scale(factors(make, 2, 2, 48, size=1e-3))
    yield x, [w], [scale], None, None, token, None, ends, 0, 0, 0, ENDS, None
    yield x, [small], [scales], [make(2, 48)], None, token, None, ends, 1, 0, 0, ENDS, [4]
    sizes = torch.tensor([3, 16])
    yield x, list(w), list(scale), None, None, token, make(2), sizes, 0, 0, 0, SIZES, None
    x = pack(nibbles(make, 19, 64))
    yield x, [small], [scales], None, None, token, make(2, 24), sizes, 1, 0, 0, SIZES, None


gated("GroupedMatmulSwigluQuantV2", swiglu_quant, swiglu_samples)
gated("GroupedMatmulSwigluQuantWeightNzV2", swiglu_quant, a_few(swiglu_samples))


def first_swiglu_quant(x, weight, bias, _offset, scale, token, groups):
    results = swiglu_quant(x, weight, scale, bias, None, token, None, groups, 0, 0, 0, ENDS)
    return *results, torch.zeros(())


@gated("GroupedMatmulSwigluQuantWeightNZ", first_swiglu_quant)
def _(make):
    for x, [weight], [scale], assist, _, token, _, ends, *_ in list(swiglu_samples(make))[:2]:
        yield x, weight, assist and assist[0], None, scale, token, ends


TOKENS = 7


def finalize_routing(x, w, scale, bias, offset, _a, _b, token, groups, shared, logit, index, *rest):
    _, shared_weight, first, _, _, form, _ = rest
    sample = call(x, w, groups, form, scale=scale, bias=bias, offset=offset, token=token)
    rows = grouped(*sample)[0][0] * (1 if logit is None else logit[:, None])
    result = rows.new_zeros(TOKENS, rows.shape[1]).index_add(0, index, rows)
    if shared is not None:
        result[first : first + len(shared)] += shared_weight * shared
    return result


def routing_samples(make):
    x, sizes, index = octets(make, 21, 64), torch.tensor([18, 0, 3]), make.indices(TOKENS, 21)
    token, logit = factors(make, 21, size=2), factors(make, 21, size=1)
    weights = octets(make, 3, 64, 300), factors(make, 3, 300), None, None, None, None
    shared, options = make(3, 300, dtype=torch.bfloat16), (False, False, SIZES, None)
    yield x, *weights, token, sizes, shared, logit, index, 0, 0.5, 4, *options
    yield x, *weights, None, sizes, None, logit, index.int(), 0, 1.0, 0, *options
    scale, offset = pack_scale(factors(make, 3, 1, 40, size=1e-4)), factors(make, 3, 1, 40)
    weights = pack(nibbles(make, 3, 64, 40)), scale, make(3, 40), offset, None, None
    options = False, False, ENDS, [3]
    yield x, *weights, token, sizes.cumsum(0), shared[:, :40], None, index, 0, 2.0, 0, *options


for version in "V3", "WeightNzV2":
    record(
        f"GroupedMatmulFinalizeRouting{version}",
        finalize_routing,
        routing_samples,
        dtypes=[torch.float32],
        in_float64=True,
        tolerance=SUMS,
        infers_outputs=False,
    )


def quantizing(x, weights, weight_scales, ends, _bias, x_scale, _offset, smooth, *_):
    values = x.float() * (1 if smooth is None else smooth.float())
    levels, scale = symmetric(values) if x_scale is None else (stored(values / x_scale), x_scale)
    out = torch.zeros(len(x), weights.shape[1], dtype=torch.float64)
    for i, part in ranges(ends, ENDS):
        out[part] = levels[part].double() @ weights[i].double().T * weight_scales[i]
    return (out * scale[:, None]).to(x.dtype)


def quantizing_samples(make, *stack):
    weight = octets(make, *stack, 19, 37)
    scales = make(*stack, 19, low=0.001, high=0.002, dtype=torch.float32)
    given = make(6, 37), weight, scales, *[torch.tensor([2, 2, 5]) for _ in stack]
    yield *given, None, None, None, make(37), "pertoken", True
    yield *given, None, torch.tensor([0.25]), None, make(37), "pertensor", True


record(
    "QuantMatmulDequant",
    lambda x, weight, scales, *rest: quantizing(x, weight[None], scales[None], [len(x)], *rest),
    quantizing_samples,
    dtypes=(torch.float16,),
)
for name in "QuantGroupedMatmulDequant", "QuantGroupedMatmulDequantWeightNZ":
    record(name, quantizing, lambda make: quantizing_samples(make, 3), dtypes=(torch.float16,))

"""Attention against PyTorch's softmax and autograd, in float64."""

import math
from typing import NamedTuple

import numpy as np
import torch

from operators.record import HALVES, record

ANY = 2**31 - 1
COMPRESSED = torch.ones(2048, 2048, dtype=torch.bool).triu(1)


class Call(NamedTuple):
    """The arguments of FlashAttentionScore."""

    query: torch.Tensor
    key: torch.Tensor
    value: torch.Tensor
    shift: torch.Tensor | None = None
    drop_mask: torch.Tensor | None = None
    padding_mask: torch.Tensor | None = None
    mask: torch.Tensor | None = None
    prefix: list | None = None
    scale: float = 0.3
    keep: float = 1.0
    before: int = ANY
    after: int = ANY
    heads: int = 1
    layout: str = "BNSD"
    precise: int = 0
    mode: int = 0


def to_layout(x, layout):
    layout = layout.upper()
    x = x if layout == "BNSD" else x.transpose(1, 2)
    x = x.flatten(2) if layout.endswith("H") else x
    return x.transpose(0, 1) if layout == "SBH" else x


def from_layout(x, layout, heads):
    layout = layout.upper()
    x = x.transpose(0, 1) if layout == "SBH" else x
    x = x.unflatten(2, (heads, -1)) if layout.endswith("H") else x
    return x if layout == "BNSD" else x.transpose(1, 2)


def hidden_scores(call, queries, keys):
    if call.mask is None:
        return torch.tensor(False)
    ahead = torch.arange(keys) - torch.arange(queries)[:, None]
    if call.mode >= 3:
        ahead = ahead - (keys - queries)
    outside = (ahead > call.after) | (ahead < -call.before)
    if call.mode >= 2:
        return outside if call.mode == 4 else ahead > 0
    return call.mask.bool() | (outside & (call.mode == 0))


def attention(*arguments):
    call = Call(*arguments)
    query = from_layout(call.query, call.layout, call.heads)
    key_heads = call.key.shape[-1] // query.shape[-1]
    key, value = (from_layout(x, call.layout, key_heads) for x in (call.key, call.value))
    key, value = (x.repeat_interleave(call.heads // x.shape[1], 1) for x in (key, value))
    scores = (query @ key.mT + (0 if call.shift is None else call.shift)) * call.scale
    scores = scores.masked_fill(hidden_scores(call, *scores.shape[2:]), -math.inf)
    blind = (scores == -math.inf).all(-1, keepdim=True)
    weights = scores.masked_fill(blind, 0).softmax(-1) * ~blind
    if call.keep < 1:
        index = torch.arange(scores.numel()).view(scores.shape)
        weights = weights * (call.drop_mask[index // 8] >> index % 8 & 1) / call.keep
    floor = torch.finfo(torch.float32).min
    maxima = torch.nn.functional.pad(scores, (0, 1), value=floor).amax(-1, keepdim=True)
    sums = (scores - maxima).exp().sum(-1, keepdim=True)
    maxima, sums = (x.float().expand(-1, -1, -1, 8) for x in (maxima, sums))
    return maxima, sums, query.new_empty(0), to_layout(weights @ value, call.layout)


def gradients(query, key, value, dy, shift, drop, padding, mask, _max, _sum, _in, _out, *rest):
    inputs = [x.requires_grad_() for x in (query, key, value, shift) if x is not None]
    out = attention(query, key, value, shift, drop, padding, mask, *rest)[-1]
    return (*torch.autograd.grad(out, inputs, dy), query.new_empty(0))[:4]


def make_call(make, batch, heads, queries, keys, size=8, **options):
    key_heads, value_size = options.pop("key_heads", heads), options.pop("value_size", size)
    shapes = (heads, queries, size), (key_heads, keys, size), (key_heads, keys, value_size)
    layout = options.get("layout", "BNSD")
    if "keep" in options:
        count = math.ceil(batch * heads * queries * keys / 8)
        options["drop_mask"] = make.indices(256, count, dtype=torch.uint8)
    tensors = (to_layout(make(batch, *shape, low=-1, high=1), layout) for shape in shapes)
    return Call(*tensors, heads=heads, **options)


def samples(make):
    def coin(*shape):
        return make(*shape, dtype=torch.bool)

    yield make_call(make, 2, 3, 5, 7, mode=4, after=0)
    yield make_call(make, 2, 4, 13, 19, 20, key_heads=2, value_size=5, layout="BSH", keep=0.7)
    yield make_call(make, 2, 2, 9, 3, layout="sbh", mask=coin(9, 3), shift=make(2, 2, 9, 3))
    yield make_call(make, 1, 1, 60, 530, 67, layout="BSND", shift=make(1, 530), keep=0.9)
    yield make_call(make, 1, 2, 50, 20, mask=coin(50, 1).byte(), mode=1, after=0)
    yield make_call(make, 1, 1, 110, 300, mask=coin(110, 300), before=-20, after=170)

    # Padding that hides whole blocks, on either side, and every key of one batch member.
    first, end = torch.tensor([[0, 70], [330, 500], [9, 9]]).T.view(2, 3, 1, 1, 1)
    padded = (torch.arange(520) < first) | (torch.arange(520) >= end)
    yield make_call(make, 3, 1, 10, 520, mask=padded, keep=0.8)

    # One query a head.
    yield make_call(make, 2, 6, 1, 300, key_heads=2, mask=coin(2, 6, 1, 300), keep=0.5, after=280)
    yield make_call(make, 1, 10, 1, 33, key_heads=1, shift=make(10, 1, 33), layout="BSH")

    # Keys, values or both that the whole batch shares.
    call = make_call(make, 3, 2, 9, 11, key_heads=1, shift=make(9, 11))
    yield call._replace(key=call.key[:1], value=call.value[:1])
    yield call._replace(key=call.key[:1])
    call = make_call(make, 2, 2, 1, 5, layout="SBH")
    yield call._replace(value=call.value[:, :1])

    for empty in range(3):
        batch, queries, keys = (0 if axis == empty else 2 for axis in range(3))
        yield make_call(make, batch, 2, queries, keys)


def gradient_call(make, call, forward=attention):
    wide = (x.double() if torch.is_tensor(x) and x.is_floating_point() else x for x in call)
    maxima, sums, _, out = forward(*wide)
    dy = make(*out.shape, low=-1, high=1)
    return *call[:3], dy, *call[3:7], maxima, sums, None, out.to(make.dtype), *call[7:]


def gradient_samples(make):
    return (gradient_call(make, call) for call in samples(make))


# The gradient starts from the rounded output, whose error does not shrink with the gradient.
ROUNDED_OUTPUT = {torch.float16: (1e-3, 1e-3), torch.bfloat16: (1.6e-2, 8e-3)}
TYPES = (torch.float32, *HALVES)

record("FlashAttentionScore", attention, samples, dtypes=TYPES, in_float64=True)
record(
    "FlashAttentionScoreGrad",
    gradients,
    gradient_samples,
    dtypes=TYPES,
    in_float64=True,
    tolerance=ROUNDED_OUTPUT,
)


def each_sequence(query_ends, key_ends):
    query_rows, key_rows = (map(slice, [0, *ends], ends) for ends in (query_ends, key_ends))
    return zip(query_rows, key_rows, strict=True)


def sequences(*arguments):
    """The forms that have no softmaxLayout."""
    return sequences_in_order(*arguments, "")


def sequences_in_order(*arguments):
    *arguments, order = arguments
    call, results, used = Call(*arguments[:8], *arguments[10:]), [], 0
    for queries, keys in each_sequence(*arguments[8:10]):
        query, key, value = call.query[None, queries], call.key[None, keys], call.value[None, keys]
        one = call._replace(query=query, key=key, value=value, layout="BSND")
        if call.mode < 2 and call.mask is not None:
            one = one._replace(mask=call.mask[: query.shape[1], : key.shape[1]])
        if call.keep < 1:
            bits = np.unpackbits(call.drop_mask.numpy(), bitorder="little")[used:]
            one = one._replace(drop_mask=torch.from_numpy(np.packbits(bits, bitorder="little")))
            used += call.heads * query.shape[1] * key.shape[1]
        maxima, sums, _, out = attention(*one)
        maxima, sums = (
            x[0].transpose(0, 1) if order else x.reshape(-1, call.heads, 8) for x in (maxima, sums)
        )
        results.append((maxima, sums, out[0]))
    maxima, sums, out = map(torch.cat, zip(*results, strict=True))
    return maxima, sums, out.new_empty(0), out


@record("FlashAttentionVarLenScore", sequences, dtypes=TYPES, in_float64=True)
def sequence_samples(make):
    for query_ends, key_ends, options in [
        ([3, 8], [5, 7], {}),
        ([1, 1, 61, 70], [9, 12, 280, 280], {"key_heads": 1, "value_size": 5, "keep": 0.7}),
        ([4, 13], [6, 9], {"mask": make(9, 7, dtype=torch.bool), "mode": 1}),
    ]:
        call = make_call(make, 1, 2, query_ends[-1], key_ends[-1], layout="BSND", **options)
        call = call._replace(layout="TND")
        yield *(x[0] for x in call[:3]), *call[3:8], query_ends, key_ends, *call[8:]


def sequence_gradients(query, key, value, dy, shift, drop, padding, mask, *rest):
    inputs = [x.requires_grad_() for x in (query, key, value)]
    out = sequences(*inputs, shift, drop, padding, mask, *rest[4:])[-1]
    return *torch.autograd.grad(out, inputs, dy), query.new_empty(0)


@record(
    "FlashAttentionUnpaddingScoreGrad",
    sequence_gradients,
    dtypes=TYPES,
    in_float64=True,
    tolerance=ROUNDED_OUTPUT,
)
def _(make):
    return (gradient_call(make, call, sequences) for call in sequence_samples(make))


@record("FlashAttentionVarLenScoreV4", sequences_in_order, dtypes=TYPES[:1], in_float64=True)
def ordered_samples(make):
    return ((*call, order) for call in sequence_samples(make) for order in ("same_as_input", ""))


@record(
    "FlashAttentionUnpaddingScoreGradV4",
    lambda *arguments: sequence_gradients(*arguments[:-1]),
    dtypes=TYPES[:1],
    in_float64=True,
)
def _(make):
    return (gradient_call(make, call, sequences_in_order) for call in ordered_samples(make))

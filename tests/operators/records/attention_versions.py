"""Training attention with sinks, rotary parts and prefixes, and the joining of partial results."""

import math
from functools import partial
from types import SimpleNamespace

import torch

from operators.record import record
from operators.records.attention import (
    ANY,
    COMPRESSED,
    TYPES,
    each_sequence,
    from_layout,
    to_layout,
)

PREFIX_MASK = torch.cat([COMPRESSED, (torch.arange(2048) >= 1024).expand(1024, -1)])
ARGUMENTS = [
    "query",
    "query_rope",
    "key",
    "key_rope",
    "value",
    "dy",
    "shift",
    "drop",
    "padding",
    "mask",
    "maxima",
    "sums",
    "unused",
    "out",
    "sink",
    "prefix",
    "query_ends",
    "key_ends",
    "query_start",
    "key_start",
    "scale",
    "keep",
    "before",
    "after",
    "heads",
    "layout",
    "precise",
    "mode",
    "pse_type",
    "order",
]
SAVED = {"dy", "maxima", "sums", "unused", "out"}
ROPES = {"query_rope", "key_rope"}
ENDS = {"query_ends", "key_ends", "order"}


def hidden(call, index, count, queries, keys):
    if call.mask is None:
        return torch.tensor(False)
    ahead = torch.arange(keys) - torch.arange(queries)[:, None] - (keys - queries)
    if (call.mode, index) in ((7, count - 1), (8, 0)):
        return (ahead > call.after) | (ahead < -call.before)
    if call.mode == 8:
        return ahead > queries - keys
    return (ahead > 0) & (torch.arange(keys) >= (call.prefix[index] if call.prefix else 0))


def attend(call, index, count, query, key, value):
    """One sequence, heads first. The sink is a last key, which has no value."""
    key, value = (x.repeat_interleave(call.heads // len(x), 0) for x in (key, value))
    scores = query @ key.mT * call.scale
    scores = scores.masked_fill(hidden(call, index, count, *scores.shape[1:]), -math.inf)
    if call.sink is not None:
        scores = torch.cat([scores, call.sink[:, None, None].expand(-1, query.shape[1], 1)], 2)
    maxima = scores.amax(2, keepdim=True)
    sums = (scores - maxima).exp().sum(2, keepdim=True)
    statistics = (x.float().expand(-1, -1, 8) for x in (maxima, sums))
    return *statistics, scores.softmax(2)[..., : key.shape[1]] @ value


def forward(call):
    query, key, value = call.query, call.key, call.value
    if call.layout != "TND":
        batch = (from_layout(x, call.layout, None) for x in (query, key, value))
        results = (attend(call, i, 0, *one) for i, one in enumerate(zip(*batch, strict=True)))
        maxima, sums, out = map(torch.stack, zip(*results, strict=True))
        return maxima, sums, out.new_empty(0), to_layout(out, call.layout)
    if call.query_rope is not None:
        query, key = torch.cat([query, call.query_rope], 2), torch.cat([key, call.key_rope], 2)
    spans, results = list(each_sequence(call.query_ends, call.key_ends)), []
    spans = [span for span in spans if span[0].stop]
    for i, (rows, columns) in enumerate(spans):
        one = (x.transpose(0, 1) for x in (query[rows], key[columns], value[columns]))
        *statistics, out = attend(call, i, len(spans), *one)
        statistics = (
            x.transpose(0, 1) if call.order else x.reshape(-1, call.heads, 8) for x in statistics
        )
        results.append((*statistics, out.transpose(0, 1)))
    joined = (torch.cat(parts) for parts in zip(*results, strict=True))
    maxima, sums, out = (
        torch.nn.functional.pad(x, (0, 0, 0, 0, 0, len(query) - len(x))) for x in joined
    )
    return maxima, sums, out.new_empty(0), out


def reference(names, *arguments):
    call = SimpleNamespace(**dict.fromkeys(ARGUMENTS) | dict(zip(names, arguments, strict=True)))
    if "dy" not in names:
        return forward(call)
    inputs = [
        getattr(call, name)
        for name in names
        if name in {"query", "key", "value", "shift", "sink", *ROPES}
    ]
    for x in inputs:
        if x is not None:
            x.requires_grad_()
    forward(call)[-1].backward(call.dy)
    return tuple(torch.empty(0) if x is None else x.grad for x in inputs)


def calls(make, names):
    def call(layout, shapes, **options):
        tensors = (make(*shape, low=-1, high=1) for shape in shapes)
        operands = dict(zip(("query", "key", "value", *sorted(ROPES)), tensors, strict=False))
        plain = {"scale": 0.3, "keep": 1.0, "before": ANY, "after": ANY, "heads": 4, "precise": 0}
        plain |= {"mode": 0, "pse_type": 1, "order": "", "layout": layout, "sink": make(4)}
        given = plain | operands | options
        return dict.fromkeys(ARGUMENTS) | {name: given[name] for name in names if name in given}

    if "query_ends" not in names:
        yield call("BSND", [(2, 1, 4, 8), (2, 5, 2, 8), (2, 5, 2, 8)])
        shapes = [(2, 4, 5, 8), (2, 2, 7, 8), (2, 2, 7, 3)]
        if "sink" in names:
            yield call("BNSD", shapes, mode=6, mask=PREFIX_MASK, prefix=[6, 2])
        else:
            options = SimpleNamespace(mode=5, mask=True, prefix=[6, 2])
            mask = torch.stack([hidden(options, i, 2, 5, 7) for i in range(2)])[:, None]
            yield call("BNSD", shapes, **vars(options) | {"mask": mask})
        return
    shapes = [(9, 4, 8), (12, 2, 8), (12, 2, 5), (12, 2, 3), (9, 4, 3)]
    ends = {"query_ends": [4, 9], "key_ends": [5, 12]}
    yield call("TND", shapes, **ends, order="same_as_input")
    if "sink" in names:
        yield call("TND", shapes[:3], **ends, mode=6, mask=PREFIX_MASK, prefix=[3, 7])
    elif "query_rope" in names:
        yield call("TND", shapes, **ends, mode=7, mask=COMPRESSED, before=9, after=-1)
    else:
        ends = {"query_ends": [3, 8, 0], "key_ends": [5, 10, 0]}
        yield call("TND", shapes, **ends, mode=8, mask=COMPRESSED, before=9, after=1)


def samples(names, make):
    for call in calls(make, names):
        maxima, sums, _, out = forward(SimpleNamespace(**call))
        saved = {"maxima": maxima, "sums": sums, "out": out, "dy": make(*out.shape, low=-1, high=1)}
        yield tuple((call | saved)[name] for name in names)


for name, gradient, version, absent in [
    ("Score", "ScoreGrad", 2, {"sink", *ROPES, *ENDS}),
    ("Score", "ScoreGrad", 3, ROPES | ENDS),
    ("VarLenScore", "UnpaddingScoreGrad", 2, {"sink", "order", *ROPES}),
    ("VarLenScore", "UnpaddingScoreGrad", 3, {"sink", "order"}),
    ("VarLenScore", "UnpaddingScoreGrad", 5, set()),
]:
    for operator, left_out in (name, absent | SAVED), (gradient, absent):
        used = [argument for argument in ARGUMENTS if argument not in left_out]
        functions = partial(reference, used), partial(samples, used)
        record(f"FlashAttention{operator}V{version}", *functions, dtypes=TYPES[:1], in_float64=True)


def reordered(x, ends, to_tokens):
    """Between [T, N, 8] and each sequence's [N, its queries, 8]."""
    parts = x.tensor_split(ends[:-1].tolist())
    if to_tokens:
        return torch.cat([p.reshape(x.shape[1], len(p), 8).transpose(0, 1) for p in parts])
    return torch.cat([p.transpose(0, 1).reshape(p.shape) for p in parts])


def ring_update(out1, max1, sum1, out2, max2, sum2, ends, layout, order):
    maxima = max1.maximum(max2)
    weights = sum1 * (max1 - maxima).exp(), sum2 * (max2 - maxima).exp()
    sums = sum(weights)
    shares = [w / sums for w in weights]
    if layout == "SBH":
        size = out1.shape[2] // sums.shape[1]
        shares = [to_layout(x[..., :1].expand(-1, -1, -1, size), layout) for x in shares]
    else:
        shares = [(x if order else reordered(x, ends, True))[..., :1] for x in shares]
    return out1 * shares[0] + out2 * shares[1], maxima.float(), sums.float()


@record("RingAttentionUpdateV2", ring_update, dtypes=TYPES, in_float64=True)
def _(make):
    def result(shape, rows):
        statistics = (make(*rows, 1, low=1, dtype=torch.float32) for _ in range(2))
        return make(*shape), *(x.repeat_interleave(8, -1) for x in statistics)

    for order in "", "TND":
        ends = torch.tensor([0, 2, 5])
        yield *result((5, 3, 19), (5, 3)), *result((5, 3, 19), (5, 3)), ends, "TND", order
    yield *result((4, 2, 15), (2, 3, 4)), *result((4, 2, 15), (2, 3, 4)), None, "SBH", ""


def update(lses, outs, kind):
    lses = torch.stack(lses)
    out = (lses.softmax(0).nan_to_num()[..., None] * torch.stack(outs)).sum(0)
    return out, lses.logsumexp(0).float() if kind else torch.empty(0)


@record("AttentionUpdate", update, dtypes=TYPES, in_float64=True)
def _(make):
    for count, kind in (3, 1), (1, 0):
        lses = make(count, 6, dtype=torch.float32)
        lses[0, 1] = lses[:, 2] = -math.inf
        yield list(lses), list(make(count, 6, 19)), kind

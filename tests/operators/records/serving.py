"""Attention over lengths, pages and quantised caches, one sequence at a time in float64."""

import math
from functools import partial
from types import SimpleNamespace

import torch

from operators.record import record
from operators.records.attention import ANY, COMPRESSED, TYPES

PRODUCT_SCALES = "deq1 quant1 deq2 out_scale out_offset"
FUSED = f"""
    query keys values bias mask query_lengths key_lengths {PRODUCT_SCALES} pair_scale pair_offset
    table query_padding key_padding key_scale key_offset value_scale value_offset key_prefix
    value_prefix prefix_length query_rope key_rope rope_scale query_scale sinks heads scale before
    after layout key_heads mode precise block_size pair_mode wants_lse key_mode value_mode
    query_mode
""".split()
PROMPT = f"""
    query key value bias mask query_lengths key_lengths {PRODUCT_SCALES} heads scale before after
    layout key_heads mode precise
""".split()
INCREMENTAL = f"""
    query keys values bias mask key_lengths {PRODUCT_SCALES} pair_scale pair_offset table
    key_padding heads scale layout key_heads block_size precise
""".split()
DEFAULTS = dict.fromkeys(FUSED) | dict.fromkeys(FUSED[FUSED.index("mode") :], 0)
DEFAULTS |= {"scale": 0.3, "before": ANY, "after": ANY, "wants_lse": False}


def to_letters(x, letters):
    """From [B, N, S, D]."""
    axes = letters.replace("T", "S").replace("H", "ND")
    x = x.permute(*("BNSD".index(a) for a in axes.rjust(4, "B")))
    x = x[0] if len(axes) == 3 else x
    return x.flatten(-2) if "H" in letters else x


def from_letters(x, letters, heads):
    axes = letters.replace("T", "S").replace("H", "ND")
    x = x.unflatten(-1, (heads, -1)) if "H" in letters else x
    x = x[None] if len(axes) == 3 else x
    return x.permute(*(axes.rjust(4, "B").index(a) for a in "BNSD"))


def whole_cache(call, x, scale=None, offset=None, mode=0):
    """Each sequence's rows, gathered and dequantised."""
    if x.dim() == 5:
        x = x.transpose(2, 3).flatten(3)
    else:
        paged = "BSH" if x.dim() == 3 else "BNSD"
        x = from_letters(x, call.letters if call.table is None else paged, call.key_heads)
    if x.dtype == torch.int32:
        x = (((x[..., None] >> torch.arange(0, 32, 4) & 15) ^ 8) - 8).flatten(3)

    def dequantise(x):
        b, n, s, d = x.shape
        shape = [(1, n, 1, d), (b, 1, s, 1), (1, n, 1, 1), (b, n, s, 1)]
        shape = (shape + shape[1::2])[mode]
        zero, factor = (
            0 if t is None else t.reshape(shape if t.numel() > 1 else ()) for t in (offset, scale)
        )
        return (x.double() + zero) * factor

    x = dequantise(x) if scale is not None and mode >= 4 else x
    if call.table is not None:
        x = x[call.table.clamp(0, len(x) - 1)].transpose(1, 2).flatten(2, 3)
    return dequantise(x) if scale is not None and mode < 4 else x.double()


def row_ranges(lengths, count, rows, packed, padding):
    if packed:
        return [(0, slice(*ends)) for ends in zip([0, *lengths], lengths, strict=False)]
    lengths = ((lengths or [rows]) * count)[:count]
    firsts = [0 if padding is None else rows - int(padding) - n for n in lengths]
    return [(b, slice(firsts[b], firsts[b] + lengths[b])) for b in range(count)]


def operands(call):
    caches = []
    for i, name in enumerate(("key", "value")):
        factors = [getattr(call, f"{name}_{part}") for part in ("scale", "offset", "mode")]
        if call.pair_scale is not None:
            offset = None if call.pair_offset is None else call.pair_offset[i]
            factors = call.pair_scale[i], offset, call.pair_mode
        caches.append(whole_cache(call, getattr(call, name), *factors))
    query, (key, value) = from_letters(call.query, call.letters, call.heads).double(), caches
    if call.query_rope is not None:
        query = torch.cat([query, from_letters(call.query_rope, call.letters, call.heads)], 3)
        key = torch.cat([key, whole_cache(call, call.key_rope)], 3)
    if call.deq1 is not None:
        query, value = query * call.deq1, value * call.quant1 * call.deq2
    return query, key, value


def hide(call, scores, sequence, rows, columns):
    def share(x):
        x = x[:, None] if x.dim() == 3 else x[(None,) * (4 - x.dim())]
        return x[min(sequence, len(x) - 1), :, rows, columns]

    queries, keys = scores.shape[1:]
    scores = scores if call.bias is None else scores + share(call.bias)
    if call.mask is None:
        return scores
    ahead = torch.arange(keys) - torch.arange(queries)[:, None] - (call.mode > 2) * (keys - queries)
    outside = (ahead > call.after) | (ahead < -call.before)
    hidden = share(call.mask).bool() if call.mode < 2 else outside if call.mode == 4 else ahead > 0
    return scores.masked_fill(hidden | (outside & (call.mode == 0)), -math.inf)


def serve(names, *arguments):
    call = SimpleNamespace(**DEFAULTS | dict(zip(names, arguments, strict=True)))
    if call.keys:
        call.key, call.value = call.keys[0], call.values[0]
    call.letters, packed = call.layout.split("_")[0], "T" in call.layout
    query, key, value = operands(call)
    out = query.new_zeros(*query.shape[:3], value.shape[3])
    lse = torch.full((*query.shape[:3], 1), -math.inf)
    count = len(call.query_lengths) if packed else len(query)
    keys_packed = packed and call.table is None
    query_rows = row_ranges(call.query_lengths, count, query.shape[2], packed, call.query_padding)
    key_rows = row_ranges(call.key_lengths, count, key.shape[2], keys_packed, call.key_padding)
    for i, ((b, rows), (c, columns)) in enumerate(zip(query_rows, key_rows, strict=True)):
        k, v = key[c, :, columns], value[c, :, columns]
        if call.key_prefix is not None:
            prefixes = (whole_cache(call, x)[0] for x in (call.key_prefix, call.value_prefix))
            used = call.prefix_length[0]
            k, v = (torch.cat([p[:, :used], x], 1) for p, x in zip(prefixes, (k, v), strict=True))
        k, v = (x.repeat_interleave(call.heads // call.key_heads, 0) for x in (k, v))
        scores = query[b, :, rows] @ k.mT * call.scale
        top, left = (0, 0) if packed else (rows.start, columns.start)
        corner = slice(top, top + scores.shape[1]), slice(left, left + scores.shape[2])
        scores = hide(call, scores, i, *corner)
        total = scores.logsumexp(2, keepdim=True)
        total = total if call.sinks is None else total.logaddexp(call.sinks[:, None, None])
        out[b, :, rows], lse[b, :, rows] = (scores - total).exp().nan_to_num() @ v, total
    if call.out_scale is not None:
        out = out * call.out_scale.view(call.heads, 1, -1) + call.out_offset.view(call.heads, 1, -1)
        out = out.round().clamp(-128, 127).to(torch.int8)
    elif call.deq1 is not None:
        out = out.half()
    out = to_letters(out, call.layout.split("_")[-1])
    lse = to_letters(lse, "TND" if packed else "BNSD") if call.wants_lse else torch.empty(0)
    return (out, lse) if names is FUSED else out


def make_call(make, layout, heads, queries, keys, size=8, *, batch=1, cache=None, **options):
    """`heads` are those of queries and keys. `cache` is a paged layout, and `keys` then a shape."""
    letters, stored = layout.split("_")[0], options.pop("stored", None)

    def rows(width, dtype=None):
        outer, count = keys if cache else (batch, keys)
        limit = {None: 1, torch.int8: 128, torch.int32: 2**31}[dtype]
        x = make(outer, heads[1], count, width, low=-limit, high=limit, dtype=dtype)
        if cache == "chunks":
            return x.unflatten(3, (-1, 16)).transpose(2, 3)
        return to_letters(x, cache or letters)

    def queries_of(width):
        return to_letters(make(batch, heads[0], queries, width, low=-1, high=1), letters)

    width = size // 8 if stored == torch.int32 else size
    key, value = rows(width, stored), rows(options.pop("value_size", width), stored)
    if rope := options.pop("rope", 0):
        options |= {"query_rope": queries_of(rope), "key_rope": rows(rope)}
    tensors = {"query": queries_of(size), "key": key, "value": value}
    shapes = {"layout": layout, "heads": heads[0], "key_heads": heads[1]}
    return DEFAULTS | tensors | shapes | {"keys": [key], "values": [value]} | options


def in_order(names, call):
    return tuple(call[name] for name in names)


def pages(*rows):
    return torch.tensor(rows, dtype=torch.int32)


def fused_calls(make):
    call, small = partial(make_call, make), partial(make, low=0.002, high=0.01)
    causal = {"mask": COMPRESSED.view(torch.int8), "mode": 3}
    lengths = {"query_lengths": [3, 3, 9], "key_lengths": [4, 6, 13]}
    yield call("TND", (4, 2), 10, 13, **lengths, wants_lse=True, sinks=make(4), rope=3)
    yield call("NTD_TND", (2, 2), 9, 14, **lengths, mask=make(6, 7, dtype=torch.bool))
    if make.dtype != torch.float32:
        return

    # A prompt, decoding and a few queries, in blocks of which one is shared and some are unused.
    paged = {"table": pages([2, 0, 4], [3, -1, -1], [2, 1, 9], [9, 9, 9]), "block_size": 24}
    paged |= {"query_lengths": [53, 54, 56, 57], "key_lengths": [70, 5, 48, 0]}
    yield call("TND", (6, 2), 57, (5, 24), cache="BSH", **paged, **causal, value_size=5)

    # One long sequence, whose keys are cut into parts; and a window at its end.
    paged = {"table": pages([3, 1, 0, 2]), "key_lengths": [1100], "wants_lse": True}
    yield call("BSND", (9, 1), 1, (4, 300), cache="BNSD", **paged, sinks=make(9), rope=4)
    paged = {"table": pages([1, 0]), "key_lengths": [31], "query_lengths": [2]}
    window = causal | {"mode": 4, "before": 7, "after": 0}
    yield call("TND_NTD", (3, 1), 2, (2, 16), 32, cache="chunks", **paged, **window)

    padded = {"query_lengths": [2, 4], "key_lengths": [5, 3], "mode": 1, "bias": make(2, 2, 5, 9)}
    padded |= {"query_padding": torch.tensor([1]), "key_padding": torch.tensor([2])}
    yield call("BSH_NBSD", (2, 1), 5, 9, batch=2, mask=make(5, 9, dtype=torch.bool), **padded)
    shared = {
        "key_prefix": make(1, 1, 6, 8),
        "value_prefix": make(1, 1, 6, 8),
        "prefix_length": [4],
    }
    yield call("BNSD_BSND", (2, 1), 3, 5, batch=2, key_lengths=[5, 2], **shared)

    # Each kind of scale, for keys and then for values.
    paged = {"batch": 2, "table": pages([2, 0], [1, 1]), "key_lengths": [9, 4], "cache": "BNSD"}
    shapes = [(2, 24), (1, 2, 10), (2,), (2, 2, 10), (3, 5), (3, 2, 5)]
    for mode in range(0, 6, 2):
        scales = {"key_mode": mode, "value_mode": mode + 1, "key_offset": make(*shapes[mode])}
        scales |= {"key_scale": small(*shapes[mode]), "value_scale": small(*shapes[mode + 1])}
        stored = torch.int8 if mode else torch.int32
        yield call("BNSD", (4, 2), 1, (3, 5), 24, stored=stored, **paged, **scales)
    scales = {"out_scale": make(2, 8, low=20, high=400), "out_offset": make(2, 8)}
    yield call("NSD", (2, 2), 3, 4, **scales)


@record("FusedInferAttentionScoreV4", partial(serve, FUSED), dtypes=TYPES, in_float64=True)
def _(make):
    return (in_order(FUSED, call) for call in fused_calls(make))


@record("PromptFlashAttentionV3", partial(serve, PROMPT), dtypes=TYPES[1:2], in_float64=True)
def _(make):
    options = {"mask": make(2, 5, 7, dtype=torch.bool), "after": 1, "bias": make(1, 2, 5, 7)}
    options |= {"query_lengths": [5, 2], "key_lengths": [6]}
    yield in_order(PROMPT, make_call(make, "BSH", (2, 1), 5, 7, batch=2, **options))
    scales = {"deq1": 2e-4, "quant1": 127, "deq2": 1e-4}
    scales = {name: torch.tensor([value]).float() for name, value in scales.items()}
    call = make_call(make, "BNSD", (2, 2), 3, 4, stored=torch.int8, **scales)
    yield in_order(PROMPT, call | {"query": make(1, 2, 3, 8, low=-99, high=99, dtype=torch.int8)})


@record("IncreFlashAttentionV4", partial(serve, INCREMENTAL), dtypes=TYPES[2:], in_float64=True)
def _(make):
    call = partial(make_call, make, "BSH", (4, 2), 1, batch=2, key_lengths=[7, 3])
    yield in_order(INCREMENTAL, call(9, mask=make(2, 1, 9, dtype=torch.bool)))
    scales = {"pair_scale": make(2, 22, low=0.002, high=0.01), "pair_offset": make(2, 22)}
    paged = {"table": pages([1, 2], [0, 0]), "cache": "BSH", "stored": torch.int8}
    yield in_order(INCREMENTAL, call((3, 4), 11, **paged, **scales))

"""Updates of caches, against loops over the tokens."""

import torch

from operators.record import HALVES, record
from operators.records.rotary import interleaved, partly, rotary

MOVED = (torch.float16, torch.int8, torch.float32)
TYPES = (torch.float32, *HALVES)


def ints(*values):
    return torch.tensor(values, dtype=torch.int32)


def pages(cache, mode):
    return cache.transpose(1, 2) if mode == "PA_NZ" else cache


def put(blocks, slots, rows):
    """`blocks` is a view of a cache: [blocks, block size, ...]."""
    for slot, row in zip(slots, rows, strict=True):
        if slot >= 0:
            place = blocks[divmod(int(slot), blocks.shape[1])]
            place.copy_(row.reshape(place.shape))


def scatter_one(key, cache, slots, _lens, _offsets, _lengths, mode):
    put(pages(cache, mode), slots, key)
    return cache


@record("ScatterPaCache", scatter_one, dtypes=MOVED[:1], exact=True)
def one_cache_samples(make):
    yield make(3, 2, 5), make(2, 4, 2, 5), ints(6, -1, 1), None, None, None, "Norm"


def scatter_both(key, key_cache, slots, value, value_cache, *rest):
    both = (key, key_cache), (value, value_cache)
    return tuple(scatter_one(*pair, slots, *rest[:4]) for pair in both)


@record("ScatterPaKvCache", scatter_both, dtypes=MOVED, exact=True)
def both_caches_samples(make):
    for mode, slots, keys, values in [
        ("Norm", ints(6, -1, 1, 6, 11), (3, 4, 2, 8), (3, 4, 2, 4)),
        ("PA_NZ", ints(7, 0, -1).long(), (2, 4, 5, 4), (2, 2, 5, 4)),
        (None, ints(), (3, 4, 2, 8), (3, 4, 2, 4)),
    ]:
        key, value = make(len(slots), 2, 8), make(len(slots), 2, 4)
        rest = None, None, None, mode, "None", [1, 1], [0, 0]
        yield key, make(*keys), slots, value, make(*values), *rest


def gather(key_cache, value_cache, tables, lengths, key, value, starts, mode, cumulative):
    lengths = lengths.diff() if cumulative else lengths
    for cache, out in (pages(key_cache, mode), key), (pages(value_cache, mode), value):
        skipped = [0] * len(tables) if starts is None else starts // cache.shape[1]
        each = zip(tables, skipped, lengths, strict=True)
        rows = torch.cat([cache[table[first:]].flatten(0, 1)[:n] for table, first, n in each])
        out[: len(rows)] = rows.reshape(-1, *out.shape[1:])
    return key, value


@record("GatherPaKvCache", gather, dtypes=MOVED[:2], exact=True)
def gather_samples(make):
    tables, outs = make.indices(4, 3, 3), (make(8, 2, 4), make(8, 2, 2))
    by_token, by_run = (make(4, 3, 2, 4), make(4, 3, 2, 2)), (make(4, 2, 3, 4), make(4, 1, 3, 4))
    yield *by_token, tables, ints(5, 0, 2), *outs, ints(4, 0, 8), "Norm", False
    yield *by_run, tables, ints(0, 1, 8, 8), *outs, None, "PA_NZ", True


def update(cache, indices, updates, axis):
    for which, (start, window) in enumerate(zip(indices, updates, strict=True)):
        cache[which, None].narrow(axis, int(start), updates.shape[axis]).copy_(window)
    return cache


@record("InplaceScatterUpdate", update, dtypes=MOVED, exact=True)
def update_samples(make):
    yield make(2, 2, 6, 5), ints(4, 0), make(2, 2, 2, 5), -2
    yield make(3, 2, 7), ints(1, 4, 2).long(), make(3, 2, 3), 2
    yield make(2, 3, 2, 3, 2, 2), ints(1, 2), make(2, 1, 2, 3, 2, 2), 1
    yield make(2, 3), ints(0, 0), make(2, 0), 1


def quantized(x, scale, offset, divides=False):
    if scale is None:
        return x
    x = x / scale if divides else x * scale
    return (x if offset is None else x + offset).round().clamp(-128, 127)


def quant_update(cache, indices, updates, scale, offset, axis, *_):
    return update(cache, indices, quantized(updates, scale, offset, divides=True), axis)


def bytes_of(make, *shape):
    return make(*shape, dtype=torch.int8)


@record("InplaceQuantScatter", quant_update, dtypes=TYPES[::2], in_float64=True)
def quant_samples(make):
    for offset in (make(1, 1, 9), None):
        scale = make(9, low=0.01, high=0.1)
        yield bytes_of(make, 2, 5, 9), ints(3, 1), make(2, 2, 9), scale, offset, -2, -1, 1


@record("InplaceQuantScatterV2", quant_update, dtypes=TYPES[:1], in_float64=True)
def quant_v2_samples(make):
    yield *next(quant_samples(make)), "rint"


def update_list(caches, indices, updates, _mask, _reduce, axis):
    for i, cache in enumerate(caches):
        cache.narrow(axis, int(indices[i]), updates.shape[axis]).copy_(updates[i])
    return caches


@record("ScatterList", update_list, dtypes=MOVED[:2], exact=True)
def list_samples(make):
    caches = [make(2, 5, 4) for _ in range(3)]
    yield caches, ints(3, 0, 1), make(3, 2, 2, 4), ints(1, 1, 1).byte(), "update", -2
    yield caches, ints(3, 0, 1), make(3, 2, 5, 1), None, "update", -1


def update_nd(cache, indices, updates):
    for place in torch.ones(indices.shape[:-1]).nonzero().tolist():
        if -1 not in (where := indices[tuple(place)].tolist()):
            cache[tuple(where)] = updates[tuple(place)]
    return cache


@record("ScatterNdUpdate", update_nd, dtypes=(*MOVED[:2], torch.int64), exact=True)
def nd_samples(make):
    yield make(4, 3, 5), ints([3, 1], [-1, 2], [0, 0], [3, 1]), make(4, 5)
    yield make(4, 3), make.indices(3, 2, 3, 2), make(2, 3)
    yield make(4, 3), ints(2), make(3)


def advance(tokens, sampled, positions, lengths, slots, tables, _count, queries, size):
    tokens[queries:], positions[queries:], slots[queries:] = 0, 0, -1
    for i in range(queries):
        tokens[i], positions[i] = sampled[i, 0], lengths[i]
        slots[i] = tables[i, lengths[i] // size] * size + lengths[i] % size
    lengths[:queries] += 1
    return tokens, positions, lengths, slots


@record("AdvanceStep", advance, dtypes=(torch.int64, torch.int32), exact=True)
def advance_samples(make):
    state = [make(5, low=1, high=12) for _ in range(4)]
    yield state[0], make(3, 1, low=0, high=99), *state[1:], make(5, 3, low=0, high=50), 5, 3, 4


def speculate(_tokens, sampled, positions, _lengths, _slots, tables, drafts, accepted, *sizes):
    count, _, size = sizes
    last = torch.stack([row[row >= 0][-1:] for row in sampled])
    positions = positions.view(count, -1) + accepted[:, None] + 1
    slots = tables.gather(1, positions // size) * size + positions % size
    return tuple(
        t.flatten() for t in (torch.cat((last, drafts), 1), positions, positions + 1, slots)
    )


@record("AdvanceStepV2", speculate, dtypes=(torch.int64,), exact=True)
def speculation_samples(make):
    state = [make.indices(9, 6) for _ in range(4)]
    sampled = torch.tensor([[7, 3, -1], [5, 9, 8]])
    drafts = make.indices(99, 2, 2), make.indices(3, 2)
    yield state[0], sampled, *state[1:], make.indices(50, 2, 3), *drafts, 2, 2, 4


def rms(x, gamma, epsilon):
    return x * (x.square().mean(-1, keepdim=True) + epsilon).rsqrt() * gamma


def put_latent(cache, index, rows, mode, run):
    """`rows` is [batch, tokens, heads, size]."""
    batch, tokens = rows.shape[:2]
    blocks, size = cache.transpose(1, 2) if mode == "Norm" else cache, cache.shape[1]
    if mode == "Norm":
        index = torch.where(index < 0, -1, index + torch.arange(batch)[:, None] * cache.shape[2])
    if "BLK" in mode:
        firsts = index.view(batch, -1).repeat_interleave(size, 1)[:, :tokens]
        index = torch.where(firsts < 0, -1, firsts + torch.arange(tokens) % size)
    if "NZ" in mode:
        blocks = cache.view(len(cache), -1, size, run).transpose(1, 2)
    put(blocks, index.flatten(), rows.flatten(0, 1))


def latent(kv, gamma, cos, sin, index, k_cache, ckv_cache, *rest):
    *scales, v, epsilon, mode, _ = rest
    if v is None:
        rows = (
            interleaved(kv[..., len(gamma) :], cos, sin),
            rms(kv[..., : len(gamma)], gamma, epsilon),
        )
    else:
        rows = partly(interleaved, rms(kv, gamma, epsilon), cos, sin), v
    for i, cache in enumerate((k_cache, ckv_cache)):
        kept = quantized(rows[i], scales[i], scales[i + 2]).transpose(1, 2)
        put_latent(cache, index, kept, mode, 32 if cache.dtype == torch.int8 else 16)
    return k_cache, ckv_cache, *rows


def latent_without_v(*sample):
    return latent(*sample[:11], None, *sample[11:])


@record("KvRmsNormRopeCache", latent_without_v, dtypes=HALVES, in_float64=True)
def latent_samples(make):
    inputs = make(2, 1, 3, 96), make(64), make(2, 1, 3, 32), make(2, 1, 3, 32)
    slots, firsts = ints(5, 0, -1, 3, 7, 2), ints(6, 2, -1, 0)
    scales = [make(width, low=-20, high=20, dtype=torch.float32) for width in (32, 64, 32, 64)]
    for mode, index, shape, dtype in [
        ("Norm", ints([3, 0, -1], [1, 2, 3]), (2, 1, 4), None),
        ("PA_BLK_BNSD", firsts, (4, 2, 1), None),
        ("PA_BLK_NZ", firsts, (4, 2, 1), None),
        ("PA_NZ", slots, (4, 2, 1), torch.int8),
        ("PA", slots, (4, 2, 1), torch.int8),
    ]:
        caches = make(*shape, 32, dtype=dtype), make(*shape, 64, dtype=dtype)
        yield *inputs, index, *caches, *(scales if dtype else [None] * 4), 1e-5, mode, True


@record("KvRmsNormRopeCacheV2", latent, dtypes=TYPES[:1], in_float64=True)
def latent_v2_samples(make):
    inputs = make(2, 2, 2, 10), make(10), make(2, 1, 2, 4), make(2, 1, 2, 4), ints(5, 0, -1, 3)
    caches = make(2, 3, 2, 10), make(2, 3, 2, 6)
    yield *inputs, *caches, *[None] * 4, make(2, 2, 2, 6), 1e-5, "PA_BNSD", True


def qkv(x, q_gamma, k_gamma, cos, sin, index, k_cache, v_cache, *rest):
    *scales, shape, heads, epsilon, _ = rest
    q, k, v = x.reshape(shape).split(heads, 2)
    tables = [table.reshape(shape[0], -1, 1, shape[3]) for table in (cos, sin)]
    q, k = (rotary(rms(t, gamma, epsilon), *tables, 0) for t, gamma in [(q, q_gamma), (k, k_gamma)])
    for i, (cache, rows) in enumerate([(k_cache, k), (v_cache, v)]):
        kept = quantized(rows, scales[i], scales[i + 2], divides=True)
        put(pages(cache, "PA_NZ"), index, kept.flatten(0, 1))
    q, k, v = (t.reshape(len(x), -1) for t in (q, k, v))
    return q, k_cache, v_cache, q, k, v


@record("QkvRmsNormRopeCache", qkv, dtypes=TYPES[:2], in_float64=True)
def qkv_samples(make):
    scales = [make(2, 8, low=0.05, high=1, dtype=torch.float32) for _ in range(4)]
    for rows, dtype in (4, torch.int8), (2, None):
        inputs = make(4, 56), make(8), make(8), make(rows, 8), make(rows, 8), ints(5, 0, -1, 3)
        caches = make(2, 4, 3, 4, dtype=dtype), make(2, 4, 3, 4, dtype=dtype)
        rest = [2, 2, 7, 8], [3, 2, 2], 1e-6, "PA_NZ"
        yield *inputs, *caches, *(scales if dtype else [None] * 4), *rest


def dequant_rope(x, cos, sin, k_cache, v_cache, indices, *rest):
    *scales, by_column, by_token, _, splits = rest[:8]
    if by_column is not None:
        x = x * by_column * by_token.view(*x.shape[:-1], 1)
    q, k, v = (t.unflatten(-1, (-1, cos.shape[-1])) for t in x.split(splits, -1))
    q, k = rotary(q, cos, sin, 0), rotary(k, cos, sin, 0)
    for i, (cache, rows) in enumerate([(k_cache, k), (v_cache, v)]):
        kept = quantized(rows.flatten(-2), scales[i], scales[i + 2])
        update(cache, indices, kept.view(len(x), -1, *cache.shape[2:]), 1)
    return k_cache, v_cache, q, k, v


@record("DequantRopeQuantKvcache", dequant_rope, dtypes=TYPES[:2], in_float64=True)
def dequant_samples(make):
    scales = [make(12, dtype=torch.float32) for _ in range(4)]
    caches = bytes_of(make, 2, 4, 2, 6), bytes_of(make, 2, 4, 2, 6)
    rest = None, [18, 12, 12], "static", "BSND", True, "contiguous"
    x, tables = make(2, 2, 42, dtype=torch.int32), (make(2, 2, 1, 6), make(2, 2, 1, 6))
    yield x, *tables, *caches, ints(2, 0), *scales, make(42, low=-1, high=1), make(4), *rest
    tables = make(2, 1, 6), make(2, 1, 6)
    yield make(2, 42), *tables, *caches, ints(3, 1), *scales[:2], *[None] * 4, *rest


def projected(x, weight, by_token, by_column):
    product = x.double() @ weight.double()
    return product if by_column is None else product * by_token.view(-1, 1) * by_column


def by_row(x):
    scales = x.abs().amax(-1, keepdim=True) / 127
    return (x / scales).round().to(torch.int8), scales


def prolog_slots(x, index, ends, mode, size):
    if "BLK" not in mode:
        return torch.arange(x[..., 0].numel()) if index is None else index.flatten()
    lengths = [x.shape[1]] * len(x) if ends is None else ends.diff(prepend=ints(0))
    blocks = iter(index.flatten().tolist())
    runs = [(next(blocks), min(size, n - at)) for n in lengths for at in range(0, n, size)]
    return ints(*(max(block * size + i, -1) for block, count in runs for i in range(count)))


def prolog(x, down, up, absorb, to_keys, *rest):
    q_gamma, k_gamma, sin, cos, kv_cache, kr_cache, index = rest[:7]
    of_x, of_down, of_up, of_keys, kv_scale, kr_scale, smoothing, ends = rest[7:15]
    q_epsilon, k_epsilon, mode, *_, q_factor, k_factor = rest[16:]
    tokens, tables = x.flatten(0, -2), [t.flatten(0, -2)[:, None] for t in (cos, sin)]
    normal = rms(projected(tokens, down, of_x, of_down), q_gamma, q_epsilon) * q_factor
    normal_scales = query_scales = torch.zeros(0)
    if up.dtype == torch.int8:
        normal, normal_scales = by_row(normal if smoothing is None else normal * smoothing)
    heads = projected(normal, up, normal_scales, of_up).unflatten(1, (len(absorb), -1))
    query = torch.einsum("tnd,ndc->tnc", heads[..., : absorb.shape[1]], absorb)
    rotated = interleaved(heads[..., absorb.shape[1] :], *tables)
    if x.dtype == kv_cache.dtype == torch.int8:
        query, query_scales = by_row(query)
        rotated = rotated * kv_scale / query_scales
    keys = projected(tokens, to_keys, of_x, of_keys)[:, None]
    slots = prolog_slots(x, index, ends, mode, kv_cache.shape[1])
    for cache, scale, rows in [
        (kv_cache, kv_scale, rms(keys[..., : len(k_gamma)], k_gamma, k_epsilon) * k_factor),
        (kr_cache, kr_scale, interleaved(keys[..., len(k_gamma) :], *tables)),
    ]:
        kept, run = quantized(rows, scale, None)[None], 32 if cache.dtype == torch.int8 else 8
        put_latent(cache, slots, kept, "NZ" if "NZ" in mode else "PA", run)
    query, rotated, normal = (t.unflatten(0, x.shape[:-1]) for t in (query, rotated, normal))
    return kv_cache, kr_cache, query, rotated, query_scales, normal, normal_scales


def prolog_sample(make, tokens, weights, cache, mode, index, ends=None, blocks=(4, 2)):
    """`weights` and `cache` are the quantisation modes."""

    def matrix(shape, is_integer):
        return make(*shape, dtype=torch.int8) if is_integer else make(*shape, low=-1, high=1)

    def scale(shape, is_given):
        return make(*shape, low=0.1, high=0.5) if is_given else None

    full, count = weights == 2, torch.Size(tokens).numel()
    shapes = [
        (*tokens, 10),
        (10, 6),
        (6, 22),
        (2, 3, 32),
        (10, 40),
        (6,),
        (32,),
        *[(*tokens, 8)] * 2,
    ]
    inputs = map(matrix, shapes, [full, full, weights, False, full, *[False] * 4])
    caches = matrix((*blocks, 1, 32), cache), matrix((*blocks, 1, 8), cache == 2)
    shapes = [(count, 1), (1, 6), (1, 22), (1, 40), (1,) if full else (1, 32), (1, 8), (1, 6)]
    scales = map(scale, shapes, [full, full, weights, full, cache, cache == 2, full])
    modes = weights, cache, int(cache == 1), 0, 0, 128
    return *inputs, *caches, index, *scales, ends, None, 1e-5, 1e-3, mode, *modes, 0.5, 30.0


PROLOG = {"dtypes": TYPES[:1], "in_float64": True, "tolerance": {torch.float32: (1e-5, 1e-4)}}


@record("MlaPrologV3WeightNz", prolog, **PROLOG)
def prolog_samples(make):
    yield prolog_sample(make, (2, 2), 2, 1, "PA_NZ", ints([5, 0], [-1, 3]))
    yield prolog_sample(make, (5,), 1, 2, "PA_BLK_BSND", ints(2, 0, 3), ints(3, 3, 5))
    yield prolog_sample(make, (2, 3), 0, 0, "PA_BLK_NZ", ints([2, 0], [-1, 3]))
    yield prolog_sample(make, (2, 2), 0, 0, "BSND", None, blocks=(2, 2))


def prolog_v2(*sample):
    caches, rest = (*sample[10:12], sample[9]), (None, None, *sample[19:], 1, 1)
    return prolog(*sample[:9], *caches, *sample[12:19], *rest)[:5]


@record("MlaPrologV2WeightNz", prolog_v2, **PROLOG)
def prolog_v2_samples(make, weights=2, cache=1):
    sample = prolog_sample(make, (3,), weights, cache, "PA_BSND", ints(5, 0, 3))
    yield *sample[:9], sample[11], *sample[9:11], *sample[12:19], *sample[21:24]

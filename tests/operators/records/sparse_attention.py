"""The sparse attentions, against loops over the tokens. Autograd gives the gradients."""

import math
from functools import partial
from itertools import accumulate, pairwise

import torch

from operators.record import HALVES, map_tensors, record, widened

TYPES = (torch.float32, torch.bfloat16)
WIDE = 2**63 - 1
CLOSE = {torch.float32: (1e-4, 2e-5)}
checked = partial(record, in_float64=True, tolerance=CLOSE, dtypes=TYPES[:1])


def ints(*values):
    return torch.tensor(values, dtype=torch.int32)


def small(make, *shape):
    return make(*shape, low=-1, high=1)


def rows_of(tensor, layout, lengths, table=None):
    """Each sequence's rows, among all the tensor's tokens."""
    lengths = None if lengths is None else [int(n) for n in lengths]
    if layout == "TND":
        return [torch.arange(*ends) for ends in pairwise([0, *lengths])]
    rows = torch.arange(math.prod(tensor.shape[:2])).view(tensor.shape[:2])
    rows = rows if table is None else rows[table.long()].flatten(1)
    return [own[: lengths[i] if lengths else None] for i, own in enumerate(rows)]


def tokens(tensor):
    return tensor.flatten(0, -3)


def joined(plain, rotary):
    return plain if rotary is None else torch.cat([plain, rotary], -1)


def meetings(queries, keys, heads, mode=0, indices=None, block=1):
    """Yields a token, a key head, the keys that they meet, and those keys' rows."""
    for own, others in zip(queries, keys, strict=True):
        for position, token in enumerate(own.tolist()):
            visible = len(others) - (len(own) - 1 - position if mode == 3 else 0)
            for head in range(heads):
                met = range(visible)
                if indices is not None:
                    listed = [*tokens(indices)[token, head].tolist(), -1]
                    listed = listed[: listed.index(-1)]
                    met = [j for i in listed for j in range(i * block, (i + 1) * block)]
                met = torch.tensor([j for j in met if j < visible], dtype=torch.int64)
                if len(met):
                    yield token, head, met, others[met]


def attend(query, key, value, met, scale, sinks=None):
    """The result, and each token and head's largest score and sum of weights."""
    q, k, v = tokens(query), tokens(key), tokens(value)
    sharing = q.shape[1] // k.shape[1]
    out = q.new_zeros(*q.shape[:2], v.shape[2])
    most, sums = q.new_full(q.shape[:2], torch.finfo().min), q.new_zeros(q.shape[:2])
    for token, head, _, rows in met:
        heads = slice(head * sharing, (head + 1) * sharing)
        scores = q[token, heads] @ k[rows, head].T * scale
        scores = scores if sinks is None else torch.cat([scores, sinks[heads, None]], 1)
        out[token, heads] = scores.softmax(1)[:, : len(rows)] @ v[rows, head]
        most[token, heads] = scores.amax(1)
        sums[token, heads] = (scores - scores.amax(1, True)).exp().sum(1)
    leading = query.shape[:-1]
    return out.view(*leading, -1), most.view(leading).float(), sums.view(leading).float()


def gradients(function, dy, *inputs):
    inputs = [x.requires_grad_() for x in inputs]
    return torch.autograd.grad(function(*inputs), inputs, dy)


def results(reference, sample, dtype):
    made = reference(*map_tensors(widened, sample))
    return [x.to(dtype) if x.dtype == torch.float64 else x for x in made]


def lists(make, limit, *shape):
    """Without repeats. The first list ends early."""
    indices = make(*shape[:-1], limit, dtype=torch.float64).argsort()[..., : shape[-1]].int()
    indices[(0,) * (len(shape) - 1)][-1] = -1
    return indices


def grouped(statistic, key_heads):
    return statistic.unflatten(-1, (key_heads, -1)).transpose(-3, -2)


def flash(query, key, value, indices, table, q_lengths, k_lengths, q_rope, k_rope, sinks, *rest):
    scale, block, q_layout, k_layout, mode, *_, with_statistics = rest
    sides = rows_of(query, q_layout, q_lengths), rows_of(key, k_layout, k_lengths, table)
    met = meetings(*sides, key.shape[-2], mode, indices, block)
    out, *both = attend(joined(query, q_rope), joined(key, k_rope), value, met, scale, sinks)
    return out, *(grouped(x, key.shape[-2]) if with_statistics else torch.zeros(0) for x in both)


def sinkless_flash(*sample):
    return flash(*sample[:9], None, *sample[9:])


@checked("SparseFlashAttention", sinkless_flash, dtypes=TYPES)
def flash_samples(make):
    x = partial(small, make)
    window = WIDE, WIDE, 2
    tensors = x(5, 4, 9), x(14, 2, 9), x(14, 2, 5), lists(make, 6, 5, 2, 4), None
    rest = x(5, 4, 3), x(14, 2, 3), 0.7, 1, "TND", "TND", 3, *window, True
    yield *tensors, ints(2, 2, 4), ints(6, 6, 13), *rest
    # Several tiles of keys, some read in place, and enough queries for several shares.
    tensors = x(1, 33, 16, 4), x(1, 230, 1, 4), x(1, 230, 1, 3), lists(make, 5, 1, 33, 1, 4), None
    ropes = x(1, 33, 16, 1), x(1, 230, 1, 1)
    yield *tensors, None, None, *ropes, 2.0, 50, "BSND", "BSND", 3, *window, True
    tensors = x(2, 1, 50, 4), x(5, 4, 1, 4), x(5, 4, 1, 4), lists(make, 4, 2, 1, 1, 3)
    rest = None, None, 1.0, 2, "BSND", "PA_BSND", 0, *window, False
    yield *tensors, ints([3, 0, 1], [4, 2, 0]), None, ints(11, 7), *rest


@checked("SparseFlashAttentionV2", flash)
def sink_samples(make):
    sample = list(flash_samples(make))[2]
    yield *sample[:9], make(50), *sample[9:]


def flash_gradients(query, key, value, indices, dy, _out, _most, _sums, *rest):
    q_lengths, k_lengths, q_rope, k_rope, scale, block, layout, mode, *_ = rest

    def forward(q, k, v, q_rope=None, k_rope=None):
        known = indices, None, q_lengths, k_lengths, q_rope, k_rope, None
        return flash(q, k, v, *known, scale, block, layout, layout, mode, False)[0]

    if q_rope is None:
        return *gradients(forward, dy, query, key, value), dy.new_zeros(0), dy.new_zeros(0)
    return gradients(forward, dy, query, key, value, q_rope, k_rope)


@checked("SparseFlashAttentionGrad", flash_gradients)
def flash_gradient_samples(make):
    for sample in list(flash_samples(make))[:2]:
        made = results(sinkless_flash, sample, make.dtype)
        yield *sample[:4], small(make, *made[0].shape), *made, *sample[5:12], 3, WIDE, WIDE, True


def quantized_flash(query, key, value, indices, _k, _v, table, q_lengths, k_lengths, sinks, *rest):
    scale, _, _, *choices, _, _, _, _, tile, rope = rest
    size = query.shape[-1] - rope
    plain, rotary, scales = (x.contiguous() for x in key.tensor_split([size, size + 2 * rope], -1))
    scales = scales.view(torch.float32).double().repeat_interleave(tile, -1)
    known = indices, table, q_lengths, k_lengths, query[..., size:], rotary.view(HALVES[0]).double()
    values = value[..., :size] * scales
    return flash(query[..., :size], plain * scales, values, *known, sinks, scale, *choices, False)[
        0
    ]


def sinkless_quantized_flash(*sample):
    return quantized_flash(*sample[:9], None, *sample[9:])


@checked("KvQuantSparseFlashAttention", sinkless_quantized_flash, dtypes=HALVES[:1])
def quantized_flash_samples(make):
    values = make(3, 4, 1, 12, low=-128, high=128, dtype=torch.int8)
    scales = make(3, 4, 1, 2, low=0.001, high=0.01, dtype=torch.float32)
    key = torch.cat([values, small(make, 3, 4, 1, 2).view(torch.int8), scales.view(torch.int8)], -1)
    tensors = small(make, 3, 2, 14), key, values.flip(0), lists(make, 5, 3, 1, 4), None, None
    rest = 0.5, 2, 2, 1, "TND", "PA_BSND", 3, WIDE, WIDE, 2, 1, 6, 2
    yield *tensors, ints([2, 0], [1, 2]), ints(1, 3), ints(8, 5), *rest


@checked("KvQuantSparseFlashAttentionV2", quantized_flash, dtypes=HALVES[:1])
def quantized_sink_samples(make):
    sample = next(quantized_flash_samples(make))
    yield *sample[:9], make(2, dtype=torch.float32), *sample[9:]


def index_scores(query, key, weights, met):
    """Adds the keys' scores to each meeting."""
    q, k, w = tokens(query), tokens(key), weights.flatten(0, -2)
    sharing = q.shape[1] // k.shape[1]
    for token, head, keys, rows in met:
        heads = slice(head * sharing, (head + 1) * sharing)
        yield token, head, keys, rows, w[token, heads] @ (q[token, heads] @ k[rows, head].T).relu()


def indexer(query, key, weights, q_lengths, k_lengths, table, q_layout, k_layout, count, *rest):
    sides = rows_of(query, q_layout, q_lengths), rows_of(key, k_layout, k_lengths, table)
    shape = *query.shape[:-2], key.shape[-2], count
    indices, values = torch.full(shape, -1).int(), query.new_full(shape, -math.inf)
    met = meetings(*sides, key.shape[-2], rest[0])
    for token, head, _, _, scores in index_scores(query, key, weights, met):
        best, order = (x[:count] for x in scores.sort(descending=True, stable=True))
        tokens(values)[token, head, : len(best)] = best
        tokens(indices)[token, head, : len(best)] = order
    return indices, values if rest[-1] else query.new_zeros(0)


@checked("LightningIndexer", indexer, dtypes=TYPES)
def indexer_samples(make):
    x = partial(small, make)
    rest = None, "TND", "TND", 4, 3, WIDE, WIDE, True
    yield x(5, 6, 9), x(9, 2, 9), x(5, 6), ints(3, 4), ints(2, 9), *rest
    rest = None, None, None, "BSND", "BSND", 20, 0, WIDE, WIDE, True
    yield x(2, 2, 3, 5), x(2, 140, 1, 5), x(2, 2, 3), *rest
    rest = ints([2, 0], [1, 2]), "BSND", "PA_BSND", 6, 3, WIDE, WIDE, False
    yield x(2, 2, 3, 5), x(3, 4, 1, 5), x(2, 2, 3), ints(2, 1), ints(8, 5), *rest


def quantized_indexer(query, key, weights, q_scale, k_scale, *rest):
    operands = query * q_scale[..., None], key * k_scale[..., None], weights
    return indexer(*operands, *rest[:3], *rest[5:], False)[0]


@checked("QuantLightningIndexer", quantized_indexer, dtypes=HALVES[:1])
def quantized_indexer_samples(make):
    query, key, weights, *rest, _ = list(indexer_samples(make))[2]
    scales = (make(*x.shape[:-1], low=0.1, high=1) for x in (query, key))
    bytes_ = ((x * 127).to(torch.int8) for x in (query, key))
    yield *bytes_, weights, *scales, *rest[:3], 0, 0, *rest[3:]


def indexer_gradients(query, key, dy, indices, weights, q_lengths, k_lengths, _, layout, *rest):
    def forward(*operands):
        rest_ = q_lengths, k_lengths, None, layout, layout, indices.shape[-1], rest[0], True
        return indexer(*operands, *rest_)[1]

    return gradients(forward, dy, query, key, weights)


@checked("LightningIndexerGrad", indexer_gradients)
def indexer_gradient_samples(make):
    for sample in list(indexer_samples(make))[:2]:
        indices = results(indexer, sample, make.dtype)[0]
        dy = small(make, *indices.shape)
        yield *sample[:2], dy, indices, *sample[2:5], 0, sample[6], *sample[9:12], True


def index_statistics(query, key, weights, q_lengths, k_lengths, layout, mode, *_):
    sides = rows_of(query, layout, q_lengths), rows_of(key, layout, k_lengths)
    most, sums = torch.zeros(2, *query.shape[:-2], 1, 1)
    for token, *_, scores in index_scores(query, key, weights, meetings(*sides, 1, mode)):
        tokens(most)[token], tokens(sums)[token] = scores.max(), (scores - scores.max()).exp().sum()
    return most[..., 0].mT, sums[..., 0].mT


@checked("DenseLightningIndexerSoftmaxLse", index_statistics)
def statistics_samples(make):
    x = partial(small, make)
    yield x(4, 3, 5), x(9, 1, 5), x(4, 3), [3, 4], [4, 9], "TND", 3, WIDE, WIDE
    yield x(2, 2, 3, 5), x(2, 140, 1, 5), x(2, 2, 3), None, None, "BSND", 3, WIDE, WIDE


def index_loss(query, key, q_index, k_index, weights, indices, _most, _sums, *rest):
    q_rope, k_rope, q_lengths, k_lengths, scale, layout, mode, *_ = rest
    sides = rows_of(query, layout, q_lengths), rows_of(key, layout, k_lengths)
    q, k = tokens(joined(query, q_rope)), tokens(joined(key, k_rope))
    k = k.repeat_interleave(q.shape[1] // k.shape[1], 1)

    def loss(*operands):
        total = 0
        for token, _, _, rows, scores in index_scores(
            *operands, meetings(*sides, 1, mode, indices)
        ):
            p = (torch.einsum("nd,jnd->nj", q[token], k[rows]) * scale).softmax(1).mean(0)
            total += (p * (p.log() - scores.log_softmax(0))).sum()
        return total

    operands = q_index, k_index, weights
    return *gradients(loss, None, *operands), loss(*operands).float()[None]


def loss_samples(make, is_sparse):
    for q_index, k_index, weights, *lengths, layout, mode, _, _ in statistics_samples(make):
        query, q_rope = (small(make, *q_index.shape[:-2], 4, size) for size in (6, 2))
        key, k_rope = (small(make, *k_index.shape[:-2], 2, size) for size in (6, 2))
        indices = lists(make, 4, *q_index.shape[:-2], 1, 3) if is_sparse else None
        both = None if indices is None else torch.cat([indices, indices], -2)
        sides = rows_of(query, layout, lengths[0]), rows_of(key, layout, lengths[1])
        met = meetings(*sides, 2, mode, both)
        _, *of_teacher = attend(joined(query, q_rope), joined(key, k_rope), key, met, 0.5)
        of_teacher = [grouped(x, 2) for x in of_teacher]
        own = index_statistics(q_index, k_index, weights, *lengths, layout, mode)
        middle = (indices, *of_teacher) if is_sparse else (*of_teacher, *own)
        rest = q_rope, k_rope, *lengths, 0.5, layout, mode, WIDE, WIDE, *[True][:is_sparse]
        yield query, key, q_index, k_index, weights, *middle, *rest


checked("SparseLightningIndexerGradKLLoss", index_loss, partial(loss_samples, is_sparse=True))
checked(
    "DenseLightningIndexerGradKLLoss",
    lambda *sample: index_loss(*sample[:5], None, *sample[7:]),
    partial(loss_samples, is_sparse=False),
)


def compress(x, weight, ends, _layout, window, stride, _):
    starts = [i for a, b in pairwise([0, *ends]) for i in range(a, b - window + 1, stride)]
    return torch.stack([(x[i : i + window] * weight[..., None]).sum(0) for i in starts])


@checked("NsaCompress", compress, dtypes=TYPES)
def compress_samples(make):
    yield small(make, 22, 2, 11), small(make, 5, 2), [10, 13, 20], "TND", 5, 2, 0


def compress_gradients(dy, x, weight, ends, window, stride, *_):
    return gradients(lambda *both: compress(*both, ends, "", window, stride, 0), dy, x, weight)


@checked("NsaCompressGrad", compress_gradients, dtypes=TYPES)
def compress_gradient_samples(make):
    yield small(make, 5, 2, 11), *next(compress_samples(make))[:3], 5, 2, 0, "TND"


def compress_last(x, weight, slots, lengths, table, _layout, window, stride, _type, _page, cache):
    for slot, rows in zip(slots, rows_of(x, "", lengths, table), strict=True):
        if len(rows) >= window and (len(rows) - window) % stride == 0:
            cache[slot] = (tokens(x)[rows[-window:]] * weight[..., None]).sum(0)
    return cache


@checked("NsaCompressWithCache", compress_last, dtypes=TYPES)
def cached_samples(make):
    x, table = partial(small, make), ints([2, 0], [1, 2], [0, 1])
    yield x(3, 4, 2, 9), x(3, 2), ints(1, 0, 3), [5, 4, 7], table, "TND", 3, 2, 1, 4, x(4, 2, 9)


def eightfold(statistic):
    return statistic[..., None].expand(*statistic.shape, 8)


def selected(query, key, value, indices, _mask, q_ends, k_ends, scale, *rest):
    sides = rows_of(query, "TND", q_ends), rows_of(key, "TND", k_ends)
    met = meetings(*sides, key.shape[1], 0, indices, rest[-2])
    out, most, sums = attend(query, key, value, met, scale)
    return eightfold(most), eightfold(sums), out


@checked("NsaSelectedAttention", selected)
def selected_samples(make):
    tensors = small(make, 3, 4, 6), small(make, 19, 2, 6), small(make, 19, 2, 5)
    yield *tensors, lists(make, 3, 3, 2, 2), None, [2, 3], [9, 19], 0.6, 4, "TND", 2, 3, 2


def selected_gradients(query, key, value, _out, dy, _most, _sums, indices, *rest):
    q_ends, k_ends, _, scale, block, count, *_ = rest
    known = indices, None, q_ends, k_ends, scale, block, count
    return gradients(lambda *x: selected(*x, *known)[2], dy, query, key, value)


@checked("NsaSelectedAttentionGrad", selected_gradients)
def selected_gradient_samples(make):
    sample = next(selected_samples(make))
    most, sums, out = results(selected, sample, make.dtype)
    rest = sample[3], *sample[5:7], None, 0.6, 3, 2, 4, "TND", 2
    yield *sample[:3], out, small(make, *out.shape), most, sums, *rest


def decoding(query, key, value, table, lengths, heads, key_heads):
    """Operands of rank 4, and their sides."""
    query = query.reshape(len(query), 1, heads, -1)
    key, value = (x.reshape(*x.shape[:2], key_heads, -1) for x in (key, value))
    return (query, key, value), (rows_of(query, "", None), rows_of(key, "", lengths, table))


def selected_decoding(query, key, value, indices, _mask, table, _, lengths, _layout, *rest):
    heads, key_heads, block, _, _, scale, _ = rest
    operands, sides = decoding(query, key, value, table, lengths, heads, key_heads)
    out = attend(*operands, meetings(*sides, key_heads, 0, indices, block), scale)[0]
    return out.view(*query.shape[:-1], -1)


@checked("NsaSelectedAttentionInfer", selected_decoding)
def selected_decoding_samples(make):
    x = partial(small, make)
    known = lists(make, 3, 2, 2, 2), None, ints([2, 0], [1, 2]), None, [8, 5]
    for layout, query, heads in [
        ("TND", x(2, 4, 3), [6]),
        ("BSH", x(2, 1, 12), [6]),
        ("BSND", x(2, 1, 4, 3), [2, 3]),
    ]:
        yield query, x(3, 4, *heads), x(3, 4, *heads), *known, layout, 4, 2, 2, 2, 4, 0.6, 0


def best_blocks(query, key, met, scale, window, stride, block, count, forced):
    """`forced` gives a token's mask of blocks."""
    q, k = tokens(query).unflatten(1, (key.shape[-2], -1)), tokens(key)
    indices = torch.full((*q.shape[:2], count), -1).int()
    for token, head, keys, rows in met:
        shares = (q[token, head] @ k[rows, head].T * scale).softmax(1).sum(0)
        shares = dict(zip(keys.tolist(), shares.tolist(), strict=True))
        m, n = block // stride, window // stride
        weights = [
            math.inf
            if is_forced
            else sum(shares.get(m * (i + 1) - a - b, 0) for a in range(m) for b in range(n))
            for i, is_forced in enumerate(forced(token))
        ]
        order = torch.tensor(weights).argsort(descending=True, stable=True)[:count]
        indices[token, head, : len(order)] = order
    return indices


def compressed(query, key, value, mask, forced, q_ends, k_ends, _ends, scale, *rest):
    sides = rows_of(query, "TND", q_ends), rows_of(key, "TND", k_ends)
    places = [(i, len(keys)) for own, keys in zip(*sides, strict=True) for i in range(len(own))]
    met = []
    for token, head, keys, rows in meetings(*sides, key.shape[1]):
        seen = ~mask[places[token][0], keys]
        met.append((token, head, keys[seen], rows[seen]))
    out, *both = attend(query, key, value, met, scale)
    most, sums = (torch.cat([x[own].T.flatten() for own in sides[0]]).view(x.shape) for x in both)

    def marks(token):
        return forced[places[token][0], : math.ceil(places[token][1] * rest[-3] / rest[-2])]

    indices = best_blocks(query, key, met, scale, *rest[-4:], marks)
    return eightfold(most), eightfold(sums), out, indices


@checked("NsaCompressAttention", compressed)
def compressed_samples(make):
    tensors = small(make, 5, 4, 6), small(make, 19, 2, 6), small(make, 19, 2, 5)
    masks = torch.ones(3, 14).bool().triu(9), torch.eye(3, 7).bool()
    yield *tensors, *masks, [3, 5], [14, 19], [7, 10], 2.0, 4, "TND", 1, 4, 2, 4, 4


def compressed_decoding(query, key, value, _mask, table, _q, lengths, _ends, _forced, *rest):
    heads, key_heads, block, count, window, stride, scale, *_ = rest
    operands, sides = decoding(query, key, value, table, lengths, heads, key_heads)
    met = list(meetings(*sides, key_heads))

    def marks(token):
        blocks = math.ceil(((lengths[token] - 1) * stride + window) / block)
        return [i in {0, blocks - 2, blocks - 1} for i in range(blocks)]

    indices = best_blocks(*operands[:2], met, scale, window, stride, block, count, marks)
    return attend(*operands, met, scale)[0][:, 0], indices


@checked("NsaCompressAttentionInfer", compressed_decoding)
def compressed_decoding_samples(make):
    tensors = small(make, 2, 4, 3), small(make, 3, 8, 6), small(make, 3, 8, 4), None
    known = ints([2, 0], [1, 2]), None, [16, 5], None, None
    yield *tensors, *known, 4, 2, 4, 5, 4, 2, 2.0, "TND", 8, 0


def block_sparse(query, key, value, marks, _mask, block, q_lengths, k_lengths, _table, *rest):
    layout, _, key_heads, _, scale, *_ = rest
    if layout == "TND":
        q_lengths, k_lengths = list(accumulate(q_lengths)), list(accumulate(k_lengths))
    turned = (lambda x: x) if layout == "TND" else (lambda x: x.transpose(1, 2))
    query, key, value = turned(query), turned(key), turned(value)
    sides = rows_of(query, layout, q_lengths), rows_of(key, layout, k_lengths)
    q = tokens(query)
    k, v = (tokens(x).repeat_interleave(q.shape[1] // key_heads, 1) for x in (key, value))
    out, lse = q.new_zeros(*q.shape[:2], v.shape[2]), q.new_full(q.shape[:2], -math.inf)
    for own, others, marked in zip(*sides, marks, strict=True):
        seen = marked.repeat_interleave(block[0], 1).repeat_interleave(block[1], 2)
        scores = torch.einsum("ind,jnd->nij", q[own], k[others]) * scale
        scores = scores.masked_fill(seen[:, : len(own), : len(others)] == 0, -math.inf)
        out[own] = torch.einsum("nij,jnd->ind", scores.softmax(2), v[others])
        lse[own] = scores.logsumexp(2).T
    return tuple(turned(x.view(*query.shape[:-1], -1)) for x in (out, lse.float()))


@checked("BlockSparseAttention", block_sparse, dtypes=TYPES)
def block_samples(make):
    x = partial(small, make)
    for layout, tensors, block, lengths, grid in [
        ("TND", (x(9, 4, 5), x(12, 2, 5), x(12, 2, 5)), [2, 3], ([5, 3], [4, 8]), (2, 4, 3, 3)),
        ("BNSD", (x(1, 2, 200, 3), *x(2, 1, 2, 150, 3)), [199, 64], (None, None), (1, 2, 2, 3)),
    ]:
        marks = make(*grid, dtype=torch.bool).to(torch.int8)
        marks[..., 1] = 1
        rest = layout, layout, 2, 0, 0.8, 0, 0, 2**31 - 1, 2**31 - 1, 1
        yield *tensors, marks, None, block, *lengths, None, *rest


def block_gradients(dy, query, key, value, _out, _lse, *rest):
    return gradients(
        lambda *x: block_sparse(*x, *rest[:5], None, *rest[5:])[0], dy, query, key, value
    )


@checked("BlockSparseAttentionGrad", block_gradients)
def block_gradient_samples(make):
    for sample in block_samples(make):
        out, lse = results(block_sparse, sample, make.dtype)
        rest = *sample[3:8], *sample[9:14], *sample[16:18]
        yield small(make, *out.shape), *sample[:3], out, lse, *rest


def floyd(query, key_ij, value_ij, key_jk, value_jk, mask, scale):
    keys, values = (
        ij[:, :, :, None] + jk.transpose(2, 3)[:, :, None]
        for ij, jk in [(key_ij, key_jk), (value_ij, value_jk)]
    )
    scores = (query[..., None, :] * keys).sum(-1) * scale
    scores = scores if mask is None else scores.masked_fill(mask, -math.inf)
    most = scores.amax(-1)
    sums = (scores - most[..., None]).exp().sum(-1)
    out = (scores.softmax(-1)[..., None] * values).sum(-2)
    return eightfold(most.float()), eightfold(sums.float()), out


@checked("FusedFloydAttention", floyd, dtypes=TYPES)
def floyd_samples(make):
    for b, h, i, k, j, d in (2, 2, 3, 4, 9, 5), (1, 1, 34, 2, 3, 2):
        mask = make(b, 1, i, 1, j, dtype=torch.bool) & (torch.arange(j) > 0) if b > 1 else None
        paths = *small(make, 2, b, h, i, j, d), *small(make, 2, b, h, j, k, d)
        yield small(make, b, h, i, k, d), *paths, mask, 0.7


def floyd_gradients(*sample):
    return gradients(lambda *x: floyd(*x, sample[6], sample[-1])[2], sample[5], *sample[:5])


@checked("FusedFloydAttentionGrad", floyd_gradients)
def floyd_gradient_samples(make):
    for sample in floyd_samples(make):
        made = results(floyd, sample, make.dtype)
        yield *sample[:5], small(make, *made[2].shape), sample[5], *made, sample[6]

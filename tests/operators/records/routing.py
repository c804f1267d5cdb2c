"""The references sort with argsort, and take their gradients from autograd."""

import math

import torch

from operators.record import HALVES, record

TYPES = (torch.float32, *HALVES)
TOKENS, EXPERTS, K, WIDTH = 7, 6, 2, 37


def routed(name, reference, samples=None, dtypes=TYPES):
    return record(name, reference, samples, dtypes=dtypes)


def unused(like=None):
    return torch.zeros(0, dtype=torch.float32 if like is None else like.dtype)


def best(keys, k):
    return keys.argsort(dim=-1, descending=True, stable=True)[..., :k]


def gradients(function, grad, *inputs):
    leaves = [each.double().requires_grad_() for each in inputs]
    found = torch.autograd.grad(function(*leaves), leaves, grad.double())
    return tuple(each.to(given.dtype) for each, given in zip(found, inputs, strict=True))


def choices(make, tokens=TOKENS, experts=EXPERTS):
    return best(make(tokens, experts, dtype=torch.float32), K).int()


# Gating


def weights_of(x, chosen, renorm, is_sigmoid, factor, eps):
    weights = (x.sigmoid() if is_sigmoid else x.softmax(1)).gather(1, chosen.long())
    return factor * (weights / (weights.sum(1, True) + eps) if renorm or is_sigmoid else weights)


def gating(x, bias, ids, table, k, kept, groups, by_two, renorm, is_sigmoid, _flag, *numbers):
    scores = x.double().sigmoid() if is_sigmoid else x.double().softmax(1)
    keys = (scores if bias is None else scores + bias).unflatten(1, (groups, -1))
    for token, order in enumerate(best(keys.topk(1 + by_two).values.sum(2), groups)):
        keys = keys.clone()
        keys[token, order[kept:]] = -math.inf
    chosen = best(keys.flatten(1), k) if ids is None else table[ids]
    weights = weights_of(x.double(), chosen, renorm, is_sigmoid, *numbers)
    return weights.to(x.dtype), chosen.int(), scores.float()


@routed("MoeGatingTopK", lambda x, bias, *rest: gating(x, bias, None, None, *rest))
def _(make):
    yield make(5, 20), make(20) / 8, 3, 2, 4, 1, 0, 1, True, 2.5, 0.25
    yield make(5, 20), None, 6, 2, 5, 0, 0, 0, False, 2.0, 0.25
    yield make(9, 76, low=-9, high=2).round(), None, 4, 1, 4, 1, 0, 1, True, 1.0, 0.0
    yield make(2, 9).round(), None, 9, 1, 1, 0, 1, 0, True, 1.0, 1e-20
    yield make(0, 8), None, 2, 1, 2, 0, 0, 1, True, 1.0, 1e-20


@routed("MoeGatingTopKV2", gating, dtypes=TYPES[:1])
def _(make):
    ids = make.indices(TOKENS, 5)
    yield make(5, EXPERTS), None, ids, choices(make), K, 1, 1, 0, 0, 1, True, 1.5, 0.0


def gating_backward(scores, grad, chosen, renorm, is_sigmoid, *numbers):
    x = scores.double().logit() if is_sigmoid else scores.double().log()
    found = gradients(lambda x: weights_of(x, chosen, renorm, is_sigmoid, *numbers), grad, x)
    return found[0].to(grad.dtype)


@routed("MoeGatingTopKBackward", gating_backward)
def _(make):
    x, grad = make(TOKENS, 19, dtype=torch.float32), make(TOKENS, K)
    yield x.sigmoid(), grad, choices(make), 0, 1, 2.5, 0.125
    yield x.softmax(1), grad, choices(make), 0, 0, 2.5, 0.125
    yield x.softmax(1), grad, choices(make), 1, 0, 0.5, 1e-20
    yield x.softmax(1), grad, choices(make), 1, 0, 0.5, 0.125


def softmax_gating(x, finished, k, renorm, gives_all):
    chosen, scores = best(x, k), x.double().softmax(-1)
    y = x.double().gather(-1, chosen).softmax(-1) if renorm else scores.gather(-1, chosen)
    if finished is not None:
        chosen[finished] = x.shape[-1]
    return y.to(x.dtype), chosen.int(), scores.float() if gives_all and not renorm else unused()


def numbered_gating(x, finished, k):
    y, chosen, _ = softmax_gating(x, finished, k, 0, False)
    return y, chosen, torch.arange(y.numel()).view(k, -1).T.reshape(y.shape).int()


@routed("MoeGatingTopKSoftmax", numbered_gating)
def softmax_samples(make):
    yield make(5, 19), make(5, dtype=torch.bool), 3
    yield make(2, 3, 6).round(), None, 6


@routed("MoeGatingTopKSoftmaxV2", softmax_gating)
def _(make):
    for renorm, sample in enumerate(softmax_samples(make)):
        yield *sample, renorm, True
    yield make(2, 9), None, 2, 0, False


# By a list of experts


def order_of(experts):
    return experts.flatten().argsort(stable=True)


def places_of(experts):
    return order_of(experts).argsort().int()


def permute(x, experts, rows, _padded):
    return x[order_of(experts)[: rows or None] // experts[0].numel()], places_of(experts)


@routed("MoeTokenPermute", permute, dtypes=(*TYPES, torch.int8))
def _(make):
    x = make(TOKENS, WIDTH)
    yield x, choices(make), 0, False
    yield x, make.indices(10_000, TOKENS, 3), -4, False
    yield x, torch.tensor([2**63 - 1, 5, -(2**63), 2048, 5, -1, 0]), 5, False


def unpermute(rows, places, probs, k=1):
    k = k if probs is None else probs.shape[1]
    padded = torch.cat([rows.double(), torch.zeros(len(places), rows.shape[1])])
    terms = padded[places].unflatten(0, (-1, k))
    return (terms if probs is None else terms * probs[..., None]).sum(1).to(rows.dtype)


@routed("MoeTokenPermuteGrad", lambda grad, places, k, _: unpermute(grad, places, None, k))
def _(make):
    for rows in TOKENS * K, 9, 0:
        yield make(rows, WIDTH), places_of(choices(make)), K, False


@routed("MoeTokenUnpermute", lambda *sample: unpermute(*sample[:3]))
def unpermute_samples(make):
    places = places_of(choices(make))
    yield make(TOKENS * K, WIDTH), places, make(TOKENS, K), False, None
    yield make(5, 200), places // 2, make(TOKENS, K, dtype=torch.float32), False, [1]
    yield make(TOKENS * K, 3), places.long(), None, False, None
    yield make(9, 140) / 4, make.indices(9, 70), make(2, 35) / 4, False, None
    yield make(0, 3), places[:0], make(0, K), False, None


def unpermute_backward(rows, grad, places, probs, *_):
    if probs is None:
        return *gradients(lambda rows: unpermute(rows, places, None), grad, rows), unused(grad)
    return gradients(lambda rows, probs: unpermute(rows, places, probs), grad, rows, probs)


@routed("MoeTokenUnpermuteGrad", unpermute_backward)
def _(make):
    for rows, places, probs, *rest in unpermute_samples(make):
        grad = make(len(places if probs is None else probs), rows.shape[1]) / 4
        yield rows / 4, grad, places, probs, *rest


# By a map


def cells_of(marks, rows, is_padded):
    """Each row's token and expert."""
    if not is_padded:
        return marks.T.nonzero().T.flip(0).unbind()
    tokens = best(marks.T.int(), rows // marks.shape[1])
    return tokens.flatten(), torch.arange(len(tokens)).repeat_interleave(tokens.shape[1])


def permute_by_map(x, marks, probs, rows, is_padded):
    tokens, experts = cells_of(marks, rows, is_padded)
    indices = tokens if is_padded else order_of(tokens)
    return x[tokens], unused(x) if probs is None else probs[tokens, experts], indices.int()


@routed("MoeTokenPermuteWithRoutingMap", permute_by_map)
def map_samples(make):
    marks = torch.zeros(TOKENS, EXPERTS, dtype=torch.bool).scatter(1, choices(make).long(), True)
    x, probs = make(TOKENS, WIDTH) / 4, make(TOKENS, EXPERTS)
    yield x, marks, probs, TOKENS * K, False
    yield x, marks.to(torch.int8), probs, EXPERTS * 3 + 1, True
    yield x[:, :3], marks, None, EXPERTS, True


def permute_by_map_backward(grad, probs_grad, _indices, marks, experts, tokens, is_padded):
    cells = cells_of(marks, len(grad), is_padded)
    (of_x,) = gradients(lambda x: x[cells[0]], grad, grad.new_zeros(tokens, grad.shape[1]))
    if probs_grad is None:
        return of_x, unused(grad)
    return of_x, probs_grad.new_zeros(tokens, experts).index_put(cells, probs_grad)


@routed("MoeTokenPermuteWithRoutingMapGrad", permute_by_map_backward)
def _(make):
    for x, marks, probs, rows, is_padded in map_samples(make):
        grad, probs_grad, indices = permute_by_map(x, marks, probs, rows, is_padded)
        probs_grad = None if probs is None else make(len(probs_grad))
        yield make(*grad.shape), probs_grad, indices, marks, EXPERTS, TOKENS, is_padded


def unpermute_by_map(rows, indices, marks, probs, is_padded, shape):
    tokens, experts = cells_of(marks, len(rows), is_padded)
    order, factors = order_of(tokens), unused(rows) if probs is None else probs[tokens, experts]
    terms = rows.double() if probs is None else rows.double() * factors[:, None]
    sums = terms.new_zeros(shape).index_add(0, tokens, terms).to(rows.dtype)
    return sums, order.int(), tokens[order].int(), factors if is_padded else factors[indices]


@routed("MoeTokenUnpermuteWithRoutingMap", unpermute_by_map)
def unpermute_map_samples(make):
    for x, marks, probs, count, is_padded in map_samples(make):
        rows, _, indices = permute_by_map(x, marks, probs, count, is_padded)
        yield make(*rows.shape) / 4, indices, marks, probs, is_padded, list(x.shape)


def unpermute_by_map_backward(grad, indices, _tokens, marks, rows, probs, *rest):
    def forward(rows, probs=None):
        return unpermute_by_map(rows, indices, marks, probs, *rest)[0]

    if probs is None:
        return *gradients(forward, grad, rows), unused(grad)
    return gradients(forward, grad, rows, probs)


@routed("MoeTokenUnpermuteWithRoutingMapGrad", unpermute_by_map_backward)
def _(make):
    for sample in unpermute_map_samples(make):
        sums, order, tokens, _ = unpermute_by_map(*sample)
        yield make(*sums.shape) / 4, order, tokens, sample[2], sample[0], *sample[3:]


# For serving


def init_routing(x, numbers, experts, active):
    numbers = numbers.flatten()[order_of(experts)]
    rows = x[numbers[: active * K] % len(x)]
    return rows, numbers.argsort().int(), experts.flatten().sort().values


@routed("MoeInitRouting", init_routing)
def _(make):
    numbers = torch.arange(TOKENS * K).view(K, TOKENS).T.int()
    for active in 100, 3:
        yield make(TOKENS, WIDTH), numbers, choices(make), active


def expand(x, experts, scale, offset, active, capacity, count, is_padded, quant, first=0):
    """The rows, each route's row, each expert's routes, and the scales."""
    runs = [(experts.flatten() == first + i).nonzero()[:, 0] for i in range(count)]
    length = min(active, experts.numel()) if active > 0 else experts.numel()
    length = count * capacity if is_padded else length
    rows = torch.zeros(length, x.shape[1], dtype=x.dtype if quant < 0 else torch.int8)
    places, scales, row = torch.full([experts.numel()], -1), torch.zeros(length), 0
    for expert, run in enumerate(runs):
        row = expert * capacity if is_padded else row
        for route in run[:capacity] if is_padded else run:
            places[route], token, row = row, route // K, row + 1
            if row > length:
                continue
            values = x[token].double()
            if quant == 0:
                values = (values * scale + offset).round().clamp(-128, 127)
            elif quant == 1:
                values = values if scale is None else values * scale[expert % len(scale)]
                scales[row - 1] = values.abs().max() / 127
                values = (values / scales[row - 1]).round()
            elif scale is not None:
                scales[row - 1] = scale[token]
            rows[row - 1] = values
    has_scales = quant == 1 or (quant < 0 and scale is not None)
    rows = rows.view(count, capacity, -1) if is_padded else rows
    sizes = torch.tensor([len(run) for run in runs])
    return rows, places.int(), sizes, scales if has_scales else unused()


def quantized_routing(
    x, experts, scale, offset, active, capacity, count, padded, form, flag, quant
):
    sample = x, experts, scale, offset, active, capacity, count or EXPERTS, padded, quant
    rows, places, sizes, scales = expand(*sample)
    counts = [sizes[:0], sizes.cumsum(0), sizes][0 if padded else form]
    return rows, places, counts.int(), (sizes if padded and flag else sizes[:0]).int(), scales


def plain_routing(x, experts, *options):
    return quantized_routing(x, experts, None, None, *options, -1)[:4]


def untied(make):
    """Tokens whose largest is odd in 127ths, so that no rounding of a half decides an int8."""
    x = make(TOKENS, WIDTH, low=-30, high=30).round()
    return x.index_fill(1, torch.tensor([5]), 131)


@record("MoeInitRoutingV2", plain_routing, dtypes=TYPES[:2], infers_outputs=False)
def _(make):
    x = make(TOKENS, WIDTH)
    yield x, choices(make), 0, 0, EXPERTS - 1, 0, 2, False
    yield x, choices(make), 0, 2, EXPERTS, 1, 0, True
    yield x, choices(make), 9, 0, 0, 0, 0, False


def smoothing(make, rows):
    return (2.0 ** -make.indices(2, rows, WIDTH)).index_fill(1, torch.tensor([5]), 1)


@record("MoeInitRoutingQuantV2", quantized_routing, dtypes=TYPES, infers_outputs=False)
def _(make):
    x, static = untied(make), (torch.tensor([1.5]), torch.tensor([0.25]))
    yield x, choices(make), smoothing(make, EXPERTS), None, 11, 0, EXPERTS, 0, 1, False, 1
    yield x, choices(make), *static, 0, 3, EXPERTS, 1, 0, True, 0


def routing_v3(*sample):
    *head, count, padded, form, flag, quant, span, lists_routes = sample
    first, end = span or (0, count)
    rows, places, sizes, scales = expand(*head, end - first, padded, quant, first)
    if lists_routes:
        places = order_of(head[1].where(head[1] >= first, 2**30)).int()
    pairs = torch.tensor([(first + i, size) for i, size in enumerate(sizes) if size])
    pairs = torch.cat([pairs, pairs.new_zeros(count - len(pairs), 2)])
    return rows, places, [sizes.cumsum(0), sizes, pairs][form] if flag else sizes[:0], scales


@routed("MoeInitRoutingV3", routing_v3)
def _(make):
    x, experts, scale = untied(make), choices(make), make(TOKENS, dtype=torch.float32)
    yield x, experts, scale, None, -1, -1, EXPERTS, 0, 2, True, -1, [2, 5], 1
    yield x, experts, smoothing(make, 3), None, 0, -1, EXPERTS, 0, 0, True, 1, [1, 4], 0
    yield x, experts, smoothing(make, 1), None, 0, 2, EXPERTS, 1, 1, True, 1, None, 0
    yield x, experts, None, None, 5, -1, EXPERTS, 0, 1, False, 1, None, 0


def finalize(x, places, x1, x2, bias, scales, experts, mode, k=1):
    k = k if scales is None else scales.shape[1]
    places = places.view(-1, k) if mode >= 2 else places.view(k, -1).T
    terms = x.double().flatten(0, -2)[places] * (places >= 0)[..., None]
    terms = terms if bias is None else terms + bias[experts]
    sums = (terms if scales is None else terms * scales[..., None]).sum(1)
    return sum((each for each in (x1, x2) if each is not None), sums).to(x.dtype)


@routed("MoeFinalizeRoutingV2", finalize)
def finalize_samples(make):
    places, scales = places_of(choices(make)), make(TOKENS, K)
    added = make(TOKENS, WIDTH), make(TOKENS, WIDTH), make(EXPERTS, WIDTH)
    yield make(TOKENS * K, WIDTH), places, *added, scales, choices(make), 0
    yield make(EXPERTS, 3, WIDTH), places - 1, None, None, None, scales.float(), None, 3


def finalize_v1(x, x1, x2, bias, scales, places, experts):
    return finalize(x, places, x1, x2, bias, scales, experts, 0)


@routed("MoeFinalizeRouting", finalize_v1, dtypes=TYPES[:1])
def _(make):
    x, places, *terms, experts, _ = next(finalize_samples(make))
    yield x, *terms, places, experts


@routed("MoeFinalizeRoutingV4", lambda *all: finalize(*all[:7], all[11], all[15]), dtypes=TYPES[:1])
def _(make):
    *terms, _, experts, _ = next(finalize_samples(make))
    for mode in 1, 2:
        yield *terms, None, experts, *[None] * 4, mode, None, None, None, K


def expert_ends(experts, count):
    return torch.searchsorted(experts, torch.arange(count), right=True).to(experts.dtype)


@routed("MoeComputeExpertTokens", expert_ends, dtypes=[torch.int32])
def _(make):
    for length, count in (30, 9), (0, 3), (9, 5000):
        yield make(length, low=0, high=count + 1).sort().values, count


def reroute(x, counts, scales, gives_sizes, gives_places):
    runs = torch.arange(len(x)).split(counts.flatten().tolist())
    order = torch.cat([run for i in range(counts.shape[1]) for run in runs[i :: counts.shape[1]]])
    sizes = counts.sum(0) if gives_sizes else counts.sum(0).cumsum(0)
    indices = order.argsort() if gives_places else order
    scales = unused() if scales is None else scales[order]
    return x[order], scales, indices.int(), sizes.to(counts.dtype)


@routed("MoeReRouting", reroute, dtypes=[torch.bfloat16, torch.int8])
def _(make):
    counts = torch.tensor([[2, 0, 3], [1, 4, 1]])
    yield make(11, WIDTH), counts, make(11, dtype=torch.float32), 1, 0
    yield make(11, WIDTH), counts.int(), None, 0, 1


def update_expert(ids, table, scales, thresholds, mask, rank, ranks, by_token):
    copies = table[ids, 0]
    copy = torch.arange(len(ids))[:, None] % copies if by_token else rank // -(-ranks // copies)
    active = torch.ones_like(ids, dtype=torch.bool)
    if scales is not None:
        active = mask[:, None] & (scales >= thresholds * scales.float().sum(1, True))
    return table[ids, 1 + copy].to(ids.dtype), active


@routed("MoeUpdateExpert", update_expert)
def _(make):
    table = torch.cat([1 + make.indices(3, EXPERTS, 1), make.indices(50, EXPERTS, 3)], 1).int()
    pruning = make(TOKENS, K, low=0), torch.tensor([[0.3, 0.5]]), torch.arange(TOKENS) < 5
    yield choices(make), table, *pruning, 5, 8, 0
    yield choices(make).long(), table, None, None, None, -1, -1, 1

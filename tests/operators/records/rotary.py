"""Rotary position embedding against its formula and autograd, in float64."""

import torch

from operators.record import HALVES, record

TYPES = (torch.float32, *HALVES)


def turned(x, mode):
    if mode == 1:
        return torch.stack((-x[..., 1::2], x[..., ::2]), -1).flatten(-2)
    a, b = x.tensor_split(2, -1)
    return torch.cat((-b, a), -1)


def rotary(x, cos, sin, mode):
    return x * cos + turned(x, mode) * sin


@record("RotaryPositionEmbedding", rotary, dtypes=TYPES, in_float64=True)
def samples(make):
    """The two members of a pair get different angles, so that a mix-up shows."""
    for mode in (0, 1):
        for shape, table in [
            ((2, 5, 3, 64), (1, 5, 1, 64)),
            ((2, 3, 4, 70), (4, 70)),
            ((3, 2), (3, 2)),
            ((6,), (6,)),
            ((0, 4), (1, 4)),
            ((3, 0), (0,)),
        ]:
            yield make(*shape), make(*table, low=-1, high=1), make(*table, low=-1, high=1), mode
    yield make(2, 3, 8), make(3, 8, dtype=torch.float32), make(2, 1, 8), 0


def gradients(dy, cos, sin, x, mode):
    inputs = [t.requires_grad_() for t in (torch.zeros_like(dy) if x is None else x, cos, sin)]
    return torch.autograd.grad(rotary(*inputs, mode), inputs, dy)


@record("RotaryPositionEmbeddingGrad", gradients, dtypes=TYPES, in_float64=True)
def gradient_samples(make):
    for x, cos, sin, mode in samples(make):
        yield make(*x.shape, low=-1, high=1), cos.to(x.dtype), sin, x, mode
    yield make(3, 20), make(20), make(20), None, 1


def by_matrix(x, cos, sin, mode, rotate):
    if rotate is None:
        return rotary(x.double(), cos.double(), sin.double(), mode).to(x.dtype)
    return x * cos + x @ rotate * sin


@record("RotaryPositionEmbeddingV2", by_matrix, dtypes=TYPES)
def matrix_samples(make):
    yield make(2, 3, 6), make(3, 6), make(3, 6), 0, make(6, 6, low=-1, high=1)
    yield make(2, 3, 6), make(3, 6), make(3, 6), 1, None


def interleaved(x, cos, sin):
    return rotary(torch.cat((x[..., ::2], x[..., 1::2]), -1), cos, sin, 0)


@record("InterleaveRope", interleaved, dtypes=TYPES, in_float64=True)
def interleave_samples(make):
    for width in (64, 46, 6):
        yield make(2, 2, 3, width), make(2, 1, 3, width), make(2, 1, 1, width)


def partly(rotate, x, cos, *rest):
    width = cos.shape[-1]
    return torch.cat((rotate(x[..., :width], cos, *rest), x[..., width:]), -1)


def applied(query, key, cos, sin, _layout, mode="half"):
    return tuple(partly(rotary, x, cos, sin, int(mode != "half")) for x in (query, key))


@record("ApplyRotaryPosEmb", applied, dtypes=TYPES, in_float64=True)
def apply_samples(make):
    yield make(2, 3, 4, 20), make(2, 3, 2, 20), make(2, 3, 1, 20), make(2, 3, 1, 20), 1
    yield make(3, 2, 10), make(3, 1, 10), make(3, 1, 6), make(3, 1, 6), 4


@record("ApplyRotaryPosEmbV2", applied, dtypes=TYPES[1:2], in_float64=True)
def apply_v2_samples(make):
    for sample, mode in zip(apply_samples(make), ("half", "interleave"), strict=True):
        yield *sample, mode


def from_cache(positions, query, key, cache, sections, size, by_halves, interleaves=0):
    pairs = cache.shape[1] // 2
    owners = [0] * pairs
    if positions.dim() == 2 and interleaves:
        owners = [i % 3 if i // 3 < sections[i % 3] else 0 for i in range(pairs)]
    elif positions.dim() == 2:
        owners = [row for row, count in enumerate(sections) for _ in range(count)]
    rows = torch.atleast_2d(positions)[owners].T
    tables = [cache[rows, torch.arange(pairs) + first][:, None] for first in (0, pairs)]
    tables = [t.repeat(1, 1, 2) if by_halves else t.repeat_interleave(2, -1) for t in tables]
    heads = [x.unflatten(1, (x.shape[1] // size, size)) for x in (query, key)]
    return tuple(partly(rotary, x, *tables, int(not by_halves)).flatten(1) for x in heads)


@record("RopeWithSinCosCache", from_cache, dtypes=TYPES, in_float64=True)
def cache_samples(make):
    yield make.indices(9, 3, 4), make(4, 48), make(4, 24), make(9, 20), [4, 3, 3], 24, True
    yield make.indices(9, 5), make(5, 16), make(5, 8), make(9, 8), None, 8, False
    yield make.indices(9, 0), make(0, 16), make(0, 8), make(9, 8), None, 8, False


@record("RopeWithSinCosCacheV2", from_cache, dtypes=TYPES[2:], in_float64=True)
def cache_v2_samples(make):
    for sections, mode in [([6, 2, 2], 1), ([3, 4, 3], 1), ([1, 2, 3, 4], 0)]:
        positions = make.indices(9, len(sections), 4, dtype=torch.int32)
        yield positions, make(4, 40), make(4, 20), make(9, 20), sections, 20, bool(mode), mode

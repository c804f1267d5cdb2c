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

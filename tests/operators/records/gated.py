"""Gated units against PyTorch's activations and autograd, in float64."""

import torch
from torch.nn import functional

from operators.record import FLOATS, record


def swiglu(x, dim):
    gate, other = x.tensor_split(2, dim)
    return functional.silu(gate) * other


@record("SwiGlu", swiglu, dtypes=FLOATS, in_float64=True)
def samples(make):
    for shape, dim in [((5, 134), -1), ((2, 6, 7), 1), ((2,), 0), ((0, 4), 1), ((3, 0), 1)]:
        yield make(*shape), dim


def swiglu_gradient(dy, x, dim):
    return torch.autograd.grad(swiglu(x.requires_grad_(), dim), x, dy)


@record("SwiGluGrad", swiglu_gradient, dtypes=FLOATS, in_float64=True)
def gradient_samples(make):
    for x, dim in samples(make):
        yield make(*swiglu(x, dim).shape), x, dim


def geglu(x, dim, approximate, activate_left):
    gate, other = x.tensor_split(2, dim)[:: 1 if activate_left else -1]
    gelu = functional.gelu(gate, approximate=("tanh", "none")[approximate])
    return gelu * other, gelu


@record("GeGluV3", geglu, dtypes=FLOATS, in_float64=True)
def geglu_samples(make):
    for x, dim in samples(make):
        yield x, dim, 0, True
        yield x, dim, 1, False


def geglu_gradient(dy, x, gelu, *options):
    """With the rounded GELU that was saved, and the exact one's slope."""
    dim, _, activate_left = options
    exact = geglu(x.requires_grad_(), *options)[1]
    other = x.tensor_split(2, dim)[int(activate_left)]
    return torch.autograd.grad(exact * other.detach() + gelu * other, x, dy)


@record("GeGluV3Backward", geglu_gradient, dtypes=FLOATS, in_float64=True)
def _(make):
    for x, *options in geglu_samples(make):
        gelu = geglu(x, *options)[1]
        yield make(*gelu.shape), x, gelu, *options


def gelu_mul(x, approximate):
    return geglu(x, -1, int(approximate == "none"), True)[0]


@record("GeluMul", gelu_mul, dtypes=FLOATS, in_float64=True)
def _(make):
    yield make(5, 134), "none"
    yield make(2, 3, 4), "tanh"
    yield make(0, 4), "none"


def clipped_swiglu(x, sizes, dim, alpha, limit, bias, interleaved):
    rows = x.flatten(dim).flatten(0, dim - 1)
    gate, other = (rows[:, ::2], rows[:, 1::2]) if interleaved else rows.tensor_split(2, 1)
    gate = gate.clamp(max=limit)
    y = gate * (alpha * gate).sigmoid() * (other.clamp(-limit, limit) + bias)
    if sizes is not None:
        y[sizes.sum() :] = 0
    return y.reshape(x.tensor_split(2, dim)[0].shape)


@record("ClippedSwiglu", clipped_swiglu, dtypes=FLOATS, in_float64=True)
def _(make):
    yield make(5, 134), torch.tensor([1, 0, 2]), 1, 1.702, 3.0, 1.0, True
    yield make(2, 6, 3), None, 1, 0.7, 1.0, 1.25, False
    yield make(2, 2, 6, 3), torch.tensor([9]), 2, 0.7, 1.0, 1.25, True
    yield make(0, 4), None, 1, 1.0, 7.0, 1.0, True

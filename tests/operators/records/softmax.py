import math

import torch

from operators.record import FLOATS, record

# Short, long and very long rows; narrow and wide columns; and nothing.
CASES = [
    ((5, 67), -1),
    ((37, 3), 1),
    ((2, 128), 1),
    ((2, 4133), 1),
    ((150, 35), 0),
    ((2, 5, 3), 1),
    ((3, 1, 2), 1),
    ((), 0),
    ((0, 3), 1),
    ((3, 0), 1),
]


def masked(make):
    """Rows with some and with only -inf, with +inf, with NaN, and far from zero."""
    x = make(7, 21)
    x[0, 5:] = x[1] = -math.inf
    x[2, 3], x[3, 20], x[4, :9] = math.inf, math.nan, torch.finfo(x.dtype).min
    x[5] += 1000
    x[6] -= 1000
    return x


def samples(make):
    for shape, dim in CASES:
        yield make(*shape), dim
    yield masked(make), 1
    yield masked(make).T, 0


def backward_samples(forward):
    return lambda make: (
        (make(*x.shape, low=-1, high=1), forward(x, dim), dim) for x, dim in samples(make)
    )


def backward(function):
    return lambda grad, y, dim: function(grad, y, dim, y.dtype)


OPTIONS = {"dtypes": FLOATS, "in_float64": True}
record("Softmax", torch.softmax, samples, **OPTIONS)
record("LogSoftmax", torch.log_softmax, samples, **OPTIONS)
record(
    "SoftmaxBackward",
    backward(torch.ops.aten._softmax_backward_data),
    backward_samples(torch.softmax),
    **OPTIONS,
)
record(
    "LogSoftmaxBackward",
    backward(torch.ops.aten._log_softmax_backward_data),
    backward_samples(torch.log_softmax),
    **OPTIONS,
)


def log_sum_exp(x, dims, keep):
    return torch.logsumexp(x, dims or list(range(x.dim())), keep)


@record("LogSumExp", log_sum_exp, **OPTIONS)
def log_sum_exp_samples(make):
    for index, (x, dim) in enumerate(samples(make)):
        yield x, [dim], index % 2 == 1
    for dims in ([0, 2], [1, 2], [3, 0], []):
        yield make(3, 4, 5, 2), dims, False
    yield make(3, 9, dtype=torch.int32), [1], False


def scaled_masked(x, mask, scale, causal):
    mask = torch.ones(x.shape[-2:]).triu(1).bool() if causal else mask
    return (x * scale).masked_fill(mask, -1e4).softmax(-1)


@record("ScaledMaskedSoftmax", scaled_masked, dtypes=FLOATS[:3], in_float64=True)
def masked_samples(make):
    mask = make(2, 1, 5, 19, dtype=torch.bool)
    mask[0, 0, 1] = True
    return ((make(2, 3, 5, 19), mask, -0.7, causal) for causal in (False, True))


def scaled_masked_gradient(dy, y, mask, scale, causal):
    mask = torch.ones(y.shape[-2:]).triu(1).bool() if causal else mask
    return torch._softmax_backward_data(dy, y, -1, y.dtype).masked_fill(mask, 0) * scale


@record("ScaledMaskedSoftmaxBackward", scaled_masked_gradient, dtypes=FLOATS[:3], in_float64=True)
def _(make):
    return ((make(*x.shape), scaled_masked(x, *rest), *rest) for x, *rest in masked_samples(make))


@record(
    "MaskedSoftmaxWithRelPosBias",
    lambda x, mask, bias, *_: (x + bias + (0 if mask is None else mask)).softmax(-1),
    dtypes=FLOATS[:3],
    in_float64=True,
)
def _(make):
    yield make(2, 2, 3, 4, 9), make(1, 2, 1, 4, 9), make(1, 1, 3, 4, 9), 1.0, 0
    yield make(2, 3, 4, 9), None, make(3, 4, 9), 1.0, 0

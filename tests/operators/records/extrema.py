import math

import torch

from operators.record import (
    FLOATS,
    INTS,
    REALS,
    binary_samples,
    record,
    scalar_samples,
    unary_samples,
)

# No error is allowed, but PyTorch's choice between the two zeros depends on an element's position.
EQUAL = dict.fromkeys(FLOATS, (0, 0))

record("Relu", torch.relu, unary_samples, dtypes=FLOATS + INTS, exact=True)
record("LeakyRelu", torch.nn.functional.leaky_relu, scalar_samples, dtypes=FLOATS)

for name, function in [("Maximum", torch.maximum), ("Minimum", torch.minimum)]:
    record(
        name,
        lambda x, y, function=function: function(x, torch.as_tensor(y)),
        binary_samples,
        dtypes=REALS,
        tolerance=EQUAL,
    )

for name, function in [("ClampMin", torch.clamp_min), ("ClampMax", torch.clamp_max)]:
    record(name, function, scalar_samples, dtypes=REALS, tolerance=EQUAL)
    record(name + "Tensor", function, binary_samples, dtypes=REALS, tolerance=EQUAL)


@record("Clamp", torch.clamp, dtypes=REALS, tolerance=EQUAL)
def _(make):
    for bounds in [(1, 2), (-1, 2), (-0.1, 2), (3, 1), (None, 1), (0.3, None), (0, math.nan)]:
        yield make(3, 67), *bounds
    yield make.extremes(), 0, 2
    yield make(), 0, 1


@record("ClampTensor", torch.clamp, dtypes=FLOATS + INTS, tolerance=EQUAL)
def _(make):
    yield make(5, 67), make(5, 67), make(5, 67)
    yield make(3, 1), make(9, dtype=torch.int32), make(dtype=torch.float64)
    yield make(4, 9), None, make(9)
    yield make(4, 9), make(4, 1), None
    yield make(0, 9), make(9), make()
    yield make.extremes()[:, None, None], make.extremes()[:, None], make.extremes()


def running_samples(make):
    yield make(3, 150), -1
    yield make(2, 70, 67), 1
    yield make(), 0
    yield make(0, 3), 0
    extremes = make.extremes()
    yield extremes[make.indices(len(extremes), 20, 9)], 1


record("Cummax", lambda *s: tuple(torch.cummax(*s)), running_samples, dtypes=REALS, exact=True)
record("Cummin", lambda *s: tuple(torch.cummin(*s)), running_samples, dtypes=REALS, exact=True)

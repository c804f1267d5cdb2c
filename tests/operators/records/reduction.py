import math

import torch

from operators.record import ALL, COMPLEXES, FLOATS, REALS, record

# Short and long rows, narrow and wide columns, several passes, and nothing to fold.
AXES = [
    ((5, 67), [1]),
    ((37, 3), [-1]),
    ((150, 83), [0]),
    ((3, 5, 6, 7), [0, 2, 3]),
    ((4, 3, 2, 2), [0, 3]),
    ((17000,), []),
    ((2, 1, 3), [1]),
    ((), []),
    ((), [0]),
    ((0, 3), [1]),
]
EMPTY_AXES = [((0, 3), [0]), ((2, 0, 4), [0, 1]), ((0,), [])]


def axes_samples(make, cases=(*AXES, *EMPTY_AXES), **limits):
    for index, (shape, dims) in enumerate(cases):
        yield make(*shape, **limits), dims, index % 3 == 1


def axis_samples(make, **options):
    for x, dims, keep in axes_samples(make, **options):
        yield x, dims[0] if dims else 0, keep


def widened(x):
    return x.cdouble() if x.is_complex() else x.double() if x.is_floating_point() else x


def accurately(function):
    """The reference of an operator whose last argument is a dtype, computed in 64 bits."""
    return lambda x, *rest: function(widened(x.to(rest[-1])), *rest[:-1]).to(rest[-1])


def total_dtype(dtype):
    return dtype if dtype.is_floating_point or dtype.is_complex else torch.int64


@record("ReduceSum", accurately(torch.sum), dtypes=ALL)
def sum_samples(make):
    for sample in axes_samples(make, low=0):
        yield *sample, total_dtype(make.dtype)
    if not make.dtype.is_complex:
        for dtype in (torch.float32, torch.bfloat16, torch.int8, torch.bool):
            yield make(9, 70, low=0), [1], False, dtype


@record(
    "ReduceNansum",
    lambda x, *rest: accurately(torch.sum)(torch.where(x.isnan(), 0, x), *rest),
    dtypes=REALS,
)
def _(make):
    for x, *rest in sum_samples(make):
        yield x.masked_fill(x > 3, math.nan) if x.is_floating_point() else x, *rest


@record("Mean", accurately(torch.mean), dtypes=(*FLOATS, *COMPLEXES))
def _(make):
    for sample in axes_samples(make):
        yield *sample, make.dtype
    yield make(4, 9, dtype=torch.int32), [0], False, make.dtype


def factors(make, x):
    """Powers of two that stay in range, so that products are exact in any order."""
    choice = make.indices(x.numel() + 4, *x.shape)
    return torch.where(choice < 3, 2, torch.where(choice % 2 == 0, 1, -1)).to(x.dtype)


@record("Prod", accurately(torch.prod), dtypes=ALL)
def _(make):
    for x, _, _ in axes_samples(make):
        yield factors(make, x), total_dtype(make.dtype)
    yield make(7), total_dtype(make.dtype)


@record("ProdDim", accurately(torch.prod), dtypes=ALL)
def _(make):
    for x, dim, keep in axis_samples(make):
        yield factors(make, x), dim, keep, total_dtype(make.dtype)
    yield make(4, 70), 0, False, total_dtype(make.dtype)

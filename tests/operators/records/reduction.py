import math
import warnings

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


def extreme_samples(make):
    """With ties everywhere, and then with NaN and the type's limits."""
    for x, *rest in axes_samples(make, cases=AXES):
        yield (x.round() + 0.5 if x.is_floating_point() else x), *rest
    limits = make.extremes()
    limits = limits[limits != 0] if len(limits) > 2 else limits
    for dim in (0, 1):
        yield limits[make.indices(len(limits), 19, 21)], [dim], False
    yield limits[:, None].repeat(1, 70), [1], False
    late = make(3, 17000, low=1, high=3)
    late[0, 16500:], late[1, 16999] = 4, 0
    yield late, [1], False


def along_one(make):
    return [(x, dims[0] if dims else 0, keep) for x, dims, keep in extreme_samples(make)]


def whole(make):
    return [(x,) for x, _, _ in extreme_samples(make) if x.numel()]


def pair(function):
    return lambda *arguments: tuple(function(*arguments))


def aminmax(x, dims=(), keep=False):
    return x.amin(dims, keep), x.amax(dims, keep)


for name, reference, samples in [
    ("Max", torch.max, whole),
    ("Min", torch.min, whole),
    ("Amax", torch.amax, extreme_samples),
    ("Amin", torch.amin, extreme_samples),
    ("Aminmax", aminmax, extreme_samples),
    ("AminmaxAll", aminmax, whole),
    ("AminmaxDim", aminmax, along_one),
    ("MaxDim", pair(torch.max), along_one),
    ("MinDim", pair(torch.min), along_one),
    ("ArgMax", lambda *arguments: torch.max(*arguments).indices, along_one),
    ("ArgMin", lambda *arguments: torch.min(*arguments).indices, along_one),
]:
    record(name, reference, samples, dtypes=REALS, exact=True)


def rarely(make, rare, usual):
    """About half of the results meet a rare value."""
    for x, dims, keep in axes_samples(make):
        count = math.prod(x.shape[dim] for dim in dims) if dims and x.dim() else x.numel()
        is_rare = make.indices(2 * count, *x.shape) == 0
        yield torch.where(is_rare, rare, usual).to(x.dtype), dims, keep
    yield make.extremes()[:, None], [1], False


record(
    "All",
    lambda x, dims, keep: torch.all(x, dims or None, keep).bool(),
    lambda make: rarely(make, 0, 2),
    dtypes=ALL,
)
record(
    "Any",
    lambda x, dims, keep: torch.any(x, dims or None, keep).bool(),
    lambda make: rarely(make, 2, 0),
    dtypes=ALL,
)

INEXACT = (*FLOATS, *COMPLEXES)
ORDERS = (2, 1, 0, 3, 0.5, math.inf, -math.inf, -2)


def norm(x, p, dims=(), keep=False, dtype=None):
    result = torch.linalg.vector_norm(widened(x), p, dims or None, keep)
    return result.to((dtype or x.dtype).to_real())


@record("Norm", norm, dtypes=INEXACT)
def norm_samples(make):
    for x, dims, keep in axes_samples(make):
        yield x, 2, dims, keep
    for p in ORDERS:
        yield make(5, 67), p, [1], False
        yield make(150, 19), p, [0], True
        yield make.extremes()[:, None], p if p in (0, 1) else 1, [1], False
    yield make(17000), 3, [], False


@record("LinalgVectorNorm", norm, dtypes=INEXACT)
def _(make):
    for index, sample in enumerate(norm_samples(make)):
        widens = index % 2 and make.dtype.itemsize == 2
        yield *sample, torch.float32 if widens else make.dtype


@record("ForeachNorm", lambda tensors, p: [norm(x, p) for x in tensors], dtypes=INEXACT)
def _(make):
    for p in (2, 1):
        yield [make(*shape) for shape in [(5, 67), (), (17000,), (0, 2), (3, 4, 5)]], p
    for p in (3, math.inf):
        yield [make(9), make(130, 140)], p


def spread_samples(make):
    for index, (x, dims, keep) in enumerate(axes_samples(make)):
        yield x, dims, index % 2, keep
    yield make(3, 70, low=1000, high=1001), [1], 1, False
    yield make(3, 2), [1], 3, False


def spread(function, with_mean):
    def reference(x, dims, correction, keep):
        with warnings.catch_warnings(action="ignore"):  # of too few degrees of freedom
            result = function(widened(x), dims or None, correction=correction, keepdim=keep)
        result = result.to(x.dtype.to_real())
        return (result, widened(x).mean(dims, keep).to(x.dtype)) if with_mean else result

    return reference


record("VarCorrection", spread(torch.var, False), spread_samples, dtypes=INEXACT)
record("VarMean", spread(torch.var, True), spread_samples, dtypes=INEXACT)
record("Std", spread(torch.std, False), spread_samples, dtypes=INEXACT)
record("StdMeanCorrection", spread(torch.std, True), spread_samples, dtypes=INEXACT)


@record("Cumsum", accurately(torch.cumsum), dtypes=ALL)
def _(make):
    for x, dim, _ in axis_samples(make, low=0):
        yield x, dim, total_dtype(make.dtype)
    yield make(2, 3, 600), 1, total_dtype(make.dtype)
    if not make.dtype.is_complex:
        for dtype in (torch.float16, torch.int8):
            yield make(4, 200, low=0), 1, dtype


@record("Cumprod", accurately(torch.cumprod), dtypes=ALL)
def _(make):
    for x, dim, _ in axis_samples(make):
        yield factors(make, x), dim, total_dtype(make.dtype)
    yield make(4, 70), 0, total_dtype(make.dtype)


def renorm(x, p, dim, limit):
    if p > 0:
        return torch.renorm(x, p, dim, limit)
    counts = (x != 0).sum(1 - dim, keepdim=True).double()  # PyTorch takes no order 0
    return (x * (limit / (counts + 1e-7)).where(counts > limit, 1)).to(x.dtype)


@record("Renorm", renorm, dtypes=(*FLOATS, torch.complex64), in_float64=True)
def _(make):
    for p, dim, limit in ((2, 0, 9.0), (1, -1, 20), (0.5, 1, 250.0), (torch.inf, 1, 3.75)):
        yield make(3, 4, 4), p, dim, limit
    yield make(5, 67) * 0, 2, 0, 0
    yield make(5, 5).tril(), 0, 0, 2.5
    yield make(0, 3), 2, 1, 1

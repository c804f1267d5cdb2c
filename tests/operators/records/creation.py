import warnings

import torch
from torch.nn import functional

from operators.record import FLOATS, record

# These operators only move elements.
SIZES = (torch.float32, torch.bfloat16, torch.int64, torch.bool)


def record_factory(name, function, samples, dtypes, **options):
    """The type is that of `out`, and no argument shows it, so each has a record of its own."""
    for dtype in dtypes:
        record(
            name,
            lambda *arguments, dtype=dtype: function(*arguments, dtype=dtype),
            samples,
            dtypes=[dtype],
            infers_outputs=dtype == torch.float32 and name not in ("Arange", "Range"),
            **options,
        )


def inclusive_range(*bounds, dtype):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "torch.range is deprecated")
        return torch.range(*bounds, dtype=dtype)


def arange_samples(make):
    yield from [(0, 100, 1), (7, -20, -4), (3, 3, 1)]
    if make.dtype == torch.int64:
        yield 2**62 + 1, 2**62 + 12, 5
    elif make.dtype.is_floating_point:
        yield from [(0, 1, 0.1), (2.5, -1.0, -0.25)]


record_factory("Arange", torch.arange, arange_samples, (*FLOATS, torch.int64, torch.int8))
record_factory("Range", inclusive_range, arange_samples, (*FLOATS, torch.int64, torch.int8))
record_factory(
    "Linspace",
    torch.linspace,
    lambda _: [(0, 1, 70), (-3.7, 100, 9), (5, -5, 2), (2, 9, 1), (2, 9, 0)],
    (*FLOATS, torch.int32),
)
record_factory("Eye", torch.eye, lambda _: [(3, 3), (2, 70), (5, 1), (0, 2)], SIZES, exact=True)


@record("InplaceFillDiagonal", torch.Tensor.fill_diagonal_, dtypes=SIZES[:2], exact=True)
def _(make):
    for shape in [(3, 5), (7, 3), (8, 3), (10, 3), (4, 1), (3, 3, 3), (0, 2)]:
        yield make(*shape), 9, True
    yield make(7, 3), 0.5, False


def triangle_samples(make):
    for diagonal in (0, 1, -2, 6, -4, 2**40, -(2**40)):
        yield make(2, 5, 7), diagonal
    for diagonal in (1, -2, 255, 259, -(2**40)):  # rows that are copied in part and cleared
        yield make(2, 4, 257), diagonal
    for shape in [(70, 130), (1, 1), (9, 1), (2, 0, 3)]:
        yield make(*shape), 0


record("Triu", torch.triu, triangle_samples, dtypes=SIZES, exact=True)
record("Tril", torch.tril, triangle_samples, dtypes=SIZES[:1], exact=True)


def one_hot(labels, classes, on, off, axis):
    is_hot = functional.one_hot(labels.long(), classes).bool()
    return torch.where(is_hot, on[0], off[0]).movedim(-1, axis)


@record("OneHot", one_hot, dtypes=(torch.int64, torch.float32), exact=True)
def _(make):
    for shape, axis in [((3, 4), -1), ((3, 4), 0), ((3, 4), 1), ((), -1), ((0,), -1)]:
        yield make.indices(70, *shape), 70, make(1, low=1), make(1, high=0), axis


@record("ConstantPadNd", torch.constant_pad_nd, dtypes=SIZES, exact=True)
def _(make):
    for pad in [(0, 1), (2, 3, 1, 0), (-1, 2, 3, -2, 1, 1), (-2, -3), (-5, 2), ()]:
        yield make(2, 4, 5), pad, -100
    yield make(0, 3), (0, 0, 1, 1), 0.5
    yield make(2, 40, 200), (1, 2, 25, 23), 7  # planes of several bands


EDGE_WIDTHS = {
    1: [(2, 3), (0, 0), (69, 69), (-68, 9), (4, -68), (-3, -4)],
    2: [(1, 2, 3, 0), (-1, 5, 2, -2)],
    3: [(1, 2, 3, 1, 2, 2), (0, -1, -2, 3, 1, 0)],
}


def edge_pad_record(name, mode, axes):
    def samples(make):
        shape = (3, 4, 70)[-axes:]
        for turn, widths in enumerate(EDGE_WIDTHS[axes]):
            yield make(*(2, 3)[turn % 2 :], *shape), widths
        yield make(0, 2, *shape), EDGE_WIDTHS[axes][0]
        if mode == "replicate":
            yield make(2, *[1] * axes), (5, 9) * axes

    def reference(x, widths):
        return functional.pad(x, widths, mode)

    def gradient(grad, x, widths):
        return torch.autograd.grad(reference(x.requires_grad_(), widths), x, grad)

    def gradient_samples(make):
        for x, widths in samples(make):
            yield make(*reference(x, widths).shape, low=-1, high=1), x, widths

    record(f"{name}Pad{axes}d", reference, samples, dtypes=SIZES[:3], exact=True)
    summed = (torch.float32, torch.bfloat16, torch.complex128)
    record(f"{name}Pad{axes}dBackward", gradient, gradient_samples, dtypes=summed, in_float64=True)


for count in EDGE_WIDTHS:
    edge_pad_record("Reflection", "reflect", count)
    edge_pad_record("Replication", "replicate", count)


@record("Flip", torch.flip, dtypes=SIZES, exact=True)
def _(make):
    for dims in [(0,), (-1,), (2, 0, 1), ()]:
        yield make(3, 4, 70), dims
    yield make(), (0,)
    yield make(0, 2), (0, 1)


@record("Roll", torch.roll, dtypes=SIZES[:2], exact=True)
def _(make):
    for shifts, dims in [((1,), (0,)), ((-3, 9), (-1, 1)), ((2, 70), (2, 2)), ((-75,), ())]:
        yield make(3, 4, 70), shifts, dims
    yield make(), (1,), ()
    yield make(0, 2), (1,), (0,)


@record("Repeat", torch.Tensor.repeat, dtypes=SIZES[:2], exact=True)
def _(make):
    for repeats in [(2, 3, 5), (1, 1, 1), (3, 1, 2, 7), (2, 0, 1)]:
        yield make(3, 1, 5), repeats
    yield make(), (4,)
    yield make(*[2] * 8), (2, 1, 1, 2, 1, 1, 2, 3)

import torch

from operators.record import (
    ALL,
    COMPLEXES,
    FLOATS,
    INTS,
    binary_samples,
    record,
    scalar_samples,
    unary_samples,
)

WIDE = (torch.float32, torch.float64)
TIGHT = {torch.float32: (1e-6, 1e-44), torch.float64: (1e-14, 1e-320)}


def pairs(make):
    """Of one type."""
    return (pair for pair in binary_samples(make) if pair[0].dtype == pair[1].dtype)


record("LogAddExp", torch.logaddexp, pairs, dtypes=FLOATS, in_float64=True)
record("LogAddExp2", torch.logaddexp2, pairs, dtypes=FLOATS, in_float64=True)
record("XLogYTensor", torch.xlogy, pairs, dtypes=(*WIDE, torch.bfloat16, torch.int32))
record("XLogYScalarOther", torch.xlogy, scalar_samples, dtypes=(*WIDE, torch.int32))
record(
    "XLogYScalarSelf",
    torch.xlogy,
    lambda make: [(2.5, make(5, 67)), (0, make.extremes())],
    dtypes=(*WIDE, torch.int32),
)
record("Sinc", torch.sinc, unary_samples, dtypes=(*WIDE, torch.float16, torch.int16))
record("AngleV2", torch.angle, unary_samples, dtypes=ALL)
record("Complex", torch.complex, pairs, dtypes=WIDE, exact=True)
record("Polar", torch.polar, pairs, dtypes=WIDE)


@record("Erfinv", torch.erfinv, dtypes=FLOATS, in_float64=True, tolerance=TIGHT)
def _(make):
    yield from unary_samples(make, low=-1, high=1)
    small = torch.logspace(-1, -24, 200, base=2, dtype=torch.float64)
    yield (torch.cat([small, 1 - small]).to(make.dtype),)


def logit_samples(make):
    for eps in (-1.0, 0.125):
        for (x,) in unary_samples(make, low=-0.25, high=1.25):
            yield x, eps


def optional(eps):
    return None if eps < 0 else eps


record(
    "Logit",
    lambda x, eps: torch.logit(x, optional(eps)),
    logit_samples,
    dtypes=FLOATS,
    in_float64=True,
)


@record(
    "LogitGrad",
    lambda x, grad, eps: torch.ops.aten.logit_backward(grad, x, optional(eps)),
    dtypes=FLOATS,
    in_float64=True,
)
def _(make):
    for eps in (-1.0, 0.125):
        yield make(5, 67, low=-0.25, high=1.25), make(5, 67), eps


def log_space_record(dtype):
    record(
        "LogSpace",
        lambda *arguments: torch.logspace(*arguments, dtype=dtype),
        lambda _: [(0, 3, 4, 10.0), (-2.5, 4.5, 67, 2.0), (1.5, 9, 1, 3.0), (0, 1, 0, 2.0)],
        dtypes=[dtype],
        infers_outputs=dtype == torch.float32,
    )


for each in (*WIDE, torch.int64):
    log_space_record(each)


@record(
    "LinalgCross",
    lambda a, b, dim: torch.linalg.cross(a, b, dim=dim),
    dtypes=(*FLOATS, *COMPLEXES),
    in_float64=True,
)
def _(make):
    yield make(67, 3), make(67, 3), -1
    yield make(2, 3, 1), make(1, 3, 5), 1
    yield make(3), make(3), 0
    yield make(0, 3), make(1, 3), 1


@record("Trace", torch.trace, dtypes=(*FLOATS, *INTS, *COMPLEXES), in_float64=True)
def _(make):
    for shape in [(9, 9), (3, 7), (7, 1), (0, 3)]:
        yield (make(*shape),)

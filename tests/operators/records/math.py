import torch
from torch.nn import functional

from operators.record import COMPLEXES, FLOATS, HALVES, INTS, binary_samples, record, unary_samples

# The conversions are the engine's, so two integer types stand for the rest.
REAL = (*FLOATS, torch.int32, torch.bool)
REAL_ONLY = ["Expm1", "Log1p", "Erf", "Erfc"]
ALSO_COMPLEX = [
    "Exp", "Exp2", "Log", "Log2", "Log10", "Sigmoid", "Sin", "Cos", "Tan", "Asin", "Acos", "Atan",
    "Sinh", "Cosh", "Tanh", "Asinh", "Acosh", "Atanh",
]  # fmt: skip

UNARY = {name: getattr(torch, name.lower()) for name in REAL_ONLY + ALSO_COMPLEX}
UNARY |= {"Gelu": functional.gelu, "Silu": functional.silu}

for name in REAL_ONLY:
    record(name, UNARY[name], unary_samples, dtypes=REAL, in_float64=True)
for name in ALSO_COMPLEX:
    record(name, UNARY[name], unary_samples, dtypes=(*REAL, torch.complex64), in_float64=True)
for name in ("Gelu", "Silu"):
    record(name, UNARY[name], unary_samples, dtypes=FLOATS, in_float64=True)

record("Atan2", torch.atan2, binary_samples, dtypes=REAL)


def power(base, exponent):
    """With a scalar as float32, as in PyTorch's vector loop: its half kernels round it further,
    and its loop for the last few elements not at all. Its own complex64 powers lose digits."""
    dtype = torch.result_type(base, exponent)
    wide = torch.complex128 if dtype.is_complex else torch.float32 if dtype in HALVES else dtype
    operands = [x.to(dtype).to(wide) if torch.is_tensor(x) else x for x in (base, exponent)]
    if wide == torch.float32:
        operands = [x if torch.is_tensor(x) else torch.tensor(float(x)).item() for x in operands]
    return torch.pow(*operands).to(dtype)


@record("PowTensorTensor", power, dtypes=(*FLOATS, *INTS, *COMPLEXES))
def _(make):
    if make.dtype.is_complex:
        yield make(5, 67), make(5, 67)
    else:
        yield from binary_samples(make)
        yield make(5, 67, low=0), make(5, 67)
        yield make(5, 67), make(5, 67, dtype=torch.int8)


@record("PowTensorScalar", power, dtypes=(*FLOATS, torch.int64, torch.uint8, torch.complex64))
def _(make):
    is_inexact = make.dtype.is_floating_point or make.dtype.is_complex
    for exponent in (2, 3, 0, 1, 7, 2.0, 0.5, -0.5, 1.7, *((-1, -2, -3) if is_inexact else ())):
        values = make(67)
        yield (values if values.is_complex() else torch.cat([values, make.extremes()])), exponent


@record("PowScalarTensor", power, dtypes=(*FLOATS, torch.int64, torch.complex64))
def _(make):
    for base in (2, 1, -3, 0.3, 10000.0):
        yield base, make(5, 67)
    yield 2, make.extremes()

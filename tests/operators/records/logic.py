import math

import torch

from operators.record import ALL, FLOATS, INTS, REALS, binary_samples, record, unary_samples

BITS = (*INTS, torch.bool)

# For operators whose kernel or conversions another record takes through every type.
FEW = (torch.float32, torch.int64, torch.bool)


def coarse(make, *shape):
    """Few different values, so that many pairs are equal and many elements zero."""
    return make(*shape, low=-2, high=3, dtype=torch.int8).to(make.dtype)


def pair_samples(make):
    yield coarse(make, 5, 67), coarse(make, 5, 67)
    yield coarse(make, 3, 70), make(3, 1, dtype=torch.int32)
    yield make.extremes()[:, None], make.extremes()


def number_samples(make):
    """Some numbers lie outside the small integer types, or between two of a half type."""
    values = torch.cat([make.extremes(), torch.tensor([0.1, 44, 100]).to(make.dtype)])
    for number in (1, 0.1, 300, -1):
        yield values, number


for name, dtypes in {"Eq": ALL, "Ne": ALL, "Lt": REALS, "Le": REALS, "Gt": FEW, "Ge": FEW}.items():
    function = getattr(torch, name.lower())
    record(name + "Tensor", function, pair_samples, dtypes=dtypes)
    record(name + "Scalar", function, number_samples, dtypes=REALS if name in ("Eq", "Lt") else FEW)


@record("Equal", lambda x, y: torch.tensor([torch.equal(x, y)]), dtypes=(*FEW, torch.complex64))
def _(make):
    same = make(5, 67)
    changed = same.clone()
    changed[-1, -1] = same[-1, -1] == 0
    yield from [(same, same), (same, changed), (same, same[None]), (same[:0], same[:0])]
    yield make.extremes(), make.extremes()
    yield make(), make()


@record("IsClose", torch.isclose, dtypes=(*FLOATS, torch.int64, torch.bool, torch.complex64))
def _(make):
    yield make(5, 67), make(67), 0.25, 0.5, False
    for options in [(1e-5, 1e-8, False), (0.5, 0.0, True), (0.0, 0.0, True)]:
        yield make.extremes()[:, None], make.extremes(), *options


def is_in(elements, tests, assume_unique, invert):
    return torch.isin(elements, tests, assume_unique=assume_unique, invert=invert)


@record("IsInTensorScalar", is_in, dtypes=FEW[:2])
def _(make):
    for invert in (False, True):
        yield coarse(make, 3, 9), 1, False, invert


@record("IsInScalarTensor", is_in, dtypes=FEW[:2])
def _(make):
    for invert in (False, True):
        for number, rows in [(1, 9), (7, 9), (1, 0)]:
            yield number, coarse(make, rows, 9), False, invert


def special_samples(make):
    yield (make.extremes().repeat(3, 7),)
    if make.dtype.is_complex:
        yield (torch.tensor([complex(1, math.inf), complex(math.nan, 0)], dtype=make.dtype),)


for name in ("IsFinite", "IsInf", "IsPosInf", "IsNegInf", "Signbit"):
    dtypes = ALL if name in ("IsFinite", "IsInf") else REALS
    record(name, getattr(torch, name.lower()), special_samples, dtypes=dtypes)


def nan_to_num(x, nan, *limits):
    defaults = x.dtype == torch.float64 and math.isinf(limits[0])
    return x.nan_to_num(nan) if defaults else x.nan_to_num(nan, *limits)


@record("NanToNum", nan_to_num, dtypes=(*FLOATS, torch.int32), exact=True)
def _(make):
    yield make.extremes().repeat(3, 7), 0.5, 100.0, -7.0
    yield make.extremes(), 0.0, math.inf, -math.inf


record("LogicalNot", torch.logical_not, unary_samples, dtypes=(*FEW, torch.complex64))
record("BitwiseNot", torch.bitwise_not, special_samples, dtypes=BITS)


def bit_samples(make):
    yield make(5, 67, low=-128, high=128), make(5, 67, low=-128, high=128)
    yield make.extremes()[:, None], make(9, dtype=torch.int16)


def bit_number_samples(make):
    for number in (6, True):
        yield make(3, 9, high=100), number


for name in ("And", "Or", "Xor"):
    record(f"Logical{name}", getattr(torch, f"logical_{name.lower()}"), pair_samples, dtypes=FEW)
    function = getattr(torch, f"bitwise_{name.lower()}")
    record(f"Bitwise{name}Tensor", function, bit_samples, dtypes=BITS)
    record(f"Bitwise{name}Scalar", function, bit_number_samples, dtypes=FEW[1:])


def shift_samples(make):
    yield make.extremes()[:, None], torch.arange(-2, 70).to(make.dtype)


record("LeftShift", torch.bitwise_left_shift, shift_samples, dtypes=INTS)
record("RightShift", torch.bitwise_right_shift, shift_samples, dtypes=INTS)
record("LeftShifts", torch.bitwise_left_shift, lambda make: [(make(3, 9), 5)], dtypes=INTS)

# One type of each size.
SIZES = (torch.float32, torch.bfloat16, torch.int64, torch.bool, torch.complex128)


def mask(make, *shape):
    return make(*shape, dtype=torch.bool)


@record("SWhere", torch.where, dtypes=SIZES, exact=True)
def _(make):
    for left, right in binary_samples(make):
        yield mask(make, *left.shape), left, right
    yield mask(make, 2, 1, 9, 70), make(2, 3, 9, 70), make()
    yield mask(make, 5000), make(), make()
    yield mask(make), make(5000), make()


def masked_fill_samples(make, values):
    for value in values:
        yield make(2, 3, 9, 70), mask(make, 2, 1, 1, 70), value
    for shape, mask_shape in [((5000,), (5000,)), ((), ()), ((0, 3), (3,)), ((4, 5), (4, 1))]:
        yield make(*shape), mask(make, *mask_shape), values[0]


@record("InplaceMaskedFillScalar", torch.masked_fill, dtypes=SIZES, exact=True)
def _(make):
    return masked_fill_samples(make, [2.7, -math.inf if make.dtype.is_floating_point else 0])


@record("InplaceMaskedFillTensor", torch.masked_fill, dtypes=SIZES[:3], exact=True)
def _(make):
    return masked_fill_samples(make, [make(), make(dtype=torch.float64)])

import torch

from operators.record import FLOATS, HALVES, record

NUMBERS = (*FLOATS, torch.int64, torch.int32, torch.int8)


def tensor_samples(make):
    """Without the integer divisions that PyTorch refuses or traps on."""
    divisors, extremes = make(5, 67, low=-9, high=9), make.extremes()
    if not make.dtype.is_floating_point:
        divisors[divisors == 0] = 3
        extremes = extremes[(extremes != 0) & (extremes != -1)]
    yield make(5, 67, low=-20, high=20), divisors
    # PyTorch's vector fmod is wrong where the quotient overflows, so those pairs are left out.
    pairs = torch.cartesian_prod(make.extremes(), extremes)
    if make.dtype.is_floating_point:
        quotients = pairs[:, 0] / pairs[:, 1]
        pairs = pairs[~(quotients.isinf() & pairs[:, 0].isfinite() & (pairs[:, 1] != 0))]
    yield pairs[:, 0], pairs[:, 1]


def number_samples(make):
    for number in (3, -0.7):
        yield make(3, 67, low=-20, high=20), number


def floor_divide(x, y):
    """Half types are computed in float32, where PyTorch rounds after each step."""
    if x.dtype in HALVES and isinstance(y, torch.Tensor):
        return torch.floor_divide(x.float(), y.float()).to(x.dtype)
    return torch.floor_divide(x, y)


def div_mod(x, y, mode):
    return floor_divide(x, y) if mode == 2 else torch.div(x, y, rounding_mode=[None, "trunc"][mode])


def in_each_mode(samples):
    return lambda make: [(*sample, mode) for sample in samples(make) for mode in range(3)]


record("DivMod", div_mod, in_each_mode(tensor_samples), dtypes=NUMBERS)
record("DivMods", div_mod, in_each_mode(number_samples), dtypes=NUMBERS[::2])

for tensor_form, number_form, function in [
    ("FloorDivide", "FloorDivides", floor_divide),
    ("RemainderTensorTensor", "RemainderTensorScalar", torch.remainder),
    ("FmodTensor", "FmodScalar", torch.fmod),
]:
    record(tensor_form, function, tensor_samples, dtypes=NUMBERS, exact=True)
    record(number_form, function, number_samples, dtypes=NUMBERS[::2], exact=True)


@record("RemainderScalarTensor", torch.remainder, dtypes=NUMBERS[::2], exact=True)
def _(make):
    for number in (17, -5.3):
        yield number, make(3, 9, low=1, high=9)


@record("Gcd", torch.gcd, dtypes=(torch.int64, torch.int32, torch.int16, torch.uint8), exact=True)
def _(make):
    yield make(5, 67, low=-120, high=120), make(67, low=-120, high=120)
    yield make(9), make(3, 1)

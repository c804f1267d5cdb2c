"""A test record: an operator's reference and sample arguments. test_records.py does the rest."""

import math
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field

import torch

HALVES = (torch.float16, torch.bfloat16)
FLOATS = (torch.float32, *HALVES, torch.float64)
INTS = (torch.int64, torch.int32, torch.int16, torch.int8, torch.uint8)
COMPLEXES = (torch.complex64, torch.complex128)
REALS = (*FLOATS, *INTS, torch.bool)
ALL = (*REALS, *COMPLEXES)


@dataclass
class Record:
    name: str  # without "aclnn"

    # Takes a sample, and gives the value of each argument that is written (a tuple for several).
    reference: Callable

    # Takes a Maker, and yields tuples: the operator's arguments, less its pure outputs.
    samples: Callable
    dtypes: tuple

    exact: bool = False  # to the bit, NaN payloads aside
    in_float64: bool = False  # the reference gets float64 tensors, and its results are rounded
    tolerance: dict = field(default_factory=dict)  # dtype: (rtol, atol), in place of PyTorch's own
    infers_outputs: bool = True  # False where the output's shape or type is itself an argument


RECORDS: list[Record] = []

# Operators with tests of their own in place of a record.
TESTED_ELSEWHERE: set[str] = set()


def record(name, reference, samples=None, *, dtypes, **options):
    """Adds a record. Without `samples`, it decorates the function that yields them."""

    def add(function):
        RECORDS.append(Record(name, reference, function, tuple(dtypes), **options))
        return function

    return add if samples is None else add(samples)


def map_tensors(function, value):
    if isinstance(value, (list, tuple)):
        return type(value)(map_tensors(function, item) for item in value)
    return function(value) if isinstance(value, torch.Tensor) else value


WIDEST = {False: torch.float64, True: torch.complex128}


def widened(tensor):
    inexact = tensor.is_floating_point() or tensor.is_complex()
    return tensor.to(WIDEST[tensor.is_complex()]) if inexact else tensor


def expected_results(record, sample, dtype):
    if record.in_float64:
        sample = map_tensors(widened, sample)
    results = record.reference(*map_tensors(torch.clone, sample))
    results = list(results) if isinstance(results, tuple) else [results]
    if record.in_float64:
        results = map_tensors(
            lambda t: t.to(dtype) if t.dtype == WIDEST[dtype.is_complex] else t, results
        )
    return map_tensors(torch.Tensor.detach, results)


class Maker:
    """Makes seeded tensors, of the type under test unless told otherwise."""

    def __init__(self, dtype, seed):
        self.dtype = dtype
        self.generator = torch.Generator().manual_seed(zlib.crc32(seed.encode()))

    def __call__(self, *shape, low=-4, high=4, dtype=None):
        """Uniform in [low, high)."""
        dtype = dtype or self.dtype
        values = torch.rand(shape, dtype=torch.float64, generator=self.generator)
        if dtype == torch.bool:
            return values < 0.5
        if not dtype.is_signed:
            low = max(low, 0)
        values = values * (high - low) + low
        if dtype.is_complex:
            values = values + 1j * self(*shape, low=low, high=high, dtype=torch.float64)
        return (values if dtype.is_floating_point or dtype.is_complex else values.floor()).to(dtype)

    def indices(self, limit, *shape, dtype=torch.int64):
        return self(*shape, low=0, high=limit, dtype=dtype)

    def extremes(self):
        """The values at which arithmetic goes wrong."""
        if self.dtype.is_floating_point:
            info = torch.finfo(self.dtype)
            positive = [0.0, 0.5, 1.0, 2.5, info.tiny, info.tiny / 4, info.max, math.inf]
            values = [*positive, *(-value for value in positive), math.nan]
        elif self.dtype == torch.bool or self.dtype.is_complex:
            values = [0, 1]
        else:
            info = torch.iinfo(self.dtype)
            values = [0, 1, 2, info.max, info.min, *([-1] if info.min < 0 else [])]
        return torch.tensor(values, dtype=self.dtype)


def unary_samples(make, **limits):
    for shape in [(), (0, 3), (5, 67), (2, 1, 3, 4)]:
        yield (make(*shape, **limits),)
    yield (make.extremes(),)


def binary_samples(make):
    """Equal shapes, each kind of broadcast, other types, and every pair of extreme values."""
    for left, right in [
        ((5, 67), (5, 67)),
        ((), ()),
        ((0, 3), (1, 3)),
        ((40, 3), (3,)),
        ((3, 130), (3, 1)),
        ((2, 1, 5), (4, 1)),
        ((7,), ()),
    ]:
        yield make(*left), make(*right)
    if make.dtype != torch.bool:
        yield make(3, 9), make(9, dtype=torch.int32)
        yield make(3, 9), make(3, 9, dtype=torch.bfloat16)
    yield make.extremes()[:, None], make.extremes()


def scalar_samples(make):
    for scalar in (3, -0.1):
        yield make(5, 67), scalar
        yield make(), scalar
    yield make.extremes(), 1

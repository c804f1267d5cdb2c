"""Casts from and to float8, against PyTorch's."""

import pytest
import torch

from operators.compare import assert_matches
from operators.device import run
from operators.record import ALL, Maker

EIGHTS = (torch.float8_e5m2, torch.float8_e4m3fn)
pytestmark = [
    pytest.mark.filterwarnings("ignore:Casting complex values"),
    pytest.mark.parametrize("eight", EIGHTS, ids=str),
]


def check_cast(x, dtype, layout="contiguous"):
    expected = x.to(dtype)
    [actual] = run("Cast", x, dtype, expected, layout=layout)
    if dtype in EIGHTS:
        actual, expected = actual.float(), expected.float()
    assert_matches(actual, expected, exact=True)


def test_rounds_at_every_tie_and_beside_it(eight):
    tops = torch.arange(-(2**13), 2**13, dtype=torch.int32) << 18
    check_cast((tops[:, None] + torch.tensor([0, 1, 2**18 - 1]).int()).view(torch.float32), eight)


def test_every_value_becomes_every_type(eight):
    values = torch.arange(256).byte().view(eight)
    small = values[(values.float() >= 0) & (values.float() < 128)]
    for dtype in (*ALL, *EIGHTS):
        is_integer = not (dtype.is_floating_point or dtype.is_complex or dtype == torch.bool)
        check_cast(small if is_integer else values, dtype)


def test_every_type_becomes_it(eight):
    for dtype in ALL:
        make = Maker(dtype, "float8")
        check_cast(torch.cat([make(600, low=-100, high=100), make.extremes()]), eight, "reversed")

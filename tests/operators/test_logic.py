"""What the records of logic, creation and division cannot ask of PyTorch."""

import math

import numpy as np
import pytest
import torch

from operators.compare import assert_matches
from operators.device import Pending, run
from pyacl import AclError

MATRIX = torch.zeros(2, 3)
INTEGERS = torch.zeros(3, dtype=torch.int8)
MASK = torch.ones(3, dtype=torch.bool)


@pytest.mark.parametrize("dtype", [torch.int8, torch.int32, torch.int64])
def test_integer_division_never_traps(dtype):
    lowest = torch.iinfo(dtype).min
    x, y = torch.tensor([[7, lowest, lowest], [0, 0, -1]], dtype=dtype)
    assert run("FloorDivide", x, y, x)[0].tolist() == [0, 0, lowest]
    assert run("DivMod", x, y, 1, x)[0].tolist() == [0, 0, lowest]
    assert run("RemainderTensorTensor", x, y, x)[0].tolist() == [0, 0, 0]
    assert run("FmodTensor", x, y, x)[0].tolist() == [0, 0, 0]


def test_fmod_is_exact_where_the_quotient_overflows():
    x, y = torch.tensor([[3e38], [7e-30]])
    assert run("FmodTensor", x, y, x)[0].item() == math.fmod(x.item(), y.item())


def test_fmod_is_exact_beside_multiples_of_the_divisor():
    generator = torch.Generator().manual_seed(0)
    y = torch.randn(20_000, generator=generator)
    multiples = y * (2 ** (30 * torch.rand(len(y), generator=generator))).floor()
    for x in (multiples, multiples.nextafter(-multiples), -multiples.nextafter(2 * multiples)):
        expected = torch.from_numpy(np.fmod(x.numpy(), y.numpy()))
        assert_matches(run("FmodTensor", x, y, x)[0], expected, exact=True)


def test_comparison_in_place_keeps_the_type():
    assert run("InplaceGtScalar", torch.arange(3.0), 1)[0].tolist() == [0.0, 0.0, 1.0]


def test_one_hot_faults_on_a_label_out_of_range():
    one = torch.ones(1)
    with pytest.raises(AclError, match="self holds 3 at position 1"):
        run("OneHot", torch.tensor([0, 3]), 3, one, one, -1, MATRIX)


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("Arange", (0, 5, 0, Pending()), "step is 0"),
        ("Arange", (0, 5, -1, Pending()), "step is -1"),
        ("Arange", (0, math.inf, 1, Pending()), "end is inf"),
        ("Arange", (-(2**63), 2**63 - 1, 1, Pending()), "use a larger one"),
        ("Arange", (0, 4, 1, INTEGERS), r"out has the shape \[3\]"),
        ("Linspace", (0, 1, -1, Pending()), "steps is -1"),
        ("Eye", (-1, 2, Pending()), "n is -1"),
        ("Eye", (2**40, 2**40, Pending()), "out"),
        ("Triu", (INTEGERS, 0, Pending()), "give it 2 to 8 dimensions"),
        ("InplaceFillDiagonal", (torch.zeros(2, 2, 3), 1, False), "axes of one length"),
        ("ConstantPadNd", (MATRIX, (1,), 0, Pending()), "two widths"),
        ("ConstantPadNd", (MATRIX, (-2, -2), 0, Pending()), "crops more than all of axis 1"),
        ("ConstantPadNd", (MATRIX, (2**63 - 1, 1), 0, Pending()), "overflows axis 1"),
        ("Roll", (MATRIX, (1, 2), (0,), Pending()), "a shift for each axis"),
        ("Repeat", (MATRIX, (2,), Pending()), "a count for every axis"),
        ("Repeat", (MATRIX, (2, -1), Pending()), "repeats"),
        ("InplaceMaskedFillScalar", (MATRIX[:, :1], MASK, 1), "mask has the shape"),
        ("InplaceMaskedFillScalar", (INTEGERS, MASK, -math.inf), "int8 cannot hold"),
        ("InplaceMaskedFillTensor", (MATRIX, MASK, MATRIX), "give it one element"),
        ("IsClose", (MATRIX, MATRIX, -1.0, 0.0, False, Pending()), "rtol is -1"),
        ("BitwiseAndScalar", (INTEGERS, 0.5, Pending()), "float32"),
        ("FloorDivides", (INTEGERS, 0, Pending()), "other is 0"),
        ("DivMod", (MATRIX, MATRIX, 3, Pending()), "mode is 3"),
    ],
)
def test_refusals(name, arguments, message):
    with pytest.raises(AclError, match=message):
        run(name, *arguments, launch=False)

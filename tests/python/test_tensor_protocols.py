"""Comparisons, conversions and Python's other protocols on Tensor, against NumPy and PyTorch."""

import ctypes
import operator
import pickle
import sys
from fractions import Fraction

import numpy as np
import pytest
import torch

from pyacl import Tensor
from support import toolkit

COMPARISONS = [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]
ARRAYS = [
    np.array([False, True, True]),
    np.array([44, -1, 0], np.int8),
    np.array([44, 255, 0], np.uint8),
    np.array([300, 2**32 - 1, 0], np.uint32),
    np.array([2**24 + 1, -1, 2**62 + 1], np.int64),
    np.array([2**24, 2**64 - 1, 2**62], np.uint64),
    np.array([0.1, 2048, np.inf], np.float16),
    np.array([2**24, 0.1, np.nan], np.float32),
    np.array(0.1),
    np.array(300),
]
NUMBERS = [True, -1, 300, 2049, 2**62, 2.0**24, 0.1, np.nan, np.float64(0.1), np.int16(300)]


def assert_same(tensor, expected):
    np.testing.assert_array_equal(tensor.numpy(), np.asarray(expected), strict=True)


@pytest.mark.filterwarnings("ignore:overflow encountered in cast")
@pytest.mark.parametrize("array", ARRAYS, ids=lambda array: f"{array.dtype}{array.shape}")
def test_comparisons_are_numpys(array):
    tensor = Tensor(array)
    for compare in COMPARISONS:
        assert_same(compare(tensor, 44), compare(array, 44))
    for other in [*NUMBERS, *ARRAYS, [44, 0, 1]]:
        assert_same(other < tensor, other < array)
        assert_same(other == tensor, other == array)
        assert_same(tensor >= Tensor(other), array >= np.asarray(other))
        assert (other in tensor) == (other in array)


def test_comparisons_with_other_things():
    tensor = Tensor([3.0])
    assert tensor == 3 + 0j
    assert Tensor([3], "bfloat16") == 3
    assert Tensor([3]) < 10**30
    assert tensor != "3"
    assert None not in tensor
    assert {tensor: 1, Tensor([3.0]): 2}[tensor] == 1
    assert max(Tensor([1, 3, 2])).item() == 3
    with pytest.raises(TypeError):
        operator.eq(tensor, Fraction(3))
    with pytest.raises(ValueError, match="one element"):
        bool(Tensor([3, 3]) == 3)


@pytest.mark.parametrize(
    ("data", "dtype"),
    [
        (np.array([300]), "int8"),
        (np.array([-1]), "uint64"),
        (np.array([2**63], np.uint64), "int64"),
        ([2.0**63], "int64"),
        ([np.nan], "int32"),
        (1e5, "float16"),
        ([1000.0], "float8_e4m3fn"),
        ([np.inf], "float8_e4m3fn"),
        ([10**40], "float32"),
        (np.array([1 + 2j]), "float32"),
        ([2**63 + 1, -1], None),
        ([None], "float32"),
        (np.ma.array([1.0], mask=[True]), None),
    ],
)
def test_a_value_that_would_be_lost_is_refused(data, dtype):
    with pytest.raises((ValueError, TypeError), match="data has"):
        Tensor(data, dtype)
    if dtype:
        with pytest.raises((ValueError, TypeError), match="data has"):
            Tensor.zeros(1, dtype)[:] = data


@pytest.mark.parametrize(
    ("data", "dtype"),
    [
        ([-128.9, 127.9], "int8"),
        ([2**64 - 1, 1], "uint64"),
        ([2**62 + 1, 0.5], "int64"),
        ([0.1, -np.inf, np.nan, 65519], "float16"),
        (-np.inf, "float32"),
        ([10**30], "float32"),
        ([2, 0], "bool"),
        ([1e300, 1], None),
        ([], "int8"),
    ],
)
def test_other_values_are_converted_as_in_numpy(data, dtype):
    assert_same(Tensor(data, dtype), np.array(data, dtype))


def test_a_number_is_not_narrowed_beside_a_tensor_of_rank_0():
    assert_same(300 / Tensor(3, "int8"), np.float32(100))
    assert_same(2**17 / Tensor(4, "float16"), np.float16(2**15))


def test_negation_keeps_an_infinite_part_apart():
    array = np.array([complex(np.inf, 1)], np.complex64)
    assert (-Tensor(array)).item() == (-array).item()


@pytest.mark.parametrize("index", [torch.tensor([1]), torch.tensor(True)])
def test_an_array_is_not_taken_for_an_integer_index(index):
    with pytest.raises(TypeError, match="an index is made of"):
        Tensor([1, 2])[index]


def test_a_copy_stays_on_its_device():
    script = """
import copy, pickle
from pyacl import Tensor
x = Tensor([1, 2], device=1)
for twin in (copy.copy(x), copy.deepcopy(x), pickle.loads(pickle.dumps(x))):
    assert (twin.device.index, twin.numpy().tolist()) == (1, [1, 2])
"""
    toolkit.run([sys.executable, "-P", "-c", script], {"PYACL_DEVICE_COUNT": 2})


def test_dlpack_says_that_it_is_a_copy():
    def flags(source):
        capsule = source.__dlpack__(max_version=(1, 0), copy=True)
        pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
            ("PyCapsule_GetPointer", ctypes.pythonapi)
        )
        return (ctypes.c_uint64 * 4).from_address(pointer(capsule, b"dltensor_versioned"))[3]

    assert flags(Tensor([1.0])) == flags(Tensor([1.0], "bfloat16")) == flags(np.ones(1)) != 0
    with pytest.raises(BufferError):
        np.from_dlpack(Tensor([1.0]), copy=False)


def test_pickles_name_only_the_public_classes():
    x = Tensor([1.5])
    assert b"pyacl._" not in pickle.dumps((x, x.device))

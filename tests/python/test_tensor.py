"""Tensor and ops, against NumPy and PyTorch."""

import copy
import random
import sys

import ml_dtypes
import numpy as np
import pytest
import torch

from pyacl import AclError, Tensor, ops
from support import toolkit

DTYPES = "bool uint8 int8 uint16 int16 uint32 int32 uint64 int64 float16 bfloat16 float32 float64"
DTYPES = [*DTYPES.split(), "complex64", "complex128", "float8_e5m2", "float8_e4m3fn"]


def assert_same(tensor, expected):
    np.testing.assert_array_equal(tensor.numpy(), expected, strict=True)


@pytest.mark.parametrize("dtype", DTYPES)
def test_round_trips(dtype):
    array = np.arange(12).reshape(3, 4).astype(getattr(ml_dtypes, dtype, dtype))
    for view in (array, array.T, array[::-1, ::2], array[:0], array[1, 1, ...]):
        assert_same(Tensor.from_numpy(view), view)
    assert_same(Tensor(array).T, array.T)
    assert_same(Tensor.zeros((2, 3), array.dtype), np.zeros((2, 3), array.dtype))
    exported = torch.from_dlpack(Tensor(array))
    assert exported.dtype == getattr(torch, dtype)
    assert exported.tolist() == array.tolist()
    assert_same(Tensor.from_dlpack(exported.T), array.T)


@pytest.mark.parametrize(
    "narrow", ["Tensor.zeros(2, 'bfloat16').dtype", "dtypes.from_acl(api.ACL_BF16)"]
)
def test_ml_dtypes_is_imported_when_a_type_needs_it(narrow):
    script = f"""
import sys
from pyacl import Tensor, api
from pyacl._bindings import dtypes
Tensor.from_dlpack(Tensor([1.0]) + 1)
print("ml_dtypes" in sys.modules, {narrow})
"""
    assert toolkit.run([sys.executable, "-P", "-c", script]).stdout == "False bfloat16\n"


def test_byte_order_and_copies():
    tensor = Tensor(np.array([1, 2], ">i4"))
    np.from_dlpack(tensor)
    twin = copy.deepcopy(tensor)
    tensor[0] = 5
    assert_same(tensor, np.array([5, 2], np.int32))
    assert_same(twin, np.array([1, 2], np.int32))
    with pytest.raises(BufferError):
        tensor.__dlpack__(copy=False)
    with pytest.raises(TypeError, match="cannot hold <U1"):
        Tensor(["a"])


def random_view(rng, shape):
    """One indexing, transposition or reshape, as a function of an array or a Tensor."""
    kind = rng.randrange(3)
    if kind == 0:
        axes = rng.sample(range(len(shape)), len(shape))
        return lambda x: x.transpose(axes)
    if kind == 1 and 0 not in shape:
        size = int(np.prod(shape))
        first = rng.choice([n for n in range(1, size + 1) if size % n == 0])
        wanted = rng.choice([(first, -1), (first, 1, -1), (-1,)])
        return lambda x: x.reshape(wanted)
    index = [
        rng.randrange(-n, n)
        if n and rng.random() < 0.2
        else slice(rng.choice([None, 1, -2]), rng.choice([None, -1, 99]), rng.randint(1, 2))
        for n in shape[: rng.randint(0, len(shape))]
    ]
    for extra in (None, ...):
        index.insert(rng.randint(0, len(index)) if extra is None else len(index), extra)
    return lambda x: x[tuple(index)]


def test_views_match_numpy():
    rng = random.Random(0)
    for _ in range(300):
        base = np.arange(240, dtype=np.int32).reshape(4, 6, 10)
        whole = Tensor(base)
        array, tensor = base, whole
        for _ in range(3):
            view = random_view(rng, array.shape)
            array, tensor = view(array), view(tensor)
            assert_same(tensor, array)
        array[...] = tensor[...] = -1
        assert_same(whole, base)


def test_bad_views_are_refused():
    tensor = Tensor(np.arange(6))
    assert_same(tensor.as_strided((2, 2), (0, 2), 3), np.array([[3, 5], [3, 5]]))
    for view, error in [
        (lambda: tensor.as_strided((2, 2), (1, 2), 3), ValueError),
        (lambda: tensor.as_strided((2,), (-1,), 3), ValueError),
        (lambda: tensor.reshape(4, -1), ValueError),
        (lambda: tensor.transpose(1), ValueError),
        (lambda: tensor[::-1], ValueError),
        (lambda: tensor[6], IndexError),
        (lambda: tensor[0, 0], IndexError),
        (lambda: tensor[[0]], TypeError),
        (lambda: Tensor.empty(-1), ValueError),
    ]:
        with pytest.raises(error):
            view()


@pytest.mark.parametrize("dtype", ["int32", "float16", "float32", "float64"])
@pytest.mark.parametrize("values", [[1, 2, 4], 4])
@pytest.mark.parametrize(
    "expression",
    ["x + x", "x * 3", "3 + x", "x - 0.5", "0.5 - x", "7 - x", "x / 2", "8 / x", "-x", "x * True"],
)
def test_arithmetic_promotes_as_pytorch_does(expression, values, dtype):
    array = np.array(values, dtype)
    expected = eval(expression, {"x": torch.from_numpy(array)}).numpy()
    assert_same(eval(expression, {"x": Tensor(array)}), expected)


def test_outputs():
    a, b = np.arange(6.0).reshape(2, 3), np.ones(3)
    x, y, out = Tensor(a), Tensor(b), Tensor.empty((3, 2), np.float64).T
    assert ops.add(x, y, alpha=2, out=out) is out
    assert_same(out, a + 2 * b)
    assert ops.sub_(x, 1) is x
    x[1] *= y + 1
    assert_same(x, (a - 1) * [[1], [2]])
    assert_same(x.astype(np.int8), ((a - 1) * [[1], [2]]).astype(np.int8))
    assert_same(Tensor.empty((0, 3), float) + y, np.empty((0, 3)))


def test_refusals_leak_nothing():
    x, y = Tensor.zeros(2), Tensor.zeros(3)
    before = x.device.memory_info()
    with pytest.raises(AclError) as caught:
        ops.add(x, y)
    assert caught.value.code == 161002
    with pytest.raises(TypeError, match="other must be a Tensor, not ndarray"):
        ops.add(x, np.zeros(2))
    with pytest.raises(TypeError):
        np.zeros(2) + x
    assert x.device.memory_info()[0] >= before[0]


def test_each_foreach_function_takes_its_own_kind_of_operand():
    xs = [Tensor([1.0, 2.0]), Tensor([3.0])]
    for found, expected in [
        (ops.foreach_mul_list(xs, xs), [[1, 4], [9]]),
        (ops.foreach_mul_scalar_list(xs, [2, 3]), [[2, 4], [9]]),
        (ops.foreach_add_scalar(xs, Tensor([5.0])), [[6, 7], [8]]),
        (ops.foreach_add_scalar(xs, 5), [[6, 7], [8]]),
        (ops.foreach_pow_scalar_v2(xs, 2), [[1, 4], [9]]),
    ]:
        assert [each.numpy().tolist() for each in found] == expected


def test_a_gradient_that_is_not_asked_for_is_empty():
    image, grid = Tensor(np.ones((1, 1, 2, 2), np.float32)), Tensor.zeros((1, 1, 1, 2))
    grad = Tensor(np.ones((1, 1, 1, 1), np.float32))
    of_image, of_grid = ops.grid_sampler2d_backward(grad, image, grid, 0, 0, False, [True, False])
    assert_same(of_image, np.full((1, 1, 2, 2), 0.25, np.float32))
    assert of_grid.size == 0


@pytest.mark.parametrize("columns", [4096, 4099])
def test_copies_that_are_written_past_the_caches(columns):
    array = np.arange(2100 * columns, dtype=np.int32).reshape(2100, columns)
    x = Tensor(array)
    assert_same(x.T.contiguous(), array.T)
    assert_same(x[:, 3:].contiguous(), array[:, 3:])

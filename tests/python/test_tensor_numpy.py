"""Tensor's reductions, arithmetic, constructors and text, against NumPy."""

import operator
import sys
import threading

import ml_dtypes
import numpy as np
import pytest

import pyacl
from pyacl import AclError, Stream, Tensor, api, ops
from support import toolkit

INTEGERS = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
REALS = ["bool", *INTEGERS, "float16", "float32", "float64"]
ORDERED = ["max", "min", "argmax", "argmin"]
REDUCTIONS = ["sum", "prod", "cumsum", "mean", "var", "std", "any", "all", *ORDERED]


def sample(dtype, shape=(2, 3, 4), seed=0):
    """Integers span their type, so sums wrap around. There are zeros and ties."""
    generator, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind in "iu":
        values = generator.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype)
    else:
        values = generator.integers(1, 9, shape) / 4 + (
            1j * generator.integers(4, size=shape) if dtype.kind == "c" else 0
        )
    return np.asarray(np.asarray(values) * (generator.random(shape) < 0.8)).astype(dtype)


def assert_same(found, expected):
    assert isinstance(found, Tensor)
    expected = np.asarray(expected)
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    if expected.dtype.kind in "fc":
        np.testing.assert_allclose(found.numpy(), expected, rtol=8 * np.finfo(expected.dtype).eps)
    else:
        np.testing.assert_array_equal(found.numpy(), expected)


@pytest.mark.parametrize("dtype", [*REALS, "complex64"])
def test_reductions(dtype):
    array = sample(dtype).transpose(2, 0, 1)
    tensor = Tensor(sample(dtype)).transpose(2, 0, 1)
    for name in REDUCTIONS:
        if dtype == "complex64" and name in ORDERED:
            with pytest.raises(AclError, match=r"(?i)complex"):
                getattr(tensor, name)()
            continue
        forms = [{}, {"axis": -2}]
        if name != "cumsum":
            forms += [{"keepdims": True}, {"axis": 0, "keepdims": True}]
        if name not in ("cumsum", "argmax", "argmin"):
            forms += [{"axis": (2, 0)}, {"axis": ()}]
        for form in forms:
            assert_same(getattr(np, name)(tensor, **form), getattr(np, name)(array, **form))


@pytest.mark.parametrize("name", REDUCTIONS)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_reductions_of_a_scalar_of_nan_and_of_nothing(name):
    for array in (np.array(2.5), np.array([1, np.nan, 3, np.nan]), np.ones((2, 0))):
        for axis in (None, *range(array.ndim)):
            try:
                expected = getattr(array, name)(axis)
            except ValueError:
                with pytest.raises(ValueError, match="empty axis"):
                    getattr(Tensor(array), name)(axis)
            else:
                assert_same(getattr(Tensor(array), name)(axis), expected)


@pytest.mark.parametrize("name", ["sum", "prod", "cumsum"])
def test_the_type_of_an_accumulator(name):
    for source in ("bool", "int8", "uint32", "float32"):
        array = sample(source, (5, 2))
        for dtype in ("bool", "int8", "uint8", "uint16", "int64", "uint64", "float64"):
            assert_same(getattr(Tensor(array), name)(0, dtype), getattr(array, name)(0, dtype))


def test_the_options_of_statistics():
    array = sample("int16")
    tensor, out = Tensor(array), Tensor.zeros((4, 2), "float64").T
    assert_same(tensor.mean(1, "float32"), array.mean(1, "float32"))
    assert_same(np.var(tensor, ddof=1), np.var(array, ddof=1))
    assert np.std(tensor, 1, out=out, ddof=2) is out
    assert_same(out, np.std(array, 1, ddof=2))


@pytest.mark.parametrize("dtype", [ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn])
def test_narrow_floats_are_rounded_once(dtype):
    array = sample(dtype, (3, 4))
    for name in REDUCTIONS:
        found, expected = getattr(Tensor(array), name)(1), getattr(array.astype("f4"), name)(1)
        expected = expected.astype(dtype) if expected.dtype.kind == "f" else expected
        assert (found.dtype, found.tolist()) == (expected.dtype, expected.tolist())


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda t: t.sum(2), np.exceptions.AxisError, "axis 2"),
        (lambda t: t.max((0, -2)), ValueError, "each axis once"),
        (lambda t: t.argmax((0, 1)), TypeError, "tuple"),
        (lambda t: t.mean(dtype=int), TypeError, "dtype is int64"),
        (lambda t: t.sum(0, out=Tensor.empty((1, 3))), ValueError, r"must have \(3,\)"),
        (lambda t: t.sum(out=np.empty(())), TypeError, "out must be a Tensor"),
        (lambda t: t.squeeze(0), ValueError, "length 1"),
        (lambda t: operator.imatmul(t, t[:1].T), ValueError, "does not fit"),
        (lambda t: t @ np.ones(3), TypeError, "Tensor"),
        (lambda t: t.astype(int) ** -1, AclError, "exponent is -1"),
        (float, ValueError, "one element"),
        (lambda t: range(t.sum()), TypeError, "integer tensor"),
        (lambda _: Tensor.full(2, 300, "int8"), ValueError, "300"),
    ],
)
def test_mistakes(call, error, message):
    with pytest.raises(error, match=message):
        call(Tensor.ones((2, 3)))


@pytest.mark.parametrize("dtype", ["int32", "uint8", "uint64", "float64"])
def test_arithmetic(dtype):
    left, right = np.array([[7, -3], [2, 5]]).astype(dtype), np.array([[2, 3], [1, 4]], dtype)
    names = ["floordiv", "mod", "pow", "add", "sub", "mul"]
    for name in names + (["and", "or", "xor"] if dtype != "float64" else ["truediv"]):
        compute, update = getattr(operator, f"__{name}__"), getattr(operator, f"__i{name}__")
        assert_same(compute(Tensor(left), Tensor(right)), compute(left, right))
        assert_same(compute(Tensor(left), 3), compute(left, 3))
        assert_same(compute(3, Tensor(right)), compute(3, right))
        for other, plain in ((Tensor(right), right), (2, 2)):
            tensor = Tensor(left)
            update(tensor[...], other)
            assert_same(tensor, compute(left, plain))
    for compute in (abs, operator.neg, operator.pos, *[operator.inv] * (dtype != "float64")):
        assert_same(compute(Tensor(left)), compute(left))
    tensor = Tensor(left)
    operator.imatmul(tensor[...], Tensor(right))
    assert_same(tensor, left @ right)


def test_products_of_vectors_batches_and_two_types():
    batch, vector, mask = sample("float32"), sample("float64", 4), sample("bool", (4, 4))
    for left, right in ((batch, vector), (vector, vector), (batch, mask), (mask, mask)):
        assert_same(Tensor(left) @ Tensor(right), left @ right)


def test_results_serve_as_numbers():
    array = sample("uint8", 9)
    tensor = Tensor(array)
    assert float(tensor.sum() / tensor.size) == array.mean()
    assert int(tensor[tensor.argmax()]) == array.max()
    assert complex(tensor.min()) == array.min()
    assert f"{tensor.std():.3f} {tensor}" == f"{array.std():.3f} {array}"
    assert_same(((tensor > 9) & ~(tensor > 200)).sum(), ((array > 9) & ~(array > 200)).sum())
    assert_same(Tensor([tensor.mean(), tensor.var()]), [array.mean(), array.var()])


def test_constructors_and_copies():
    assert_same(Tensor.ones((2, 3)), np.ones((2, 3), "float32"))
    assert_same(Tensor.ones((0, 2), bool), np.ones((0, 2), bool))
    for value in (7, 0.5, [1, 2, 3], np.uint64(2**64 - 1)):
        assert_same(Tensor.full((2, 3), value), np.full((2, 3), value))
    for ends in ((5,), (2, 2), (9, 0, -2), (0, 1, 0.1)):
        assert_same(Tensor.arange(*ends), np.arange(*ends))
    assert_same(Tensor.arange(3, dtype="float16"), np.arange(3, dtype="float16"))
    array = sample("int32", (1, 3, 1, 2))
    for name in ("copy", "ravel", "flatten", "squeeze"):
        tensor, expected = Tensor(array), array.copy()
        assert_same(getattr(tensor.T, name)(), getattr(array.T, name)())
        getattr(tensor, name)()[...] = getattr(expected, name)()[...] = 1
        assert tensor.tolist() == expected.tolist()
    assert_same(np.squeeze(Tensor(array), 2), array[:, :, 0])


@pytest.mark.parametrize("shape", [(), (0,), (3,), (2, 3), (2000,), (7, 200), (6, 2, 9, 10)])
@pytest.mark.parametrize("dtype", ["bool", "int16", "float32", "complex64", ml_dtypes.bfloat16])
def test_text_has_numpys_values(shape, dtype):
    array = sample(dtype, shape)
    for tensor, expected in ((Tensor(array), array), (Tensor(array).T, array.T)):
        assert str(tensor) == str(expected)
        body = np.array2string(expected, separator=", ", prefix="Tensor(", suffix=",")
        assert repr(tensor).startswith(f"Tensor({body}, ")


def test_repr_names_what_the_values_do_not_show():
    assert repr(Tensor([1.5, 2], "float16")) == "Tensor([1.5, 2. ], dtype=float16, device=0)"
    assert repr(Tensor.empty((0, 3))) == "Tensor([], shape=(0, 3), dtype=float32, device=0)"
    with np.printoptions(threshold=4, edgeitems=1):
        assert repr(Tensor.arange(5)) == "Tensor([0, ..., 4], shape=(5,), dtype=int64, device=0)"
    with Tensor.zeros(2) as closed:
        pass
    assert repr(closed) == str(closed) == "Tensor(shape=(2,), dtype=float32, closed)"


def test_a_summary_downloads_only_its_corners(monkeypatch):
    tensor, copy, sizes = Tensor.zeros((1000, 1000)), api.aclrtMemcpy, []
    monkeypatch.setattr(api, "aclrtMemcpy", lambda *given: (sizes.append(given[3]), copy(*given)))
    assert "..." in repr(tensor)
    assert sum(sizes) == 7 * 7 * 4


def test_text_waits_for_the_work():
    may_end = threading.Event()

    @pyacl.operator
    def fill_when_allowed(x, out):
        may_end.wait(60)
        out[...] = 5

    with Stream():
        result = fill_when_allowed(Tensor([0]), out=Tensor([0]))
        threading.Timer(0.02, may_end.set).start()
        assert str(result) == "[5]"


def test_text_shows_a_fault_and_leaves_it_to_be_raised():
    with Stream() as stream:
        failed = ops.index_select(Tensor.ones(3), 0, Tensor([7]))
        sound = Tensor.ones(2)
        assert str(sound) == "[1. 1.]"
        assert repr(failed).startswith("Tensor(shape=(1,), dtype=float32, device=0, unreadable: ")
        with pytest.raises(AclError, match="7"):
            stream.synchronize()
    assert "unreadable" in str(failed)


def test_printing_is_clean_under_the_checker_and_after_the_runtime_has_ended():
    script = """if True:
        from pyacl import Tensor, api
        x = Tensor.ones((99, 99)).sum(0)[:2]
        print(x)
        api.aclFinalize()
        print(x)"""
    command = [*toolkit.PYACL, "run", "--check", sys.executable, "-P", "-c"]
    first, second = toolkit.run([*command, script]).stdout.splitlines()
    assert first == "[99. 99.]"
    assert "unreadable" in second

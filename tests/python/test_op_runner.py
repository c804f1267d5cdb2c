"""OpRunner, in Python and C++, and the strided copy that is built on it."""

import gc
import sys

import ml_dtypes
import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal

from pyacl import AclError, OpRunner, Stream, Tensor, api, ops
from python.test_lifetimes import held_back
from support.toolkit import ROOT, compile_c, run

X = np.arange(24, dtype=np.float32).reshape(4, 6) - 7


def test_it_runs_again_with_new_values_and_attributes():
    x = Tensor(X)
    runner = OpRunner("Muls", [x], [x], {"value": 2.0}).run().run()
    assert_array_equal(x.numpy(), 4 * X)
    runner.add_attr("value", -1.0).run()
    with pytest.raises(AclError, match="attribute value"):
        runner.add_attr("value", 3).run()
    assert_array_equal(x.numpy(), -4 * X)


def test_host_constants_are_copied_when_added():
    out, order = Tensor.empty((6, 4)), np.array([1, 0], ">i4")
    runner = OpRunner("Transpose", [Tensor(X), order], [out])
    order[:] = 9
    runner.run()
    assert_array_equal(out.numpy(), X.T)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.int32])
@pytest.mark.parametrize("make", [int, lambda n: [n] * 6], ids=["number", "list"])
def test_numbers_are_inputs(dtype, make):
    out = Tensor.empty(X.shape, dtype)
    OpRunner("Add", [Tensor(X, dtype), make(3)], [out]).run()
    assert_array_equal(out.numpy(), X + 3)


def test_a_python_float_keeps_its_precision():
    out = Tensor.empty(X.shape, np.float64)
    OpRunner("Mul", [Tensor(X, np.float64), 0.1], [out]).run()
    assert_array_equal(out.numpy(), X.astype(np.float64) * 0.1)


def test_views_are_read_and_written_at_each_run():
    x, table = Tensor(X), Tensor.zeros((6, 8))
    runner = OpRunner("Add", [x.T, x[1, 2:]], [table[:, ::2]]).run()
    x += 1
    runner.run()
    expected = np.zeros((6, 8))
    expected[:, ::2] = X.T + X[1, 2:] + 2
    assert_array_equal(table.numpy(), expected)


@pytest.mark.parametrize(
    ("value", "kind", "argument"),
    [
        (True, "Bool", True),
        (np.True_, "Bool", True),
        (np.uint8(3), "Int", 3),
        (2.0, "Float", 2),
        (ml_dtypes.bfloat16(0.5), "Float", 0.5),
        ("NCHW", "String", "NCHW"),
        (np.float16, "DataType", 1),
        (np.dtype("int64"), "DataType", 9),
        ([], "ListInt", []),
        (range(2), "ListInt", [0, 1]),
        ((1, np.float32(0.5)), "ListFloat", [1, 0.5]),
        (np.array([True]), "ListBool", [True]),
        (["a", ""], "ListString", ["a", ""]),
        ([[1], [], (2, 3)], "ListListInt", [[1], [], [2, 3]]),
        (np.eye(2, dtype=int), "ListListInt", [[1, 0], [0, 1]]),
    ],
)
def test_attribute_types_follow_values(monkeypatch, value, kind, argument):
    calls, real = [], getattr(api, f"aclopSetAttr{kind}")
    monkeypatch.setattr(api, real.__name__, lambda *a: (real(*a), calls.append(a[1:])))
    OpRunner("Add").add_attr("a", value)
    assert calls == [("a", argument)]


@pytest.mark.parametrize("value", [None, 1j, b"x", {}, [1, "a"], [[0.5]], [[[1]]], [1, [2]], 2**63])
def test_a_bad_attribute_is_named(value):
    with pytest.raises((TypeError, OverflowError), match="attribute 'axes'"):
        OpRunner("Add").add_attr("axes", value)


def test_bad_operands_are_named_and_add_nothing():
    x = Tensor(X)
    runner = OpRunner("Add", [x])
    for call, argument, text in [
        (runner.add_inputs, [x, "text"], r"inputs\[2\]"),
        (runner.add_input, [[1], [2, 3]], r"inputs\[1\]"),
        (runner.add_inputs, x, "inputs must be a list"),
        (runner.add_outputs, [x, X], r"outputs\[1\] must be a Tensor"),
        (runner.add_input_names, ["a", "b"], "names has 2"),
        (runner.run, 5, "stream must be"),
    ]:
        with pytest.raises((TypeError, ValueError), match=text):
            call(argument)
    assert (len(runner.input_descs), runner.output_descs) == (1, [])
    with pytest.raises(AclError, match="Add"):
        runner.add_output(x).run()
    with pytest.raises(AclError, match="Nonesuch"):
        OpRunner("Nonesuch", [x], [x]).run()
    with pytest.raises(AclError, match=r"outputs\[0\].*overlap"):
        OpRunner("Neg", [x], [x.as_strided(X.shape, (0, 1))]).run()
    assert_array_equal(x.numpy(), X)


def test_a_tensor_on_another_device_is_named():
    script = """from pyacl import OpRunner, Tensor
OpRunner("Neg", [Tensor([1.0])], [Tensor([1.0], device=1)]).run()"""
    result = run([sys.executable, "-P", "-c", script], {"PYACL_DEVICE_COUNT": 2}, check=False)
    assert "outputs[0] is on device 1" in result.stderr


@pytest.mark.parametrize("closed", [True, False])
def test_it_shows_its_handles_and_destroys_them(closed):
    x = Tensor(X)
    runner = OpRunner("Add").add_input(x, "left").add_input(None).add_output(x[1:])
    assert api.aclGetTensorDescName(runner.input_descs[0]) == "left"
    runner.add_input_names(["x1", "x2"])
    assert list(map(api.aclGetTensorDescName, runner.input_descs)) == ["x1", "x2"]
    assert api.aclGetTensorDescType(runner.input_descs[1]) == api.ACL_DT_UNDEFINED
    desc, buffer, attr = runner.output_descs[0], runner.output_buffers[0], runner.attr
    assert (api.aclGetTensorDescSize(desc), api.aclGetDataBufferAddr(buffer)) == (72, x[1].address)
    if closed:
        runner.close()
        with pytest.raises(ValueError, match="closed"):
            runner.run()
    else:
        del runner
    assert (api.aclGetTensorDescSize(desc), api.aclGetDataBufferAddr(buffer)) == (0, None)
    with pytest.raises(AclError):
        api.aclopSetAttrInt(attr, "a", 1)


def test_queued_work_keeps_its_memory_and_orders_other_streams():
    total, negated = Tensor.zeros(X.shape), Tensor.zeros(X.shape)
    with Stream() as first, Stream() as second:
        with held_back(first):
            x = Tensor(X)
            OpRunner("Add", [x, X], [total]).run(first)
            OpRunner("Neg", [total], [negated]).run(second)
            address = x.address
            del x
            gc.collect()
            api.aclrtMemFlush(address, X.nbytes)  # raises for memory that has been freed
            assert not second.query()
        assert_array_equal(negated.numpy(), -2 * X)


def test_the_cpp_class(tmp_path):
    run([compile_c([ROOT / "tests/python/op_runner.cpp"], tmp_path / "test", ["-O0"])])


@pytest.mark.parametrize("dtype", [torch.uint8, torch.float16, torch.int32, torch.complex128])
def test_stride_copy_is_torchs_as_strided(dtype):
    random = np.random.default_rng(3)
    host = torch.from_numpy(random.integers(0, 200, 2000)).to(dtype)
    x = Tensor(host.numpy())
    for trial in range(40):
        shape = random.integers(trial % 8 != 7, 5, trial % 6).tolist()
        strides = random.integers(0, 100, len(shape)).tolist()
        offset = None if trial % 3 == 0 else int(random.integers(400))
        expected = host[5::3].as_strided(shape, strides, offset).numpy()
        found = ops.stride_copy(x[5::3], shape, strides, offset)
        assert_array_equal(found.numpy(), expected, strict=True)
        wide = Tensor.zeros([*shape, 2], x.dtype)
        out = wide[..., 1]
        assert ops.stride_copy(x[5::3], shape, strides, offset, out) is out
        assert_array_equal(wide.numpy(), np.stack([0 * expected, expected], -1))


@pytest.mark.parametrize("turned", [False, True])
def test_stride_copy_may_write_its_source(turned):
    x = Tensor(X[:, :4])
    ops.stride_copy(x, (4, 4), (4, 1) if turned else (1, 4), 0, out=x.T if turned else x)
    assert_array_equal(x.numpy(), X[:, :4].T)


@pytest.mark.parametrize(
    ("arguments", "text"),
    [
        (((5, 6), (6, 1), 0), "the storage has 24"),
        (((2,), (1,), 23), "the storage has 24"),
        (((2,), (-1,), 3), "from 0 to"),
        (((2, 2), (1,), 0), "one stride for each axis"),
        (((2,), (1,), 0, np.zeros(2)), "out must be a Tensor"),
    ],
)
def test_stride_copy_refuses_bad_views(arguments, text):
    with pytest.raises((TypeError, ValueError), match=text):
        ops.stride_copy(Tensor(X), *arguments)


def test_stride_copy_refuses_a_wrong_out():
    with pytest.raises(ValueError, match=r"out is int32 \(2,\); it must be float32 \(2,\)"):
        ops.stride_copy(Tensor(X), [2], [1], 0, Tensor([1, 2], np.int32))

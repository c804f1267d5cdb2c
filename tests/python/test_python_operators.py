"""Operators written in Python."""

import gc
import sys
import threading

import ml_dtypes
import numpy as np
import pytest

import pyacl
from pyacl import AclError, Device, Stream, Tensor, api
from support.toolkit import run


@pyacl.operator
def axpy(x, y, out, *, alpha=1.0):
    return np.add(x * x.dtype.type(alpha), y, out=out)


@pytest.mark.parametrize("dtype", [np.float32, ml_dtypes.bfloat16, np.int64, np.complex128])
@pytest.mark.parametrize("shape", [(), (0, 3), (3, 4)])
def test_it_sees_views_of_any_type_and_strides(dtype, shape):
    x, y = np.random.default_rng(0).integers(0, 9, (2, *shape)).astype(dtype)
    result = axpy(Tensor(x.T).T, Tensor(y), alpha=2)
    assert result.dtype == dtype
    np.testing.assert_array_equal(result.numpy(), x + x + y)


def test_an_output_may_be_strided_and_overlap_an_input():
    x = Tensor(np.arange(6.0))
    assert axpy(x[:3], y=x[3:], out=x[::2]).shape == (3,)
    assert x.numpy().tolist() == [3, 1, 5, 3, 7, 5]


def test_attributes_arrive_as_keywords_and_defaults_are_kept():
    seen = []

    @pyacl.operator(outputs=0)
    def note(
        *,
        i: int,
        f: "float" = 0.5,
        b=False,
        s: str | None = None,
        ints=(1,),
        floats: "list[float] | None" = None,
        bools: tuple[bool, ...] = (),
    ):
        seen.append((i, f, b, s, ints, floats, bools))

    note(i=-(2**63))
    note(i=np.int8(1), f=2, b=np.True_, s="é", ints=[], floats=[0.25], bools=[True, False])
    Device().synchronize()
    assert seen == [
        (-(2**63), 0.5, False, None, (1,), None, ()),
        (1, 2.0, True, "é", [], [0.25], [True, False]),
    ]
    for wrong, text in [({}, "'i'"), ({"i": 1.5}, "i is 1.5"), ({"i": 1, "j": 1}, "'j'")]:
        with pytest.raises(TypeError, match=text):
            note(**wrong)


def execute_by_name(name, x, out, **attributes):
    descs = [api.aclCreateTensorDesc(api.ACL_FLOAT, t.shape, api.ACL_FORMAT_ND) for t in (x, out)]
    buffers = [api.aclCreateDataBuffer(t.address, t.nbytes) for t in (x, out)]
    attr = api.aclopCreateAttr()
    for key, value in attributes.items():
        api.aclopSetAttrFloat(attr, key, value)
    api.aclrtSetDevice(0)
    try:
        api.aclopExecuteV2(name, descs[:1], buffers[:1], descs[1:], buffers[1:], attr, None)
        api.aclrtSynchronizeStream(None)
    finally:
        api.aclrtResetDevice(0)
    return out.numpy().tolist()


def test_the_latest_operator_of_a_name_is_the_one_called_by_it():
    x, out = Tensor([1, 2], np.float32), Tensor.zeros(2)
    first = pyacl.operator(name="Shift")(lambda x, out, *, by=1.0: np.add(x, by, out=out))
    assert execute_by_name("Shift", x, out) == [2, 3]
    assert execute_by_name("Shift", x, out, by=0.0, unknown=5.0) == [1, 2]

    @pyacl.operator(name="Shift")
    def second(x, out, *, by: float):
        out[...] = x - 1 / by

    assert execute_by_name("Shift", x, out, by=0.5) == [-1, 0]
    with pytest.raises(AclError, match="by is missing"):
        execute_by_name("Shift", x, out)
    with pytest.raises(AclError, match="Shift: ZeroDivisionError"):
        execute_by_name("Shift", x, out, by=0.0)
    assert first(x).numpy().tolist() == [2, 3]


def test_op_runner_finds_it():
    x, out = Tensor([1.0, 2.0]), Tensor.zeros(2, np.float64)
    pyacl.OpRunner("axpy").add_input(x).add_input(x).add_output(out).add_attr("alpha", 3.0).run()
    assert out.numpy().tolist() == [4, 8]


def test_infer_gives_the_outputs_or_refuses():
    def infer(x, *, axis):
        shape = np.delete(x.shape, axis).tolist()
        return (shape, x.dtype), (shape, np.int64)

    @pyacl.operator(outputs=2, infer=infer)
    def largest(x, values, indices, *, axis=0):
        values[...], indices[...] = x.max(axis), x.argmax(axis)

    x = Tensor([[1.0, 5, 2], [4, 3, 0]])
    assert [t.numpy().tolist() for t in largest(x)] == [[4, 5, 2], [1, 0, 0]]
    with pytest.raises(AclError, match="largestGetWorkspaceSize: IndexError"):
        largest(x, axis=2)
    with pytest.raises(AclError, match=r"values has the shape \[3\]"):
        largest(x, axis=1, out=(Tensor.empty(3, x.dtype), None))
    with pytest.raises(AclError, match="infer gave 3"):
        pyacl.operator(name="Wrong", infer=lambda x: 3)(lambda x, out: None)(x)


def test_it_runs_in_stream_order_while_the_caller_goes_on():
    go, threads = threading.Event(), []

    @pyacl.operator
    def held_square(x, out):
        threads.append(threading.get_ident())
        assert go.wait(60)
        out[...] = x * x

    with Stream() as stream:
        result = held_square(Tensor([1, 2]) + 1) + 1
        assert not stream.query()
        go.set()
        assert result.numpy().tolist() == [5, 10]
    assert threads != [threading.get_ident()]


def raising(error):
    def body(x, out, stream):
        raise error

    return body


@pytest.mark.parametrize(
    ("body", "text"),
    [
        (raising(KeyError("100%s é")), r"aclnnfaulty: KeyError: '100%s é' \(in faulty, test_"),
        (raising(ValueError("a\0\ud800" + "b" * 5000)), r"ValueError: a\\0\\ud800b"),
        (raising(SystemExit(3)), "SystemExit: 3"),
        (lambda x, out, stream: x.fill(0), "read-only"),
        (lambda x, out, stream: x.setflags(write=True), "WRITEABLE"),
        (lambda x, out, stream: x + 1, "write results into the outputs"),
        (lambda x, out, stream: stream.synchronize(), "cannot wait"),
        (lambda x, out, stream: api.aclrtSynchronizeStream(stream.handle), "cannot wait"),
        (lambda x, out, stream: Device().synchronize(), "cannot wait"),
        (lambda x, out, stream: api.aclFinalize(), "cannot wait"),
    ],
)
def test_an_exception_is_a_fault_with_its_text(body, text):
    with Stream() as stream:

        @pyacl.operator
        def faulty(x, out):
            return body(x, out, stream)

        x = Tensor([1.0])
        faulty(x)
        with pytest.raises(AclError, match=text) as caught:
            stream.synchronize()
        assert caught.value.code == api.ACL_ERROR_RT_VECTOR_CORE_EXCEPTION
        assert axpy(x, x).item() == 2


def test_a_kept_view_holds_its_memory():
    kept = []

    @pyacl.operator(outputs=0)
    def keep(x):
        kept.append(x[1:])

    with Stream():
        keep(Tensor(np.ones(16 << 20, np.uint8)))
    gc.collect()
    other = Tensor.zeros(16 << 20, np.uint8)
    assert kept[0].all()
    other.close()


@pytest.mark.parametrize(
    ("function", "text"),
    [
        (lambda *x: None, r"cannot take `\*x`"),
        (lambda x, out, alpha=1: None, "after a \\*"),
        (lambda x, out, *, alpha: None, "annotate the attribute alpha"),
        (lambda x, out, *, stream=1: None, "named stream"),
        (lambda: None, "outputs is 1"),
        ("Name", "name="),
    ],
)
def test_a_function_that_cannot_be_an_operator_is_refused(function, text):
    with pytest.raises(TypeError, match=text):
        pyacl.operator(function)


@pytest.mark.parametrize(
    ("body", "launches", "output"),
    [("print(x[0])", 2, "7\n7\n"), ("time.sleep(0.001); print(1)", 900, "1\n" * 900)],
    ids=["short", "long"],
)
def test_the_interpreter_exits_with_work_queued(body, launches, output):
    script = f"""if True:
        import time, pyacl
        kept = []
        @pyacl.operator
        def work(x, out):
            kept.append(x)
            {body}
        for _ in range({launches}):
            work(pyacl.Tensor([7]))
    """
    result = run([sys.executable, "-P", "-c", script], timeout=60)
    assert (result.stdout, result.stderr) == (output, "")

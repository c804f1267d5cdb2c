"""libasdsip.so, called with bad arguments. Only torch_npu declares its functions."""

import contextlib
import ctypes
from ctypes import byref, c_int64, c_size_t, c_void_p

import pytest
import torch

from operators.device import Buffer, start
from pyacl import AclError, api
from support.toolkit import LIB

C2C = FORWARD = ROWS = 0x10
SIGNAL = torch.arange(8.0).view(2, 4) * (1 + 2j)


def call(name, *arguments):
    """Gives the message of a refusal, or None."""
    function = ctypes.CDLL(str(LIB / "libasdsip.so"))[f"asdFft{name}"]
    return api.aclGetRecentErrMsg() if function(*arguments) != 0 else None


def make_plan(handle, size=4, kind=C2C, direction=FORWARD, batch=2, axis=ROWS):
    return call("MakePlan1D", handle, c_int64(size), kind, direction, c_int64(batch), axis)


@pytest.fixture
def cleanup():
    start()
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def plan(cleanup):
    handle = c_void_p()
    assert call("Create", byref(handle)) is None
    cleanup.callback(call, "Destroy", handle)
    return handle


@pytest.fixture
def signal(cleanup):
    return Buffer(cleanup, SIGNAL.shape, SIGNAL.dtype, "contiguous", SIGNAL)


@pytest.fixture
def out(cleanup):
    return Buffer(cleanup, SIGNAL.shape, SIGNAL.dtype, "contiguous")


def transform(handle, *buffers, kind="C2C"):
    tensors = (c_void_p(buffer and buffer.describe()) for buffer in buffers)
    return call(f"Exec{kind}", handle, *tensors)


@pytest.mark.parametrize("kind", ["null", "foreign", "destroyed"])
def test_every_call_refuses_a_bad_handle(plan, signal, out, kind):
    assert call("Destroy", plan) is None
    handle = {"null": None, "foreign": c_void_p(8), "destroyed": plan}[kind]
    messages = [
        make_plan(handle),
        call("GetWorkspaceSize", handle, byref(c_size_t())),
        call("SetWorkspace", handle, None),
        call("SetStream", handle, None),
        call("Synchronize", handle),
        call("Destroy", handle),
        *(transform(handle, signal, out, kind=each) for each in ("C2C", "R2C", "C2R")),
    ]
    assert all("no live plan; pass one from asdFftCreate" in each for each in messages)


def test_results_need_somewhere_to_go(plan):
    assert "asdFftCreate: handle is null" in call("Create", None)
    assert "size is null" in call("GetWorkspaceSize", plan, None)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"size": 0}, "size is 0"),
        ({"batch": -1}, "batch is -1"),
        ({"kind": 0x20}, "type is 0x20"),
        ({"direction": 1}, "direction is 0x1"),
        ({"axis": 0x11, "direction": 0x11}, "axis is 0x11"),
    ],
)
def test_a_refused_setting_leaves_the_plan_as_it_was(plan, signal, out, change, message):
    assert make_plan(plan) is None
    assert message in make_plan(plan, **change)
    assert (call("SetStream", plan, None), transform(plan, signal, out)) == (None, None)
    api.aclrtSynchronizeStream(None)
    torch.testing.assert_close(out.read("out", written=True), torch.fft.fft(SIGNAL))


def test_a_transform_needs_a_direction_and_a_stream(plan, signal, out):
    call("SetStream", plan, None)
    assert "call asdFftMakePlan1D first" in transform(plan, signal, out)
    make_plan(plan)
    assert "call asdFftSetStream" in transform(plan, signal, out)
    call("SetStream", plan, c_void_p(8))
    assert "stream" in transform(plan, signal, out)


def test_a_destroyed_plan_still_takes_the_transform_that_it_owes(plan, signal, out):
    make_plan(plan)
    assert (call("SetStream", plan, None), call("Destroy", plan)) == (None, None)
    assert transform(plan, signal, out) is None
    api.aclrtSynchronizeStream(None)
    assert "no live plan" in transform(plan, signal, out)


def test_bad_tensors_are_refused(cleanup, plan, signal, out):
    def tensor(*shape, dtype=torch.complex64):
        return Buffer(cleanup, shape, dtype, "contiguous")

    make_plan(plan)
    reals = tensor(2, 4, dtype=torch.float32)
    for pair, message in [
        ((None, out), "inData"),
        ((signal, None), "outData"),
        ((tensor(8), out), "inData"),
        ((signal, tensor(2, 5)), "outData"),
        ((tensor(2, 4, dtype=torch.int32), out), "int32"),
        ((reals, tensor(2, 3, dtype=torch.float32)), "both real"),
        ((tensor(2, 2), reals), "half of the spectrum"),
        ((tensor(2, 0), tensor(2, 0)), "not empty"),
    ]:
        call("SetStream", plan, None)
        assert message in transform(plan, *pair)


def test_a_refusal_destroys_the_descriptors_too(plan, signal):
    descriptor = signal.describe()
    assert "no stream" in call("ExecC2C", plan, c_void_p(descriptor), c_void_p(descriptor))
    with pytest.raises(AclError):
        api.aclGetViewShape(descriptor)

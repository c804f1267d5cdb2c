"""pyacl.api: the rules by which C calls become Python functions."""

import array
import gc
import inspect
import pickle
import sys
import threading
import weakref

import numpy as np
import pytest

import pyacl
from pyacl import AclError, api
from support.toolkit import ATB_PREFIXES, LIB, UNSUPPORTED, run

TO_DEVICE, TO_HOST = api.ACL_MEMCPY_HOST_TO_DEVICE, api.ACL_MEMCPY_DEVICE_TO_HOST


@pytest.fixture
def stream():
    pyacl.Device()
    api.aclrtSetDevice(0)
    stream = api.aclrtCreateStream()
    api.aclrtSubscribeReport(threading.get_ident(), stream)
    yield stream
    api.aclrtUnSubscribeReport(threading.get_ident(), stream)
    api.aclrtDestroyStream(stream)
    api.aclrtResetDevice(0)


@pytest.fixture
def memory(stream):
    address = api.aclrtMalloc(64, api.ACL_MEM_MALLOC_HUGE_FIRST)
    yield address
    api.aclrtFree(address)


def describe(shape, strides=None, address=None):
    return api.aclCreateTensor(shape, api.ACL_FLOAT, strides, 0, api.ACL_FORMAT_ND, shape, address)


def test_every_export_is_a_documented_function():
    symbols = run(["nm", "-D", "--defined-only", LIB / "libascendcl.so"]).stdout.splitlines()
    exported = {name for _, kind, name in map(str.split, symbols) if kind == "T"}
    exported -= {name for name in exported if name.startswith((*ATB_PREFIXES, "pyacl_private_"))}
    functions = {name for name in api.__all__ if inspect.isfunction(getattr(api, name))}
    # Python has the logging module in place of aclAppLog.
    assert functions == exported - UNSUPPORTED - {"aclAppLog"}
    for function in (getattr(api, name) for name in functions):
        assert function.__doc__
        assert set(function.__annotations__) == {*inspect.signature(function).parameters, "return"}


def test_constants():
    assert (api.ACL_DT_UNDEFINED, api.ACL_BF16, api.ACL_EVENT_TIME_LINE) == (-1, 27, 8)
    assert (api.ACL_STREAM_STATUS_RESERVED, api.ACLNN_ERR_PARAM_INVALID) == (0xFFFF, 161002)


def test_sequences_and_out_parameters(memory):
    tensor = describe(np.array([2, 3]), range(1, 3), memory)
    assert api.aclGetViewShape(tensor) == (2, 3)
    assert api.aclGetViewStrides(tensor) == (1, 2)
    assert api.aclGetDataType(tensor) == api.ACL_FLOAT
    assert api.aclDestroyTensorList(api.aclCreateTensorList([tensor, None])) is None
    scalar = describe(())
    assert api.aclGetViewShape(scalar) == ()
    api.aclDestroyTensor(scalar)
    assert api.pyaclGetUsableIsa(0) == "generic"
    assert api.pyaclGetUsableIsa(99) is None


def test_failures_carry_status_and_message(stream):
    with pytest.raises(AclError, match="aclrtSetDevice") as caught:
        api.aclrtSetDevice(99)
    assert pickle.loads(pickle.dumps(caught.value)).code == 107001
    with pytest.raises(AclError, match="aclnnAddCustomGetWorkspaceSize") as caught:
        api.aclnnAddCustomGetWorkspaceSize(None, None, None)
    assert caught.value.code == 161001
    with pytest.raises(AclError, match="aclCreateTensor"):
        describe([-1])


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: describe([2, 3], [1]), ValueError, "stride has 1 entries, but viewDims has 2"),
        (lambda: describe([2, 3.0]), TypeError, r"viewDims\[1\]"),
        (lambda: describe(5), TypeError, "viewDims must be a sequence"),
        (lambda: describe([1], None, np.ones(1)), TypeError, "tensorData must be an int"),
        (lambda: describe([1], None, np.array(1.0)), TypeError, "tensorData must be an int"),
        (lambda: describe(np.float32([2.5])), TypeError, r"viewDims\[0\]"),
        (lambda: api.aclrtMalloc(np.float32(1.5), 0), TypeError, "size must be"),
        (lambda: api.aclrtMallocPhysical(np.float32(1.5), 0, 0), TypeError, "float32"),
        (lambda: api.aclrtMalloc(-1, 0), OverflowError, "size is -1"),
        (lambda: api.aclrtSynchronizeStream("s"), TypeError, "stream must be an int or None"),
        (lambda: api.aclnnAddCustom(None, 2**64, 1, 1), OverflowError, "workspaceSize is"),
        (lambda: api.aclInit("a\0b"), ValueError, "configPath"),
        (lambda: api.aclCreateScalar(1.5, api.ACL_INT32), ValueError, "int32 cannot hold"),
        (lambda: api.aclCreateScalar(300, api.ACL_UINT8), ValueError, "uint8 cannot hold"),
        (lambda: api.aclCreateScalar("1", api.ACL_FLOAT), TypeError, "must be a number"),
    ],
)
def test_bad_arguments_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize(
    "source", [b"abcdefgh", memoryview(b"abcdefgh"), array.array("h", b"abcdefgh")]
)
def test_any_buffer_is_a_host_address(memory, source):
    api.aclrtMemcpy(np.uint64(memory), 64, source, 8, TO_DEVICE)
    target = bytearray(8)
    api.aclrtMemcpy(target, 8, memory, 8, TO_HOST)
    assert target == b"abcdefgh"


@pytest.mark.parametrize(
    ("target", "error", "message"),
    [
        (bytearray(15), ValueError, "dst holds 15 bytes, but the call would touch 16"),
        (bytes(16), ValueError, "dst must be writable"),
        (np.zeros(32)[::2], ValueError, "C-contiguous"),
        (np.array([None, None]), TypeError, "Python objects"),
        (memoryview(np.array([None, None])), TypeError, "Python objects"),
        ([0] * 16, TypeError, "dst must be an address"),
    ],
)
def test_buffers_are_checked(memory, target, error, message):
    with pytest.raises(error, match=message):
        api.aclrtMemcpy(target, 64, memory, 16, TO_HOST)


def test_a_size_that_only_has_an_index_is_checked_too(memory):
    size = type("Size", (), {"__index__": lambda _: 16})()
    with pytest.raises(ValueError, match="would touch"):
        api.aclrtMemcpy(bytearray(15), 64, memory, size, TO_HOST)


def test_two_dimensional_copies_count_their_gaps(memory):
    api.aclrtMemset(memory, 64, 7, 64)
    with pytest.raises(ValueError, match="would touch 10"):
        api.aclrtMemcpy2d(bytearray(9), 4, memory, 2, 2, 3, TO_HOST)
    target = bytearray(10)
    api.aclrtMemcpy2d(target, 4, memory, 2, 2, 3, TO_HOST)
    assert list(target) == [7, 7, 0, 0, 7, 7, 0, 0, 7, 7]


def test_a_queued_copy_keeps_its_destination(stream, memory):
    api.aclrtLaunchCallback(id, None, api.ACL_CALLBACK_BLOCK, stream)
    target = np.zeros(16, np.uint8)
    alive = weakref.ref(target)
    api.aclrtMemcpyAsync(target, 16, memory, 16, TO_HOST, stream)
    del target
    assert alive() is not None
    api.aclrtProcessReport(10_000)
    api.aclrtSynchronizeStream(stream)
    assert alive() is None


def test_callbacks_stay_alive_and_may_raise(stream, monkeypatch):
    seen, reported = [], []
    monkeypatch.setattr(sys, "unraisablehook", lambda u: reported.append(u.exc_type))
    for divisor in (0, 4):
        api.aclrtLaunchCallback(
            lambda data: seen.append(1 / data[0]), [divisor], api.ACL_CALLBACK_BLOCK, stream
        )
    gc.collect()
    api.aclrtProcessReport(10_000)
    api.aclrtProcessReport(10_000)
    api.aclrtSynchronizeStream(stream)
    assert (seen, reported) == ([0.25], [ZeroDivisionError])


def test_imports_are_lazy_and_state_is_shared():
    script = """
import ctypes, sys, pyacl
assert "_cffi_backend" not in sys.modules
assert ctypes.CDLL("libascendcl.so").aclInit(None) == 0
pyacl.api.aclrtSetDevice(0)
assert "numpy" not in sys.modules
"""
    run([sys.executable, "-P", "-c", script])


def test_a_device_stands_for_the_properties_of_physical_memory(stream):
    size = api.aclrtMemGetAllocationGranularity(0, api.ACL_RT_MEM_ALLOC_GRANULARITY_MINIMUM)
    address = api.aclrtReserveMemAddress(size, 0, None, 0)
    handle = api.aclrtMallocPhysical(size, 0, 0)
    api.aclrtMapMem(address, size, 0, handle, 0)
    api.aclrtMemset(address, size, 7, size)
    last = bytearray(1)
    api.aclrtMemcpy(last, 1, address + size - 1, 1, TO_HOST)
    assert last == b"\7"
    api.aclrtReleaseMemAddress(address)
    api.aclrtFreePhysical(handle)
    with pytest.raises(AclError, match=r"location\.id is 5"):
        api.aclrtMallocPhysical(size, 5, 0)

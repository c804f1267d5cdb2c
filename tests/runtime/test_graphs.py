"""Graphs through pyacl.api. tests/runtime/c/graphs.c has the rules."""

import sys

import numpy as np
import pytest

from pyacl import AclError, Device, Stream, Tensor, api
from support.toolkit import run


def test_a_copy_is_captured_and_replayed():
    with Device(0), Stream() as stream:
        x = Tensor(np.zeros(4, np.uint8))
        x.numpy()
        api.aclmdlRICaptureBegin(stream.handle, api.ACL_MODEL_RI_CAPTURE_MODE_THREAD_LOCAL)
        status, begun = api.aclmdlRICaptureGetInfo(stream.handle)
        api.aclrtMemcpyAsync(x.address, 4, b"abcd", 4, api.ACL_MEMCPY_DEFAULT, stream.handle)
        graph = api.aclmdlRICaptureEnd(stream.handle)
        assert (status, begun) == (api.ACL_MODEL_RI_CAPTURE_STATUS_ACTIVE, graph)
        assert not x.numpy().any()
        api.aclmdlRIExecuteAsync(graph, stream.handle)
        api.aclmdlRIDestroy(graph)
        api.aclrtSynchronizeStream(stream.handle)
        assert x.numpy().tobytes() == b"abcd"


def test_exchanging_the_mode_gives_the_previous_one():
    relaxed = api.ACL_MODEL_RI_CAPTURE_MODE_RELAXED
    previous = api.aclmdlRICaptureThreadExchangeMode(relaxed)
    assert previous == api.ACL_MODEL_RI_CAPTURE_MODE_GLOBAL
    assert api.aclmdlRICaptureThreadExchangeMode(previous) == relaxed
    with pytest.raises(AclError, match="mode is 7"):
        api.aclmdlRICaptureThreadExchangeMode(7)


def test_a_captured_python_function_runs_in_each_replay():
    calls = []
    with Device(0), Stream() as stream:
        api.aclmdlRICaptureBegin(stream.handle, api.ACL_MODEL_RI_CAPTURE_MODE_THREAD_LOCAL)
        api.aclrtLaunchHostFunc(stream.handle, calls.append, "call")
        graph = api.aclmdlRICaptureEnd(stream.handle)
        for _ in range(3):
            api.aclmdlRIExecuteAsync(graph, stream.handle)
        api.aclmdlRIDestroy(graph)
    assert calls == 3 * ["call"]


def test_a_wait_that_nobody_answers_does_not_hang_the_exit():
    script = """
from pyacl import api
api.aclInit(None)
api.aclrtSetDevice(0)
api.aclrtStreamWaitEvent(None, api.aclrtCreateEventWithFlag(api.ACL_EVENT_EXTERNAL))
"""
    result = run([sys.executable, "-P", "-c", script], check=False)
    assert result.returncode == 1
    assert "external event that nobody recorded" in result.stderr

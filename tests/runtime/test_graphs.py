"""Graphs through pyacl.api. tests/runtime/c/graphs.c has the rules."""

import numpy as np
import pytest

from pyacl import AclError, Device, Stream, Tensor, api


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

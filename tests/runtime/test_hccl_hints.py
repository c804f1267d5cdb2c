"""The calls that prepare a chip for a communicator change nothing, and refuse what makes no sense."""

import numpy as np
import pytest

from pyacl import AclError, api

BYTES = 16


@pytest.fixture
def comm():
    (made,) = api.HcclCommInitAll([0])
    yield made
    api.HcclCommDestroy(made)


@pytest.fixture
def memory():
    address = api.aclrtMalloc(2 * BYTES, 0)
    yield address
    api.aclrtFree(address)


def test_hinted_memory_works_as_any_other(comm, memory):
    api.HcclCommSetMemoryRange(comm, memory, 2 * BYTES, 0, 1)
    api.HcclCommActivateCommMemory(comm, memory, BYTES, 0, None, 0)
    window = api.HcclCommRegister(comm, memory, BYTES, 0)
    api.HcclCommExchangeMem(comm, window, [0])
    api.HcclCommWorkingDevNicSet(comm, [0], [True])
    api.HcclCommResume(comm)

    sent, received = np.arange(4, dtype=np.float32), np.zeros(4, np.float32)
    api.aclrtMemcpy(memory, BYTES, sent, BYTES, api.ACL_MEMCPY_HOST_TO_DEVICE)
    api.HcclAllGather(memory, memory + BYTES, 4, api.HCCL_DATA_TYPE_FP32, comm, None)
    api.aclrtSynchronizeStream(None)
    api.aclrtMemcpy(received, BYTES, memory + BYTES, BYTES, api.ACL_MEMCPY_DEVICE_TO_HOST)
    np.testing.assert_array_equal(received, sent)

    api.HcclCommDeregister(comm, window)
    api.HcclCommDeactivateCommMemory(comm, memory)
    api.HcclCommUnsetMemoryRange(comm, memory)


@pytest.mark.parametrize(
    ("call", "arguments", "text"),
    [
        (api.HcclCommSetMemoryRange, (None, BYTES, 0, 0), "virPtr is null"),
        (api.HcclCommUnsetMemoryRange, (None,), "virPtr is null"),
        (api.HcclCommActivateCommMemory, (None, BYTES, 0, None, 0), "virPtr is null"),
        (api.HcclCommDeactivateCommMemory, (None,), "virPtr is null"),
        (api.HcclCommRegister, (None, BYTES, 0), "addr is null"),
        (api.HcclCommDeregister, (None,), "window is null"),
        (api.HcclCommExchangeMem, (64, [0, 1]), r"peerRanks\[1\] is 1; list ranks from 0 to 0"),
        (api.HcclCommWorkingDevNicSet, ([3], [False]), r"ranks\[0\] is 3"),
    ],
)
def test_bad_arguments_are_named(comm, call, arguments, text):
    with pytest.raises(AclError, match=f"{call.__name__}: {text}"):
        call(comm, *arguments)
    with pytest.raises(AclError, match=f"{call.__name__}: comm "):
        call(comm ^ 1 << 40, *arguments)

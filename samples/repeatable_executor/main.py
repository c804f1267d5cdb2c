"""main.c on pyacl.api: plans z = x + y once, and launches it on each of several batches."""

import sys

import numpy as np

from pyacl import api

BATCHES, SHAPE = 4, (2048,)


def main() -> int:
    host = np.random.default_rng(1).uniform(1, 100, (BATCHES, 3, *SHAPE)).astype(np.float32)
    expected = host[:, 0] + host[:, 1]

    api.aclInit(None)
    api.aclrtSetDevice(0)
    device = api.aclrtMalloc(host.nbytes, api.ACL_MEM_MALLOC_HUGE_FIRST)
    api.aclrtMemcpy(device, host.nbytes, host, host.nbytes, api.ACL_MEMCPY_HOST_TO_DEVICE)

    tensors = [
        api.aclCreateTensor(SHAPE, api.ACL_FLOAT, None, 0, api.ACL_FORMAT_ND, SHAPE, None)
        for _ in "xyz"
    ]
    size, executor = api.aclnnAddCustomGetWorkspaceSize(*tensors)
    api.aclSetAclOpExecutorRepeatable(executor)
    workspace = api.aclrtMalloc(size, api.ACL_MEM_MALLOC_HUGE_FIRST) if size else None

    # Each launch keeps the addresses that it had, so there is no need to wait between them.
    for batch in range(BATCHES):
        for index, tensor in enumerate(tensors):
            address = device + batch * host.strides[0] + index * host.strides[1]
            api.aclSetTensorAddr(executor, index, tensor, address)
        api.aclnnAddCustom(workspace, size, executor, None)
    api.aclDestroyAclOpExecutor(executor)
    api.aclrtSynchronizeStream(None)
    api.aclrtMemcpy(host, host.nbytes, device, host.nbytes, api.ACL_MEMCPY_DEVICE_TO_HOST)

    for tensor in tensors:
        api.aclDestroyTensor(tensor)
    api.aclrtFree(device)
    if workspace is not None:
        api.aclrtFree(workspace)
    api.aclrtResetDevice(0)
    api.aclFinalize()

    wrong = np.count_nonzero(host[:, 2] != expected)
    print("test failed" if wrong else "test pass")
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())

"""main.c, line for line, on pyacl.api. A call that fails raises pyacl.AclError."""

import sys

import numpy as np
from numpy.typing import NDArray

from pyacl import api

SHAPE = (8, 2048)


def create_tensor(host: NDArray[np.float32]) -> tuple[int, int]:
    device = api.aclrtMalloc(host.nbytes, api.ACL_MEM_MALLOC_HUGE_FIRST)
    api.aclrtMemcpy(device, host.nbytes, host, host.nbytes, api.ACL_MEMCPY_HOST_TO_DEVICE)
    tensor = api.aclCreateTensor(SHAPE, api.ACL_FLOAT, None, 0, api.ACL_FORMAT_ND, SHAPE, device)
    return tensor, device


def main() -> int:
    x, y = np.random.default_rng(1).uniform(1, 100, (2, *SHAPE)).astype(np.float32)
    z = np.zeros_like(x)

    api.aclInit(None)
    api.aclrtSetDevice(0)
    stream = api.aclrtCreateStream()

    x_tensor, x_device = create_tensor(x)
    y_tensor, y_device = create_tensor(y)
    z_tensor, z_device = create_tensor(z)

    # Phase one checks the arguments and plans. Phase two queues the work.
    size, executor = api.aclnnAddCustomGetWorkspaceSize(x_tensor, y_tensor, z_tensor)
    workspace = None
    if size > 0:
        workspace = api.aclrtMalloc(size, api.ACL_MEM_MALLOC_HUGE_FIRST)
    api.aclnnAddCustom(workspace, size, executor, stream)
    api.aclrtSynchronizeStream(stream)
    api.aclrtMemcpy(z, z.nbytes, z_device, z.nbytes, api.ACL_MEMCPY_DEVICE_TO_HOST)

    api.aclDestroyTensor(x_tensor)
    api.aclDestroyTensor(y_tensor)
    api.aclDestroyTensor(z_tensor)
    api.aclrtFree(x_device)
    api.aclrtFree(y_device)
    api.aclrtFree(z_device)
    if workspace is not None:
        api.aclrtFree(workspace)
    api.aclrtDestroyStream(stream)
    api.aclrtResetDevice(0)
    api.aclFinalize()

    wrong = np.count_nonzero(z != x + y)
    print("test failed" if wrong else "test pass")
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())

"""AddCustom's operands on the device, for benchmarks that launch it."""

import numpy as np

from harness import require
from pyacl import api


class AddJob:
    """On exit, checks the sums and frees everything."""

    def __init__(self, *shape: int) -> None:
        random = np.random.default_rng(0)
        self.x, self.y = (1 + 99 * random.random(shape, np.float32) for _ in range(2))
        self.stream = api.aclrtCreateStream()
        size = self.x.nbytes
        self.addresses = [api.aclrtMalloc(size, api.ACL_MEM_MALLOC_HUGE_FIRST) for _ in range(3)]
        for address, host in zip(self.addresses[:2], (self.x, self.y), strict=True):
            api.aclrtMemcpy(address, size, host, size, api.ACL_MEMCPY_HOST_TO_DEVICE)
        self.tensors = [
            api.aclCreateTensor(shape, api.ACL_FLOAT, None, 0, api.ACL_FORMAT_ND, shape, address)
            for address in self.addresses
        ]

    def launch(self) -> None:
        """Plans, executes and synchronises."""
        x, y, z = self.tensors
        size, executor = api.aclnnAddCustomGetWorkspaceSize(x, y, z)
        api.aclnnAddCustom(None, size, executor, self.stream)
        api.aclrtSynchronizeStream(self.stream)

    def check_and_clear(self) -> None:
        z = np.empty_like(self.x)
        api.aclrtMemcpy(z, z.nbytes, self.addresses[2], z.nbytes, api.ACL_MEMCPY_DEVICE_TO_HOST)
        require(np.array_equal(z, self.x + self.y), f"the sums at {z.shape}")
        api.aclrtMemset(self.addresses[2], z.nbytes, 0, z.nbytes)

    def __enter__(self) -> "AddJob":
        return self

    def __exit__(self, error: object, *_: object) -> None:
        if error is None:
            self.check_and_clear()
        for tensor, address in zip(self.tensors, self.addresses, strict=True):
            api.aclDestroyTensor(tensor)
            api.aclrtFree(address)
        api.aclrtDestroyStream(self.stream)

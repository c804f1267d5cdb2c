"""Run AddCustom on 8 x 2048 float32 and verify it.

Prints the instruction set used, then `test pass` if every sum equals the host's exactly.
"""

import argparse
from contextlib import ExitStack

_SHAPE = (8, 2048)


def main(_: argparse.Namespace) -> int:
    import numpy as np

    from pyacl import api

    x, y = np.random.default_rng().uniform(1, 100, (2, *_SHAPE)).astype(np.float32)
    z = np.zeros_like(x)
    with ExitStack() as cleanup:
        api.aclInit(None)
        cleanup.callback(api.aclFinalize)
        api.aclrtSetDevice(0)
        cleanup.callback(api.aclrtResetDevice, 0)
        stream = api.aclrtCreateStream()
        cleanup.callback(api.aclrtDestroyStream, stream)
        print(f"AddCustom, 8 x 2048 float32, ISA {api.pyaclGetIsa()}")

        tensors = []
        for array in (x, y, z):
            address = api.aclrtMalloc(array.nbytes, api.ACL_MEM_MALLOC_HUGE_FIRST)
            cleanup.callback(api.aclrtFree, address)
            api.aclrtMemcpy(address, x.nbytes, array, x.nbytes, api.ACL_MEMCPY_HOST_TO_DEVICE)
            tensor = api.aclCreateTensor(
                _SHAPE, api.ACL_FLOAT, None, 0, api.ACL_FORMAT_ND, _SHAPE, address
            )
            cleanup.callback(api.aclDestroyTensor, tensor)
            tensors.append(tensor)

        # Contiguous tensors need no workspace.
        size, executor = api.aclnnAddCustomGetWorkspaceSize(*tensors)
        api.aclnnAddCustom(None, size, executor, stream)
        api.aclrtSynchronizeStream(stream)
        api.aclrtMemcpy(z, z.nbytes, address, z.nbytes, api.ACL_MEMCPY_DEVICE_TO_HOST)

    wrong = np.count_nonzero(z != x + y)
    print(f"test failed: {wrong} of {z.size} sums are wrong" if wrong else "test pass")
    return 1 if wrong else 0

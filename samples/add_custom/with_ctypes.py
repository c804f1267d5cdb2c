"""AddCustom with the standard library alone. Run it as `pyacl run python with_ctypes.py`."""

import ctypes
import random
import sys
from ctypes import byref, c_float, c_int64, c_size_t, c_uint64, c_void_p

ACL_FLOAT, ACL_FORMAT_ND, HUGE_FIRST, HOST_TO_DEVICE, DEVICE_TO_HOST = 0, 2, 0, 1, 2
COUNT = 8 * 2048
SHAPE, RANK, BYTES = (c_int64 * 2)(8, 2048), c_uint64(2), c_size_t(4 * COUNT)

runtime = ctypes.CDLL("libascendcl.so")
objects = ctypes.CDLL("libnnopbase.so")
operators = ctypes.CDLL("libcust_opapi.so")
runtime.aclGetRecentErrMsg.restype = ctypes.c_char_p
objects.aclCreateTensor.restype = c_void_p


def check(status: int) -> None:
    if status != 0:
        sys.exit(f"error {status}: {runtime.aclGetRecentErrMsg().decode()}")


x, y, z = ((c_float * COUNT)(*(random.uniform(1, 100) for _ in range(COUNT))) for _ in range(3))

stream = c_void_p()
check(runtime.aclInit(None))
check(runtime.aclrtSetDevice(0))
check(runtime.aclrtCreateStream(byref(stream)))

addresses, tensors = [], []
for host in (x, y, z):
    address = c_void_p()
    check(runtime.aclrtMalloc(byref(address), BYTES, HUGE_FIRST))
    check(runtime.aclrtMemcpy(address, BYTES, host, BYTES, HOST_TO_DEVICE))
    tensor = objects.aclCreateTensor(
        SHAPE, RANK, ACL_FLOAT, None, c_int64(0), ACL_FORMAT_ND, SHAPE, RANK, address
    )
    addresses.append(address)
    tensors.append(c_void_p(tensor))

# Contiguous tensors need no workspace.
size, executor = c_uint64(), c_void_p()
check(operators.aclnnAddCustomGetWorkspaceSize(*tensors, byref(size), byref(executor)))
check(operators.aclnnAddCustom(None, size, executor, stream))
check(runtime.aclrtSynchronizeStream(stream))
check(runtime.aclrtMemcpy(z, BYTES, addresses[2], BYTES, DEVICE_TO_HOST))

for tensor, address in zip(tensors, addresses, strict=True):
    check(objects.aclDestroyTensor(tensor))
    check(runtime.aclrtFree(address))
check(runtime.aclrtDestroyStream(stream))
check(runtime.aclrtResetDevice(0))
check(runtime.aclFinalize())

if list(z) != [c_float(a + b).value for a, b in zip(x, y, strict=True)]:
    sys.exit("test failed")
print("test pass")

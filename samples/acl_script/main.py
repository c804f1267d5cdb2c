"""Add, in the style of existing scripts: pyacl run python main.py"""

import sys
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from pyacl import acl
else:
    import acl

ACL_FLOAT, ACL_FORMAT_ND, HUGE_FIRST, HOST_TO_DEVICE, DEVICE_TO_HOST = 0, 2, 0, 1, 2


def check(status: int) -> None:
    if status != 0:
        sys.exit(f"error {status}: {acl.get_recent_err_msg()}")


x, y = np.random.default_rng(1).uniform(1, 100, (2, 8, 2048)).astype(np.float32)
z = np.zeros_like(x)
size = z.nbytes

check(acl.init())
check(acl.rt.set_device(0))
stream, status = acl.rt.create_stream()
check(status)

addresses, descs, buffers = [], [], []
for array in (x, y, z):
    address, status = acl.rt.malloc(size, HUGE_FIRST)
    check(status)
    check(acl.rt.memcpy(address, size, acl.util.numpy_to_ptr(array), size, HOST_TO_DEVICE))
    addresses.append(address)
    descs.append(acl.create_tensor_desc(ACL_FLOAT, list(array.shape), ACL_FORMAT_ND))
    buffers.append(acl.create_data_buffer(address, size))

attr = acl.op.create_attr()
check(acl.op.execute_v2("Add", descs[:2], buffers[:2], descs[2:], buffers[2:], attr, stream))
check(acl.rt.synchronize_stream(stream))
check(acl.rt.memcpy(acl.util.numpy_to_ptr(z), size, addresses[2], size, DEVICE_TO_HOST))

check(acl.op.destroy_attr(attr))
for address, desc, buffer in zip(addresses, descs, buffers, strict=True):
    check(acl.destroy_data_buffer(buffer))
    check(acl.destroy_tensor_desc(desc))
    check(acl.rt.free(address))
check(acl.rt.destroy_stream(stream))
check(acl.rt.reset_device(0))
check(acl.finalize())

np.testing.assert_array_equal(z, x + y)
print("test pass")

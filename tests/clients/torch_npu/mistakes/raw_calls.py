"""ACL's own calls on a stream of PyTorch's, which can overtake the wheel's launch queue."""

import ctypes

import torch

from mistakes import correct, mistake

ON_DEVICE, TO_HOST = 3, 2


def call(name, *arguments):
    function = getattr(ctypes.CDLL("libascendcl.so"), name)
    assert function(*map(ctypes.c_uint64, arguments)) == 0


@mistake("stream-race", fix="npu_stream", needs_queue=True)
def launch_on_a_kept_handle(mended):
    copy = torch.zeros(1000, device="npu")
    handle = torch.npu.current_stream().npu_stream
    x = torch.ones(1000, device="npu") * 2  # earlier
    if mended:
        handle = torch.npu.current_stream().npu_stream
    arguments = map(ctypes.c_uint64, (copy.data_ptr(), 4000, x.data_ptr(), 4000, ON_DEVICE, handle))
    ctypes.CDLL("libascendcl.so").aclrtMemcpyAsync(*arguments)  # found


@mistake("missing-sync", needs_queue=True)
def wait_on_a_kept_handle(mended):
    host = torch.zeros(1000)
    handle = torch.npu.current_stream().npu_stream
    x = torch.ones(1000, device="npu") * 2  # earlier
    call("aclrtSynchronizeStream", torch.npu.current_stream().npu_stream if mended else handle)
    arguments = map(ctypes.c_uint64, (host.data_ptr(), 4000, x.data_ptr(), 4000, TO_HOST))
    ctypes.CDLL("libascendcl.so").aclrtMemcpy(*arguments)  # found


@correct
def the_wheel_follows_a_raw_launch():
    x, host = torch.empty(1000, device="npu"), torch.ones(1000)
    handle = torch.npu.current_stream().npu_stream
    unrelated = torch.ones(1000, device="npu")
    call("aclrtMemsetAsync", x.data_ptr(), 4000, 0, 4000, handle)
    call("aclrtSynchronizeStream", handle)
    call("aclrtMemcpy", host.data_ptr(), 4000, x.data_ptr(), 4000, TO_HOST)
    call("aclrtMemsetAsync", x.data_ptr(), 4000, 0, 4000, handle)
    assert (x + unrelated).sum().item() == 1000
    assert host.sum() == 0

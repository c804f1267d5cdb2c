"""The typed layer's ordering, contexts and lifetimes."""

import gc
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest

from pyacl import Device, Event, Stream, Tensor, api, ops
from support.toolkit import run

PRELUDE = """
import threading, numpy as np, pytest
from pyacl import AclError, Device, Event, Stream, Tensor, api, ops
"""


def in_new_process(script, **env):
    result = run([sys.executable, "-P", "-c", PRELUDE + script], env, timeout=60)
    assert result.stderr == ""


@contextmanager
def held_back(stream):
    """Nothing queued on `stream` runs until the block ends."""
    api.aclrtSetDevice(0)
    thread, handle = threading.get_ident(), stream.handle
    api.aclrtSubscribeReport(thread, handle)
    api.aclrtLaunchCallback(id, None, api.ACL_CALLBACK_BLOCK, handle)
    try:
        yield
    finally:
        api.aclrtProcessReport(10_000)
        api.aclrtUnSubscribeReport(thread, handle)
        api.aclrtResetDevice(0)


def free_bytes():
    gc.collect()
    return Device().memory_info()[0]


def test_memory_is_kept_until_its_work_is_done():
    Device().synchronize()
    before = free_bytes()
    with Stream() as stream, held_back(stream):
        Tensor.zeros(1024) + 1
        assert free_bytes() == before - 2 * 4096
        assert not stream.query()
    assert free_bytes() == before


def test_streams_are_ordered_where_they_share_a_tensor():
    x, first, second = Tensor([1.0]), Stream(), Stream()
    with held_back(first):
        y = ops.add(x, 1, stream=first)
        ops.mul_(x, 10, stream=second)
        z = ops.add(x, y, stream=second)
        assert not second.query()
    del first, second
    assert z.item() == 12


def test_events():
    with Stream() as first, Stream() as second, Event() as start:
        start.record(first)
        with held_back(first):
            end = first.record()
            second.wait(end)
            assert not end.query()
            assert not second.query()
        assert start.elapsed_time(end) > 0
        assert end.query()


def test_use_after_close_raises():
    with Stream() as stream, Event() as event, Tensor([1, 2]) as tensor:
        assert Stream.current() is stream
        view = tensor[1]
    assert view.item() == 2
    uses = [stream.synchronize, stream.query, event.query, event.record, tensor.numpy]
    for use in [*uses, lambda: view + tensor, lambda: ops.add(view, 1, stream=stream)]:
        with pytest.raises(ValueError, match="is closed"):
            use()
    for closed in (stream, event, tensor):
        closed.close()


def test_threads_share_tensors_and_keep_their_own_contexts():
    shared = Tensor(np.ones(100_000, np.float32))

    def work(n):
        context = api.aclrtCreateContext(0)
        with Stream():
            total = sum(shared * n for _ in range(10))
        assert (total.numpy() == 10 * n).all()
        del total
        assert api.aclrtGetCurrentContext() == context
        api.aclrtDestroyContext(context)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(8)))


def test_someone_elses_init_and_finalize():
    in_new_process("""
api.aclInit(None)
old, stream, event = Tensor([1]) + 1, Stream(), Event()
api.aclFinalize()
new = Tensor([5])
for use in (old.numpy, stream.synchronize, event.query, lambda: new + old):
    with pytest.raises(AclError):
        use()
stream.close()
del old, event, use
assert (new + 1).item() == 6
""")


def test_devices_and_running_out_of_memory():
    script = """
with Device(1):
    x = Tensor.zeros(1 << 20)
assert (x + 1).device == Device(1)
with pytest.raises(ValueError, match="other is on device 1"):
    Tensor([1]) + x
for _ in range(100):
    x = x + 1
assert x[-1].item() == 100
with pytest.raises(AclError) as caught:
    Tensor.empty(1 << 30)
assert caught.value.code == 207001
"""
    in_new_process(script, PYACL_DEVICE_COUNT=2, PYACL_DEVICE_MEMORY="16M")


def test_a_read_behind_the_readers_own_callback_is_refused():
    in_new_process("""
stream = Stream()
api.aclrtSubscribeReport(threading.get_ident(), stream.handle)
api.aclrtLaunchCallback(id, None, api.ACL_CALLBACK_BLOCK, stream.handle)
x = ops.add(Tensor([1]), 1, stream=stream)
with pytest.raises(AclError, match="waiting for this very thread"):
    x.numpy()
api.aclrtProcessReport(-1)
""")

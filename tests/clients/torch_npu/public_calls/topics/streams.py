"""Streams, events and marks."""

import contextlib
import ctypes
import time

import pytest
import torch
from torch_npu import npu

from public_calls import cases

covers = cases.of("npu")


def count_slowly():
    """Queues enough work to outlast the call, and gives a tensor that will be full of 5."""
    total = torch.zeros(1 << 20, device="npu")
    for _ in range(5):
        total += 1
    return total


STREAM_METHODS = """query synchronize wait_event wait_stream record_event priority_range
    set_data_preprocess_stream"""


@covers(STREAM_METHODS, classes="Stream SyncLaunchStream")
def ordering(kind):
    stream = getattr(npu, kind)()
    stream.set_data_preprocess_stream(False)
    total = count_slowly()
    stream.wait_stream(npu.current_stream())
    stream.wait_event(npu.current_stream().record_event())
    with npu.stream(stream):
        doubled = total + total
    done = stream.record_event()
    stream.synchronize()
    assert stream.query()
    assert done.query()
    assert torch.all(doubled.cpu() == 10)
    with pytest.raises(RuntimeError, match=r"NPU does not support Stream\.priority_range"):
        stream.priority_range()


@covers(STREAM_METHODS, classes="ExternalStream")
def a_stream_from_c(kind):
    npu.set_device(0)
    runtime, handle = ctypes.CDLL("libascendcl.so"), ctypes.c_void_p()
    assert runtime.aclrtCreateStream(ctypes.byref(handle)) == 0
    stream, own = getattr(npu, kind)(handle.value), npu.current_stream()
    stream.set_data_preprocess_stream(False)
    with npu.stream(stream):
        total = count_slowly()
    assert runtime.aclrtSynchronizeStream(handle) == 0
    assert torch.all(total.cpu() == 5)
    for call in (
        stream.query,
        stream.synchronize,
        stream.record_event,
        stream.priority_range,
        lambda: stream.wait_stream(own),
        lambda: stream.wait_event(own.record_event()),
    ):
        with pytest.raises(RuntimeError, match=r"(?i)external NPU stream|NPU does not support"):
            call()


@covers("current_stream default_stream set_stream stream StreamContext")
def choosing():
    first, second, default = npu.Stream(), npu.Stream(1, priority=-1), npu.default_stream()
    assert npu.current_stream() == default != first
    with npu.stream(first):
        assert npu.current_stream() == first
        with npu.StreamContext(second):
            assert npu.current_stream(1) == second
    assert npu.current_stream(0) == default
    npu.set_stream(first)
    assert npu.current_stream(0) == first


@covers(
    """Event Event.record Event.wait Event.query Event.synchronize Event.elapsed_time
    Event.recorded_time Event.reset"""
)
def events():
    start, end, other = npu.Event(enable_timing=True), npu.Event(enable_timing=True), npu.Stream()
    before = time.monotonic_ns() // 1000
    start.record()
    total = count_slowly()
    end.record()
    end.wait(other)
    with npu.stream(other):
        assert torch.all(total.cpu() == 5)
    end.synchronize()
    assert end.query()
    first, last = start.recorded_time(), end.recorded_time()
    assert before <= first < last <= time.monotonic_ns() // 1000
    assert start.elapsed_time(end) * 1000 == pytest.approx(last - first, rel=1e-6, abs=1)
    with contextlib.suppress(RuntimeError):  # older releases reset only external events
        end.reset(other)
    assert start.query()


@covers("Event.query")
def an_event_can_be_the_first_use_of_a_device():
    event = torch.Event("npu")
    event.record()
    event.synchronize()
    assert event.query()
    assert torch.all(count_slowly().cpu() == 5)


@covers("Event.ipc_handle Event.from_ipc_handle")
def shared_events():
    event = npu.Event(interprocess=True)
    opened = npu.Event.from_ipc_handle(0, event.ipc_handle())
    count_slowly()
    event.record()
    opened.synchronize()
    assert event.query()


@covers(
    """ExternalEvent ExternalEvent.record ExternalEvent.wait ExternalEvent.reset ExternalEvent.query
    ExternalEvent.synchronize ExternalEvent.elapsed_time ExternalEvent.recorded_time
    ExternalEvent.ipc_handle ExternalEvent.from_ipc_handle"""
)
def external_events():
    event, other, x = npu.ExternalEvent(), npu.Stream(), torch.zeros(3).npu()
    with npu.stream(other):
        event.wait()
        event.reset()
        y = x + 1
    assert not other.query()
    x.fill_(4)
    event.record()
    other.synchronize()
    assert y.tolist() == [5] * 3
    word = ctypes.c_void_p(event.npu_event)
    if ctypes.CDLL("libascendcl.so").aclrtMemFlush(word, ctypes.c_size_t(1)) != 0:
        event.synchronize()
        return
    # This release keeps the flag in device memory, and passes that off as an event.
    calls = [event.query, event.synchronize, event.recorded_time, lambda: event.elapsed_time(event)]
    if hasattr(event, "ipc_handle"):
        calls.append(event.ipc_handle)
        shared = npu.Event(interprocess=True)
        assert event.from_ipc_handle(0, shared.ipc_handle()).device.index == 0
    for call in calls:
        with pytest.raises(RuntimeError, match="107017"):
            call()


@covers("set_sync_debug_mode get_sync_debug_mode")
def a_wait_can_be_made_an_error():
    x = torch.ones(1).npu()
    npu.set_sync_debug_mode("error")
    assert npu.get_sync_debug_mode() == 2
    with pytest.raises(RuntimeError, match="synchronizing"):
        npu.current_stream().synchronize()
    npu.set_sync_debug_mode("default")
    assert x.item() == 1


@covers("set_task_queue_enable get_task_queue_enable")
def the_launch_queue_can_be_switched():
    x = torch.zeros(3).npu()
    for mode in (1, 2, 0):
        npu.set_task_queue_enable(mode)
        assert npu.get_task_queue_enable() == mode
        x += 1
    assert x.tolist() == [3] * 3


@covers(
    """mstx mstx.mark mstx.range_start mstx.range_end mstx.mstx_range mstx.range_push mstx.range_pop
    mstx.annotate"""
)
def marks_outside_a_profile_change_nothing():
    x = torch.ones(3).npu()
    for stream in (None, npu.current_stream()):
        npu.mstx.mark("here", stream)
        npu.mstx.range_end(npu.mstx.range_start("range", stream))
        x = npu.mstx.mstx_range("call", stream)(torch.add)(x, 1)
        if hasattr(npu.mstx, "range_push"):
            npu.mstx.range_push("nested", stream)
            npu.mstx.range_pop()
        if hasattr(npu.mstx, "annotate"):
            with npu.mstx.annotate("block", stream):
                x = x * 1
    assert x.tolist() == [3] * 3

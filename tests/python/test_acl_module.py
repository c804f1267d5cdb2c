"""The calling convention of `import acl` scripts."""

import ctypes
import logging
import sys
import threading

import numpy as np
import pytest

from pyacl import acl
from pyacl._toolkit import PREFIX
from support.toolkit import run

FLOAT, INT64, ND, TO_DEVICE, TO_HOST = 0, 9, 2, 1, 2


def ok(result):
    *values, status = result if isinstance(result, tuple) else (result,)
    assert status == 0, acl.get_recent_err_msg()
    return values[0] if len(values) == 1 else values


@pytest.fixture
def stream():
    assert acl.init() in (0, 100002)
    ok(acl.rt.set_device(0))
    handle = ok(acl.rt.create_stream())
    yield handle
    ok(acl.rt.destroy_stream(handle))


def test_the_name_acl_exists_only_in_the_toolkits_environment(tmp_path):
    script = """
import acl.rt, pyacl.acl
from acl.util import bytes_to_ptr
from acl import op
assert acl is pyacl.acl and op is pyacl.acl.op and acl.rt is pyacl.acl.rt
assert acl.rt.get_device_count() == (1, 0) and acl.get_soc_name() == "Ascend910B2"
assert acl.rt.malloc(8, 0)[1] != 0
assert (acl.init("absent.json"), acl.init(), acl.init(), acl.finalize()) == (100003, 0, 100002, 0)
"""
    run([sys.executable, "-c", script], {"PYTHONPATH": PREFIX / "python/site-packages"})
    plain = run([sys.executable, "-c", "import acl"], activate=False, check=False, cwd=tmp_path)
    assert "No module named 'acl'" in plain.stderr


@pytest.mark.parametrize("module", [acl, acl.rt, acl.op, acl.util], ids=lambda m: m.__name__)
def test_nothing_raises(module):
    calls = [f for n, f in vars(module).items() if n[0] != "_" and hasattr(f, "__wrapped__")]
    assert len(calls) > 5
    for call in calls:
        for count in range(1, 9):
            call(*[object()] * count)


def test_failures_keep_the_shape_of_results_and_have_messages(stream):
    assert acl.rt.malloc("8", 0) == (0, 100000)
    assert "size must be" in acl.get_recent_err_msg()
    assert acl.rt.malloc(1 << 60, 0) == (0, 207001)
    assert "out of memory" in acl.get_recent_err_msg()
    assert acl.rt.get_mem_info(99)[:2] == (0, 0)
    assert acl.rt.synchronize_stream(12345) == 107017
    assert acl.create_tensor_desc(FLOAT, ["x"], ND) == 0
    assert "dims[0]" in acl.get_recent_err_msg()
    free, total = ok(acl.rt.get_mem_info(1))
    assert 0 < free <= total


def test_memset_takes_every_kind_of_memory(stream):
    array, raw, text = np.zeros(8, np.uint8), ctypes.create_string_buffer(4), bytes(5)
    ok(acl.rt.memset(acl.util.numpy_to_ptr(array), 8, 0x107, 6))
    ok(acl.rt.memset(ctypes.addressof(raw), 4, -1, 3))
    ok(acl.rt.memset_async(acl.util.bytes_to_ptr(text), 5, 65, 4, stream))
    ok(acl.rt.synchronize_stream(stream))
    assert (array.tolist(), raw.raw, text) == ([7] * 6 + [0, 0], b"\xff\xff\xff\0", b"AAAA\0")
    assert acl.rt.memset(acl.util.numpy_to_ptr(array), 8, 1, 9) == 107000
    assert acl.rt.memset(0, 8, 1, 8) == 100000

    pinned, device = ok(acl.rt.malloc_host(4)), ok(acl.rt.malloc(4, 0))
    for address, free in ((pinned, acl.rt.free_host), (device, acl.rt.free)):
        ok(acl.rt.memset(address, 4, 9, 4))
        assert acl.rt.memset(address, 8, 1, 8) == 107000
        assert acl.util.ptr_to_bytes(address, 4) == b"\x09" * 4
        ok(free(address))
        assert acl.rt.memset(address, 4, 0, 4) == 107000
        assert "was freed" in acl.get_recent_err_msg()


def test_memset_and_reads_stay_inside_what_they_are_given(stream, tmp_path):
    array = np.zeros(8, np.uint8)
    tail = acl.util.numpy_to_ptr(array[6:])
    (tmp_path / "file").write_bytes(bytes(8))
    read_only = np.memmap(tmp_path / "file", mode="r").view(np.ndarray)
    for address, count, text in (
        (tail, 3, "has 2 bytes from there, not 3"),
        (4096, 8, "not all memory of this process"),
        (array.ctypes.data, 2**45, "not all memory of this process"),
        (acl.util.numpy_to_ptr(read_only), 8, "not all writable"),
    ):
        assert acl.rt.memset(address, count, 1, count) == 100000
        assert text in acl.get_recent_err_msg()
        assert acl.rt.memset_async(address, count, 1, count, stream) == 100000
    assert acl.util.ptr_to_bytes(tail, 3) is None
    assert acl.util.ptr_to_numpy(4096, (2,), 2) is None
    ok(acl.rt.memset(tail, 2, 1, 2))
    assert array.tolist() == [0] * 6 + [1, 1]


def test_addresses_and_arrays():
    array = np.arange(12, dtype=np.int32).reshape(3, 4)
    assert acl.util.numpy_to_ptr(array) == array.ctypes.data
    assert acl.util.numpy_to_ptr(array.T) == 0
    assert "contiguous" in acl.get_recent_err_msg()
    address, kept = acl.util.numpy_contiguous_to_ptr(array.T)
    view = acl.util.ptr_to_numpy(address, (4, 3), 5)
    np.testing.assert_array_equal(view, array.T, strict=True)
    assert np.shares_memory(view, kept)
    assert acl.util.ptr_to_bytes(0, 0) == b""
    assert acl.util.ptr_to_bytes(0, 4) is None
    assert acl.util.ptr_to_bytes(address, -1) is None
    assert acl.util.ptr_to_numpy(address, (2,), np.dtype(object).num) is None


def test_events(stream):
    start, end = ok(acl.rt.create_event()), ok(acl.rt.create_event())
    assert acl.rt.query_event_status(end) == (0, 0)
    for event in (start, end):
        ok(acl.rt.record_event(event, stream))
    ok(acl.rt.synchronize_event(end))
    assert acl.rt.query_event_status(end) == (1, 0)
    assert ok(acl.rt.event_elapsed_time(start, end)) >= 0
    assert [acl.rt.destroy_event(event) for event in (start, end, end)] == [0, 0, 107017]


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
@pytest.mark.parametrize("heeds_flag", [True, False])
def test_callbacks_run_on_a_started_thread_while_the_caller_waits(stream, heeds_flag):
    seen, after, stop = [], [], threading.Event()

    def serve(arguments):
        acl.rt.set_context(arguments[0])
        while not (heeds_flag and stop.is_set()):
            acl.rt.process_report(-1)
        after.append("loop")

    def note(arguments):
        seen.append((*arguments, threading.get_ident()))

    thread = ok(acl.util.start_thread(serve, [ok(acl.rt.get_context())]))
    ok(acl.rt.subscribe_report(thread, stream))
    for i in range(100):
        ok(acl.rt.launch_callback(note, [i], 1, stream))
    ok(acl.rt.synchronize_stream(stream))
    assert seen == [(i, thread) for i in range(100)]
    stop.set()
    ok(acl.util.stop_thread(thread))
    assert after == ["loop"] * heeds_flag
    assert thread not in [t.ident for t in threading.enumerate()]
    assert acl.util.stop_thread(thread) == 100000
    ok(acl.rt.unsubscribe_report(thread, stream))


def test_process_report_times_out(stream):
    assert acl.rt.process_report(0) == 107012
    ok(acl.rt.subscribe_report(threading.get_ident(), stream))
    assert [acl.rt.process_report(ms) for ms in (0, 120)] == [507012, 507012]


def test_app_log(caplog):
    with caplog.at_level(logging.DEBUG, "acl"):
        assert (acl.app_log(2, "100%s"), acl.app_log(-1, "no")) == (0, 100000)
    assert caplog.record_tuples == [("acl", logging.WARNING, "100%s")]


def test_descriptors_constants_handles_and_cast(stream):
    x, order = np.arange(6, dtype=np.float32).reshape(2, 3), np.array([1, 0])
    a, b = ok(acl.rt.malloc(24, 0)), ok(acl.rt.malloc(24, 0))
    ok(acl.rt.memcpy(a, 24, acl.util.numpy_to_ptr(x), 24, TO_DEVICE))
    kinds = (FLOAT, [2, 3]), (INT64, [2]), (FLOAT, [3, 2]), (3, [3, 2])
    descs = [acl.create_tensor_desc(*kind, ND) for kind in kinds]
    places = (a, 24), (acl.util.numpy_to_ptr(order), 16), (b, 24)
    buffers = [acl.create_data_buffer(*place) for place in places]
    assert (acl.get_tensor_desc_size(descs[0]), acl.get_tensor_desc_num_dims(descs[0])) == (24, 2)
    assert acl.get_tensor_desc_dim_v2(descs[0], 1) == (3, 0)
    assert (acl.get_data_buffer_addr(buffers[0]), acl.get_data_buffer_size(buffers[0])) == (a, 24)

    ok(acl.op.set_model_dir("no such folder"))
    ok(acl.set_tensor_const(descs[1], *places[1]))
    attr = acl.op.create_attr()
    handle = ok(acl.op.create_handle("Transpose", descs[:2], descs[2:3], attr))
    ok(acl.op.execute_with_handle(handle, buffers[:2], buffers[2:], stream))
    ok(acl.op.cast(descs[2], buffers[2], descs[3], buffers[0], 0, stream))
    ok(acl.rt.synchronize_stream(stream))
    result = bytes(24)
    ok(acl.rt.memcpy(acl.util.bytes_to_ptr(result), 24, a, 24, TO_HOST))
    assert result == x.T.astype(np.int32).tobytes()
    assert acl.op.execute_v2("Nonesuch", descs[:1], buffers[:1], descs[:1], buffers[:1], attr, 0)
    assert "Nonesuch" in acl.get_recent_err_msg()

    statuses = [acl.op.destroy_handle(handle), acl.op.destroy_attr(attr), *map(acl.rt.free, (a, b))]
    statuses += [*map(acl.destroy_tensor_desc, descs), *map(acl.destroy_data_buffer, buffers)]
    assert set(statuses) == {0}

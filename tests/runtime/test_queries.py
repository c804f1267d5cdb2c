"""What a framework asks about a device: its identity, its memory's use, and an event's time."""

import ast
import sys

import pytest

from support.toolkit import run

START = "from pyacl import api\napi.aclInit(None)\napi.aclrtSetDevice(0)\n"


def printed(program, **variables):
    result = run([sys.executable, "-P", "-c", program], {"PYACL_DEVICE_COUNT": "3", **variables})
    return ast.literal_eval(result.stdout)


def test_a_uuid_follows_its_device_into_another_process():
    program = START + "print([api.aclrtDeviceGetUuid(n) for n in range(api.aclrtGetDeviceCount())])"
    every = printed(program)
    assert len(set(every)) == 3
    assert printed(program, ASCEND_RT_VISIBLE_DEVICES="1,2") == every[1:]


def test_each_devices_memory_is_counted_now_and_at_most():
    program = """
kept = api.aclrtMalloc(4096, 0)
api.aclrtFree(api.aclrtMalloc(8192, 0))
api.aclrtMallocHost(512)
print([api.aclrtGetMemUsageInfo(device) for device in (0, 1)])"""
    assert printed(START + program) == [{"APP": (4096, 12288)}, {"APP": (0, 0)}]


def test_a_timestamp_is_of_the_monotonic_clock():
    program = """
import time
event, before = api.aclrtCreateEvent(), time.monotonic_ns() // 1000
api.aclrtRecordEvent(event, None)
api.aclrtSynchronizeEvent(event)
after = time.monotonic_ns() // 1000
print((before, api.aclrtEventGetTimestamp(event), after))"""
    before, stamp, after = printed(START + program)
    assert before <= stamp <= after


@pytest.mark.parametrize(
    ("is_allowed", "statuses"), [(False, [100001, 0, 100002]), (True, [0, 0, 100002])]
)
def test_only_a_framework_may_set_a_device_before_init(tmp_path, is_allowed, statuses):
    path = tmp_path / "acl.json"
    path.write_text('{"defaultDevice": {"default_device": "2"}}')
    program = f"""
import concurrent.futures, ctypes
from pyacl import api
c = ctypes.CDLL("libascendcl.so")
if {is_allowed}:
    c.pyacl_private_allow_early_calls()
statuses = [c.aclrtSetDevice(1), c.aclInit({bytes(path)}), c.aclInit(None)]
of_new_thread = concurrent.futures.ThreadPoolExecutor().submit(api.aclrtGetDevice).result()
print((statuses, api.aclrtGetDevice(), of_new_thread, c.aclFinalize(), c.aclrtSetDevice(1)))"""
    assert printed(program) == (statuses, 1 if is_allowed else 2, 2, 0, 100001)

"""Memory and events between processes, from Python and under the checker. c/sharing.c has more."""

import json
import sys

import pytest

from support import toolkit

CORRECT_CASES = [
    "both_sides_see_each_others_writes",
    "a_part_of_an_allocation_is_shared_and_imports_are_counted",
    "physical_memory_is_shared_wherever_it_is_mapped",
    "queued_work_and_graphs_follow_an_export",
    "no_write_is_lost_while_memory_is_exported",
    "events_order_work_in_both_directions",
    "a_wait_is_for_the_record_that_was_the_latest",
]

START = """
import os, subprocess, sys
import numpy as np
from pyacl import api

api.aclInit(None)
api.aclrtSetDevice(0)

def mapped(physical, size):
    address = api.aclrtReserveMemAddress(size, 0, None, 0)
    api.aclrtMapMem(address, size, 0, physical, 0)
    return address

def negate(source, target):
    x, y = (
        api.aclCreateTensor([4], api.ACL_FLOAT, None, 0, api.ACL_FORMAT_ND, [4], address)
        for address in (source, target)
    )
    api.aclnnNeg(None, *api.aclnnNegGetWorkspaceSize(x, y), None)
    api.aclDestroyTensor(x)
    api.aclDestroyTensor(y)
"""

IMPORTER = f"""{START}
print(api.aclrtDeviceGetBareTgid(), flush=True)
key, shareable, handle = input().split()
memory = api.aclrtIpcMemImportByKey(key, 0)
physical = api.aclrtMemImportFromShareableHandle(int(shareable), 0)
event = api.aclrtIpcOpenEventHandle(bytes.fromhex(handle))
api.aclrtMemcpy(memory, 16, np.arange(4, dtype="f"), 16, api.ACL_MEMCPY_HOST_TO_DEVICE)
negate(memory, mapped(physical, 2 << 20))
api.aclrtRecordEvent(event, None)
api.aclrtSynchronizeEvent(event)
api.aclrtDestroyEvent(event)
"""

EXPORTER = f"""{START}
importer = subprocess.Popen([sys.executable, "-Pc", sys.argv[1]], stdin=-1, stdout=-1, text=True)
pids = [int(importer.stdout.readline())]
memory, own = api.aclrtMalloc(16, 0), api.aclrtMalloc(48, 0)
physical = api.aclrtMallocPhysical(2 << 20, 0, 0)
address = mapped(physical, 2 << 20)
event = api.aclrtCreateEventWithFlag(api.ACL_EVENT_IPC)
key = api.aclrtIpcMemGetExportKey(memory, 16, 0)
api.aclrtIpcMemSetImportPid(key, pids)
shareable = api.aclrtMemExportToShareableHandle(physical, 0, 0)
api.aclrtMemSetPidToShareableHandle(shareable, pids)
importer.communicate(f"{{key}} {{shareable}} {{api.aclrtIpcGetEventHandle(event).hex()}}")
assert importer.returncode == 0

api.aclrtStreamWaitEvent(None, event)
negate(memory, own)
api.aclrtMemcpyAsync(own + 16, 16, address, 16, api.ACL_MEMCPY_DEVICE_TO_DEVICE, None)
negate(own + 16, own + 16)
negate(own + 32, own + 32)  # nobody wrote this
api.aclrtSynchronizeStream(None)
result = np.empty(8, "f")
api.aclrtMemcpy(result, 32, own, 32, api.ACL_MEMCPY_DEVICE_TO_HOST)
assert result.tolist() == [0, -1, -2, -3, 0, 1, 2, 3]
api.aclrtFree(memory), api.aclrtFree(own), api.aclrtDestroyEvent(event)
api.aclrtReleaseMemAddress(address), api.aclrtFreePhysical(physical)
"""

SPARSE = f"""{START}
def status(field):
    return next(int(s.split()[1]) << 10 for s in open("/proc/self/status") if s.startswith(field))

SIZE = 256 << 20
memory, physical = api.aclrtMalloc(SIZE, 0), api.aclrtMallocPhysical(SIZE, 0, 0)
for address in (memory, mapped(physical, SIZE)):
    api.aclrtMemset(address + SIZE // 2, 1, 1, 1)
before = status("VmRSS")
api.aclrtIpcMemImportByKey(api.aclrtIpcMemGetExportKey(memory, SIZE, 0), 0)
api.aclrtMemImportFromShareableHandle(api.aclrtMemExportToShareableHandle(physical, 0, 0), 0)
assert status("VmHWM") - before < SIZE // 4
links = [entry.path for entry in os.scandir("/proc/self/fd")]
files = [os.stat(link) for link in links if "memfd:pyacl " in os.path.realpath(link)]
assert [(file.st_nlink, 0 < file.st_blocks * 512 <= 2 << 20) for file in files] == [(0, True)] * 2
"""


def findings(folder):
    assert list(folder.glob("*.totals"))
    lines = [line for path in folder.glob("*.findings") for line in path.read_text().splitlines()]
    return [(finding["kind"], finding["count"]) for finding in map(json.loads, lines)]


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    source = toolkit.ROOT / "tests/runtime/c/sharing.c"
    return toolkit.compile_c([source], tmp_path_factory.mktemp("sharing") / "sharing")


@pytest.mark.parametrize("case", CORRECT_CASES)
def test_a_correct_program_is_clean(program, case, tmp_path):
    toolkit.run([program, case], {"PYACL_CHECK_DIR": tmp_path})
    assert findings(tmp_path) == []


def test_only_what_no_process_could_have_written_is_uninitialised(tmp_path):
    toolkit.run([sys.executable, "-Pc", EXPORTER, IMPORTER], {"PYACL_CHECK_DIR": tmp_path})
    assert findings(tmp_path) == [("uninitialized-read", 1)]


@pytest.mark.unsanitized("their shadows take memory")
@pytest.mark.parametrize("is_checked", [False, True])
def test_untouched_memory_takes_no_ram_and_its_file_has_no_name(is_checked, tmp_path):
    variables = {"PYACL_CHECK_DIR": tmp_path if is_checked else None, "PYACL_DEVICE_MEMORY": "1G"}
    toolkit.run([sys.executable, "-Pc", SPARSE], variables)

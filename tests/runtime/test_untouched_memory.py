"""A cache that is made with zeros, and barely used, takes hardly any RAM."""

import sys

import pytest

from support import toolkit

PROGRAM = """
import sys
from resource import RUSAGE_SELF, getrusage
from pyacl import api

SIZE = 512 << 20
api.aclInit(None)
api.aclrtSetDevice(0)
if sys.argv[1] == "mapped":
    memory = api.aclrtReserveMemAddress(SIZE, 0, None, 0)
    api.aclrtMapMem(memory, SIZE, 0, api.aclrtMallocPhysical(SIZE, 0, 0), 0)
else:
    memory = api.aclrtMalloc(SIZE, 0)
places = [0, 1, 5000, SIZE // 2, SIZE - 2, SIZE - 1]
for place in places:
    api.aclrtMemset(memory + place, 1, 7, 1)
before = getrusage(RUSAGE_SELF).ru_maxrss
api.aclrtMemset(memory + 1, SIZE - 1, 0, SIZE - 2)
assert getrusage(RUSAGE_SELF).ru_maxrss - before < 32 << 10
found = [bytearray(1) for _ in places]
for byte, place in zip(found, places):
    api.aclrtMemcpy(byte, 1, memory + place, 1, api.ACL_MEMCPY_DEVICE_TO_HOST)
assert b"".join(found) == bytes([7, 0, 0, 0, 0, 7]), found
"""


@pytest.mark.unsanitized("their shadows take memory")
@pytest.mark.parametrize("kind", ["plain", "mapped"])
@pytest.mark.parametrize("is_checked", [False, True])
def test_a_fill_with_zero_leaves_untouched_memory_untouched(kind, is_checked, tmp_path):
    settings = {"PYACL_DEVICE_MEMORY": "1G", "PYACL_CHECK_DIR": tmp_path if is_checked else ""}
    toolkit.run([sys.executable, "-Pc", PROGRAM, kind], settings)
    assert bool(list(tmp_path.glob("*.totals"))) == is_checked

"""Every operator, on views whose offset and span each pass 2^32 elements.

One block of memory is mapped over and over, so adding its size to a stride moves no element. That
size is no power of two, so an address that is cut to 32 bits lands somewhere else.
"""

import pytest

from operators import device
from operators.record import Maker
from operators.test_records import check_sample, each_record
from pyacl import api

pytestmark = pytest.mark.filterwarnings("ignore:Casting complex values")

PERIOD = 127 << 21
LONGEST_AXIS = 128
RESERVED = 2 * (16 << 32) + (LONGEST_AXIS + 3) * PERIOD


@pytest.fixture(scope="module")
def hall_of_mirrors():
    device.start()
    start = api.aclrtReserveMemAddress(RESERVED + PERIOD, 0, None, 0)
    physical = api.aclrtMallocPhysical(PERIOD, 0, 0)
    for offset in range(0, RESERVED, PERIOD):
        api.aclrtMapMem(start + offset, PERIOD, 0, physical, 0)
    yield start
    api.aclrtReleaseMemAddress(start)
    api.aclrtFreePhysical(physical)


@pytest.fixture
def stretch(hall_of_mirrors, monkeypatch):
    """Gives a function that chooses the far axis from now on: 0 for the first, -1 for the last."""
    which, used = 0, 0

    class FarBuffer(device.Buffer):
        def describe(self):
            nonlocal used
            if used + self.size > PERIOD // 8:
                used = 0
            self.address = hall_of_mirrors + used
            used += -(-self.size // 512) * 512
            self._copy(self.address, self.uploaded.data_ptr(), api.ACL_MEMCPY_HOST_TO_DEVICE)
            period, strides = PERIOD // self.dtype.itemsize, list(self.strides)
            periods = (1 << 32) // period + 1
            if axes := [axis for axis, n in enumerate(self.shape) if 1 < n <= LONGEST_AXIS]:
                strides[axes[which]] += -(-periods // (self.shape[axes[which]] - 1)) * period
            view = (
                self.shape,
                device.ACL_DTYPES[self.dtype],
                strides,
                self.offset + periods * period,
            )
            return api.aclCreateTensor(*view, api.ACL_FORMAT_ND, [1], self.address)

        def _mark_guards(self, verb):
            pass

    def choose(end):
        nonlocal which
        which = end

    device.start()
    monkeypatch.setattr(device, "Buffer", FarBuffer)
    return choose


def size_of(sample):
    return sum(value.numel() for value in sample if hasattr(value, "numel"))


@each_record
def test_one_sample(record, stretch):
    dtype = record.dtypes[0]
    samples = [tuple(sample) for sample in record.samples(Maker(dtype, record.name))]
    sample = min(samples, key=lambda sample: abs(size_of(sample) - 1000))
    check_sample(record, sample, dtype, ["contiguous"])


@pytest.mark.long
@each_record
def test_every_sample(record, stretch):
    for turn, dtype in enumerate(record.dtypes[:3]):
        for index, sample in enumerate(record.samples(Maker(dtype, record.name))):
            stretch(-((turn + index) % 2))
            check_sample(record, tuple(sample), dtype, device.LAYOUTS[: 2 if turn == 0 else 1])

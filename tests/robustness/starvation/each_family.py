"""A few operators of each family, on strided tensors, for test_operators.py to run starved."""

import pytest

from operators import device
from operators.record import RECORDS, Maker
from operators.test_records import check_sample
from pyacl import api
from robustness.starvation.plugin import ledger

FAMILIES = {}
for each in RECORDS:
    FAMILIES.setdefault(device.OPERATORS[each.name].family, []).append(each)
CHOSEN = [record for family in FAMILIES.values() for record in family[::6]]


@pytest.mark.parametrize("record", CHOSEN, ids=lambda record: record.name)
@pytest.mark.filterwarnings("ignore:Casting complex values")
def test_operator(record):
    device.start()
    dtype = record.dtypes[0]
    samples = list(record.samples(Maker(dtype, record.name)))
    check_sample(record, tuple(samples[len(samples) // 2]), dtype, ["transposed"])


def test_arrays_are_freed_by_the_allocator_that_made_them():
    tensor = api.aclCreateTensor([1] * 40, api.ACL_FLOAT, None, 0, api.ACL_FORMAT_ND, [1], None)
    before = ledger.blocks
    api.aclGetViewShape(tensor)
    assert ledger.blocks == before
    api.aclDestroyTensor(tensor)

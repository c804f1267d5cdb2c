"""Each operator with one number, list or tensor made wrong. It may answer or refuse, but must not
crash, hang, or write outside its outputs: `run` checks the bytes around them."""

import contextlib

import pytest
import torch

from operators import records
from operators.device import OPERATORS, run
from operators.record import RECORDS, Maker, expected_results
from operators.test_records import all_arguments
from pyacl import AclError

records.load_all()
WILD = (-1, 0, 1000, 2**31, 2**62, 2**63 - 1, -(2**63))


def wrong_forms(kind, value):
    if kind == "int64_t":
        yield from WILD
    elif kind == "IntArray" and value:
        yield from ([*value[:-1], number] for number in WILD)
        yield from (value[1:], [*value, 1])
    elif kind == "Tensor" and value is not None:
        if value.dtype == torch.int64:
            yield from (torch.full_like(value, number) for number in (-7, 1000, 2**62))
        yield value.new_zeros(())
        if value.dim() > 0 and len(value) > 0:
            yield from (value[1:], value[:0], value[0], value[..., 1:])


@pytest.mark.parametrize("record", RECORDS, ids=lambda record: record.name)
def test_the_process_survives(record):
    dtype = record.dtypes[0]
    sample = tuple(next(iter(record.samples(Maker(dtype, record.name)))))
    values = all_arguments(record.name, sample, expected_results(record, sample, dtype))
    for index, argument in enumerate(OPERATORS[record.name].arguments):
        for wrong in wrong_forms(argument.type, values[index]):
            with contextlib.suppress(AclError):
                run(record.name, *values[:index], wrong, *values[index + 1 :])

"""What each record buys: values in every type and layout, inferred outputs, the in-place form, and
refusals of misshapen outputs. tests/robustness/exports/ makes each other argument wrong."""

import pytest
import torch

from operators import records
from operators.compare import assert_matches
from operators.device import ACL_DTYPES, LAYOUTS, OPERATORS, Pending, run
from operators.record import RECORDS, TESTED_ELSEWHERE, Maker, expected_results, map_tensors
from pyacl import AclError, api

records.load_all()

pytestmark = pytest.mark.filterwarnings("ignore:Casting complex values")
each_record = pytest.mark.parametrize("record", RECORDS, ids=lambda record: record.name)


def is_allocated(operator, index):
    """Whether the caller makes this argument only to get a result, as it does not `self`."""
    argument = operator.arguments[index]
    return argument.role == "out" and index > 0


def all_arguments(name, sample, outputs):
    """The sample, with the results standing in for the pure outputs."""
    operator, inputs, outputs = OPERATORS[name], iter(sample), iter(outputs)
    values = []
    for index, argument in enumerate(operator.arguments):
        result = next(outputs) if argument.role != "in" else None
        values.append(result if is_allocated(operator, index) else next(inputs))
    return values


def geometry(tensor):
    return tuple(tensor.shape), ACL_DTYPES[tensor.dtype]


def check_inferred_outputs(name, sample, expected):
    pending = all_arguments(name, sample, map_tensors(lambda _: Pending(), expected))
    inferred = run(name, *pending, launch=False)
    for got, wanted in zip(inferred, expected, strict=True):
        first = got[0] if isinstance(got, list) and got else got
        if not isinstance(first, torch.Tensor):
            assert got == map_tensors(geometry, wanted)


def inplace_form(name):
    """The form that the spec derives, whose arguments are the operator's less `out`."""
    derived = OPERATORS.get("Inplace" + name)
    return derived.name if derived and derived.base == name else None


def check_sample(record, sample, dtype, layouts):
    expected = expected_results(record, sample, dtype)
    precision = {"exact": record.exact, "tolerance": record.tolerance}
    for layout in layouts:
        actual = run(record.name, *all_arguments(record.name, sample, expected), layout=layout)
        assert_matches(actual, expected, **precision)
    if record.infers_outputs:
        check_inferred_outputs(record.name, sample, expected)
    inplace = inplace_form(record.name)
    if inplace and geometry(sample[0]) == geometry(expected[0]):
        assert_matches(run(inplace, *sample, layout=layouts[-1]), expected, **precision)


@each_record
def test_matches_the_reference(record):
    for turn, dtype in enumerate(record.dtypes):
        samples = list(record.samples(Maker(dtype, record.name)))
        assert samples
        for index, sample in enumerate(samples):
            # The first type meets every layout, and the others take turns.
            in_turn = LAYOUTS[(turn + index) % len(LAYOUTS)]
            layouts = ("reversed", *LAYOUTS) if turn == 0 else [in_turn]
            try:
                check_sample(record, tuple(sample), dtype, layouts)
            except Exception as error:
                shown = map_tensors(lambda t: f"{t.dtype}{list(t.shape)}", tuple(sample))
                error.add_note(f"aclnn{record.name}, {dtype}, sample {index}: {shown}")
                raise


@pytest.mark.parametrize(
    "record",
    [record for record in RECORDS if record.infers_outputs],
    ids=lambda record: record.name,
)
def test_refuses_outputs_of_another_shape(record):
    dtype = record.dtypes[0]
    sample = tuple(next(iter(record.samples(Maker(dtype, record.name)))))
    values = all_arguments(record.name, sample, expected_results(record, sample, dtype))
    operator = OPERATORS[record.name]
    for index, value in enumerate(values):
        if is_allocated(operator, index) and isinstance(value, torch.Tensor):
            misshapen = torch.zeros(value.numel() + 2, dtype=value.dtype)
            with pytest.raises(AclError, match=r"EZ1001.*shape") as refusal:
                run(record.name, *values[:index], misshapen, *values[index + 1 :])
            assert refusal.value.code == api.ACLNN_ERR_PARAM_INVALID


def test_every_operator_is_tested():
    tested = {record.name for record in RECORDS} | TESTED_ELSEWHERE
    tested |= {inplace_form(name) for name in tested}
    tested |= {op.name for op in OPERATORS.values() if op.per_member and op.base in tested}
    assert sorted(set(OPERATORS) - tested) == []

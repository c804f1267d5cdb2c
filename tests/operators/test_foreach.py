"""The forms on lists: each against its base operator's reference, and lists of every length."""

import pytest
import torch

from operators import records
from operators.compare import assert_matches
from operators.device import LAYOUTS, OPERATORS, run
from operators.record import RECORDS, Maker, expected_results
from pyacl import AclError, api

records.load_all()
RECORD_OF = {record.name: record for record in RECORDS}
FORMS = [op for op in OPERATORS.values() if op.per_member and op.base]

# What a form means by leaving an argument out.
NEUTRAL = {"alpha": 1}


def member_arguments(form, sample, index):
    """The base operator's arguments for one member, or None if the sample does not suit a list."""
    kinds = {argument.name: argument.type for argument in form.arguments}
    inputs = [a.name for a in OPERATORS[form.base].arguments if a.role != "out"]
    values = dict(zip(inputs, sample, strict=True))
    tensors = [values[name] for name in inputs if kinds.get(name) == "TensorList"]
    if len({(tensor.shape, tensor.dtype) for tensor in tensors}) > 1:
        return None
    number = 2 if not tensors[0].is_floating_point() else 0.75
    for name in inputs:
        if name not in kinds:
            values[name] = NEUTRAL[name]
        elif kinds[name].startswith("Scalar"):
            values[name] = number + (index % 3 if kinds[name] == "ScalarList" else 0)
        elif kinds[name] == "Tensor":
            values[name] = number + (index % 3 if form.name.endswith("ScalarList") else 0)
    return values


def gathered(form, argument, members, dtype):
    """One argument of the form, from that of each member."""
    values = [member[argument.name] for member in members]
    if argument.type == "Tensor":
        return torch.tensor(values if form.name.endswith("ScalarList") else values[:1], dtype=dtype)
    return values if argument.type.endswith("List") else values[0]


@pytest.mark.parametrize("form", FORMS, ids=lambda form: form.name)
def test_each_member_matches_the_reference(form):
    record = RECORD_OF[form.base]
    for turn, dtype in enumerate(d for d in record.dtypes if d != torch.bool):
        samples = enumerate(record.samples(Maker(dtype, form.name)))
        members = [m for index, sample in samples if (m := member_arguments(form, sample, index))]
        expected = [expected_results(record, tuple(m.values()), dtype)[0] for m in members]
        assert expected
        arguments = [
            expected if argument.role == "out" else gathered(form, argument, members, dtype)
            for argument in form.arguments
        ]
        (actual,) = run(form.name, *arguments, layout=LAYOUTS[turn % len(LAYOUTS)])
        assert_matches(actual, expected, exact=record.exact, tolerance=record.tolerance)


@pytest.mark.parametrize(
    ("others", "outs", "message"),
    [
        ([3], [3, 4], "self has 2 members and other has 1"),
        ([3, 4], [3, 4, 5], "self has 2 members and out has 3"),
        ([3, 1], [3, 4], r"self\[1\] has the shape \[4\] and other\[1\] has \[1\]"),
        ([3, 4], [3, 5], r"out\[1\] has the shape \[5\]"),
    ],
)
def test_lists_that_disagree_are_refused(others, outs, message):
    lists = [[torch.ones(size) for size in sizes] for sizes in ([3, 4], others, outs)]
    with pytest.raises(AclError, match=message) as refusal:
        run("ForeachMulList", *lists)
    assert refusal.value.code == api.ACLNN_ERR_PARAM_INVALID

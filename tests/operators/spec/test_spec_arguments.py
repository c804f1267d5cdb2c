"""No argument of the spec is dropped without saying so."""

import re
from pathlib import Path

from single_spec import load_single_types
from spec import load_operators

SPEC = Path(__file__).parents[3] / "libacl" / "ops"

ACCOUNTED_FOR = [
    # They are read with the descriptors.
    "the type TransData: src_format",
    "the type TransData: dst_format",
    # Placeholders that torch_npu passes after the last input.
    "the type DynamicGRUV2Grad: unused",
    "the type DynamicRNNGrad: unused",
    "the type DynamicRNNV2Grad: unused",
]


def test_an_argument_that_no_plan_gets_is_declared_a_hint():
    operators = load_operators(SPEC)
    code = {op.name: (op, op.call) for op in operators}
    for single in load_single_types(SPEC / "single", operators):
        code[f"the type {single.name}"] = single, " ".join([single.call, *single.narrow])
    dropped = [
        f"{name}: {argument.name}"
        for name, (entry, text) in code.items()
        for argument in entry.arguments
        if not argument.is_hint and not re.search(rf"\b{argument.name}\b", text)
    ]
    assert set(dropped) == set(ACCOUNTED_FOR)

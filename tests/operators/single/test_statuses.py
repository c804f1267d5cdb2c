"""A plan's refusal gets the status of what it refuses: an input, output, attribute or type."""

import pytest
import torch

from pyacl import AclError, api

X = torch.ones(2, 3)


@pytest.mark.parametrize(
    ("op_type", "inputs", "output", "attributes", "text", "status"),
    [
        ("Add", [X, X.T], X, {}, "x1 has the shape", "OP_INPUT_NOT_MATCH"),
        ("Add", [X, X], X.T, {}, "y has the shape", "OP_OUTPUT_NOT_MATCH"),
        ("Add", [X, X], X.int(), {}, "y has dtype int32", "UNSUPPORTED_DATA_TYPE"),
        ("Exp", [X], X, {"base": -2.0}, "base is -2", "OP_ATTR_NOT_MATCH"),
        ("Round", [X.int()], X.int(), {"decimals": 1}, "decimals is 1", "OP_ATTR_NOT_MATCH"),
        ("SoftmaxV2", [X], X, {"axes": [5]}, "axes is 5", "OP_ATTR_NOT_MATCH"),
        ("Transpose", [X, [0]], X, {}, "perm is", "OP_INPUT_NOT_MATCH"),
        ("TransposeD", [X], X, {"perm": [0]}, "perm is", "OP_ATTR_NOT_MATCH"),
        ("ConcatD", [X, X.T], X, {"concat_dim": 0}, r"x\[.\] has the shape", "OP_INPUT_NOT_MATCH"),
    ],
)
def test_the_status_follows_the_cause(call, op_type, inputs, output, attributes, text, status):
    with pytest.raises(AclError, match=f"aclopExecuteV2: {op_type}: {text}") as refusal:
        call.run(op_type, [call.input(x) for x in inputs], call.output(output), **attributes)
    assert refusal.value.code == getattr(api, f"ACL_ERROR_{status}")

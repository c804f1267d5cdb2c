"""Attention over lengths and pages: what it refuses, and the workspace that it asks for."""

import contextlib

import pytest
import torch

from operators.device import Buffer, run
from operators.record import Maker
from operators.records.serving import FUSED, in_order, make_call, pages
from pyacl import AclError, api


def paged(**changes):
    lengths = {"query_lengths": [1, 3], "key_lengths": [9, 4], "table": pages([0, 1], [2, 2])}
    make = Maker(torch.float32, "serving")
    return make_call(make, "TND", (4, 2), 3, (3, 5), cache="BSH", **lengths | changes)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"table": pages([0, 3], [2, 2])}, r"blockTable is 3 at \[0, 1\]"),
        ({"table": pages([0, 1], [-1, 2])}, r"blockTable is -1 at \[1, 0\]"),
        ({"table": pages([0, 1])}, "blockTable has 1 rows"),
        ({"key_lengths": [11, 4]}, "actualSeqLengthsKv is 11 for sequence 0"),
        ({"key_lengths": [9, -1]}, "actualSeqLengthsKv is -1 for sequence 1"),
        ({"key_lengths": None}, "actualSeqLengthsKv is null"),
        ({"query_lengths": [2, 1]}, "actualSeqLengths is 1 for sequence 1"),
        ({"query_lengths": [1, 2**63 - 1]}, "actualSeqLengths is 9223372036854775807"),
        ({"query_lengths": None}, "actualSeqLengths has 0 elements"),
        ({"query_lengths": [1, 2, 3]}, "actualSeqLengthsKv has 2 elements"),
        ({"block_size": 4}, "blockSize is 4"),
        ({"bias": torch.ones(2, 8)}, "pseShift .* 9 keys of sequence 0"),
        ({"key_scale": torch.ones(1)}, "keyAntiquantScale is given"),
        ({"stored": torch.int8}, "is int8 and has no scale"),
        ({"query_rope": torch.ones(3, 4, 2)}, "queryRope is given alone"),
        ({"query_scale": torch.ones(3, 4)}, "dequantScaleQuery is not supported"),
        ({"sinks": torch.ones(2)}, "learnableSink has the shape"),
    ],
)
def test_refusals_name_their_cause(changes, message):
    call = paged(**changes)
    with pytest.raises(AclError, match=message):
        run("FusedInferAttentionScoreV4", *in_order(FUSED, call), call["query"], None)


def test_an_unwanted_log_sum_exp_may_have_any_shape_and_float_type():
    call, unused = paged(), torch.ones(3, dtype=torch.bfloat16)
    results = run("FusedInferAttentionScoreV4", *in_order(FUSED, call), call["query"], unused)
    assert results[1].tolist() == [0, 0, 0]


def workspace(function, call):
    with contextlib.ExitStack() as cleanup:

        def describe(name, value):
            if torch.is_tensor(value):
                buffer = Buffer(cleanup, value.shape, value.dtype, "contiguous", value)
                if name == "member":
                    return buffer.describe()
                kind, handle = "Tensor", buffer.describe()
            elif name in ("keys", "values"):
                kind, handle = "TensorList", api.aclCreateTensorList([describe("member", value[0])])
            elif isinstance(value, list):
                kind, handle = "IntArray", api.aclCreateIntArray(value)
            else:
                return value
            cleanup.callback(getattr(api, f"aclDestroy{kind}"), handle)
            return handle

        values = [describe(name, call[name]) for name in FUSED]
        size, executor = function(*values, describe("", call["query"]), None)
        api.aclDestroyAclOpExecutor(executor)
    return size


def test_the_largest_workspace_serves_any_lengths():
    table = torch.zeros(3, 400, dtype=torch.int32)
    short = paged(table=table, query_lengths=[3], key_lengths=[1])
    largest = workspace(api.aclnnFusedInferAttentionScoreV4GetMaxWorkspaceSize, short)
    for queries, keys in [([1, 2, 3], [2000] * 3), ([1, 2], [0, 700])]:
        call = paged(table=table, query_lengths=queries, key_lengths=keys)
        assert workspace(api.aclnnFusedInferAttentionScoreV4GetWorkspaceSize, call) == largest

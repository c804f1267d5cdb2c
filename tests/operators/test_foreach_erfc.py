"""aclnnForeachErfc on lists around the lengths at which clients split them, and far longer."""

import contextlib

import pytest
import torch

from operators.compare import assert_matches
from operators.device import LAYOUTS, Buffer, run
from operators.record import HALVES, Maker
from pyacl import AclError, api

SHAPES = [(5, 67), (0,), (3, 4), (), (2, 0, 3), (1030,), (2, 3, 5)]
TOLERANCE = {
    torch.float32: (3.6e-7, 0),
    torch.float16: (2**-10, 2**-24),
    torch.bfloat16: (2**-7, 0),
}


def device_list(cleanup, values, first_layout, filled):
    buffers = [
        Buffer(cleanup, x.shape, x.dtype, LAYOUTS[turn % len(LAYOUTS)], x if filled else None)
        for turn, x in enumerate(values, first_layout)
    ]
    handle = api.aclCreateTensorList([buffer.describe() for buffer in buffers])
    cleanup.callback(api.aclDestroyTensorList, handle)
    return buffers, handle


@pytest.mark.parametrize("in_place", [True, False], ids=["in_place", "apart"])
@pytest.mark.parametrize("dtype", [torch.float32, *HALVES], ids=str)
@pytest.mark.parametrize("length", [1, 24, 25, 48, 49, 1000])
def test_lists_with_empty_and_strided_members(length, dtype, in_place):
    make = Maker(dtype, "ForeachErfc")
    values = [make(*SHAPES[index % len(SHAPES)], high=9) for index in range(length)]
    with contextlib.ExitStack() as cleanup:
        inputs, x = device_list(cleanup, values, 0, filled=True)
        outputs, out = (inputs, x) if in_place else device_list(cleanup, values, 1, filled=False)
        size, executor = api.aclnnForeachErfcGetWorkspaceSize(x, out)
        assert size == 0
        api.aclnnForeachErfc(None, 0, executor, None)
        api.aclrtSynchronizeStream(None)
        actual = torch.cat([buffer.read("out", written=True).flatten() for buffer in outputs])
        for buffer in [] if in_place else inputs:
            buffer.read("self", written=False)
    expected = torch.erfc(torch.cat([x.flatten() for x in values]).double()).to(dtype)
    assert_matches(actual, expected, tolerance=TOLERANCE)


@pytest.mark.parametrize(
    ("outs", "message"),
    [
        ([3], "self has 2 members and out has 1"),
        ([3, 4, 5], "self has 2 members and out has 3"),
        ([3, 5], r"out\[1\] has the shape \[5\]"),
    ],
)
def test_unequal_lists_are_refused(outs, message):
    with pytest.raises(AclError, match=message) as refusal:
        run("ForeachErfc", *([torch.ones(size) for size in sizes] for sizes in ([3, 4], outs)))
    assert refusal.value.code == api.ACLNN_ERR_PARAM_INVALID

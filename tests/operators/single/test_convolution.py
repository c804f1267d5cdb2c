"""Conv2D's formats, which come from descriptors."""

import pytest
import torch
import torch.nn.functional as F

from pyacl import AclError, api

PLAIN = {"strides": [1, 1, 1, 1], "pads": [0, 0, 0, 0]}


def labelled(call, values, layout):
    operand = call.input(values)
    operand.desc = call.desc(values.dtype, values.shape, layout)
    return operand


@pytest.mark.parametrize(
    ("layout", "order"),
    [("NCHW", (0, 1, 2, 3)), ("NHWC", (0, 2, 3, 1)), ("HWCN", (2, 3, 1, 0))],
)
def test_the_filter_has_its_own_format(call, layout, order):
    torch.manual_seed(0)
    x, w = torch.randn(2, 3, 6, 7), torch.randn(5, 3, 2, 4)
    expected = F.conv2d(x, w).movedim(1, 3)
    inputs = [
        labelled(call, x.movedim(1, 3), api.ACL_FORMAT_NHWC),
        labelled(call, w.permute(order), getattr(api, f"ACL_FORMAT_{layout}")),
    ]
    torch.testing.assert_close(call.run("Conv2D", inputs, call.output(expected), **PLAIN), expected)


@pytest.mark.parametrize(
    ("name", "value"), [("strides", [1, 2, 2, 1]), ("pads", [0, 0]), ("data_format", "CHWN")]
)
def test_bad_attributes_are_named(call, name, value):
    x = torch.ones(1, 1, 1, 1)
    with pytest.raises(AclError, match=f"{name} is") as refusal:
        call.run("Conv2D", [call.input(x), call.input(x)], call.output(x), **PLAIN | {name: value})
    assert refusal.value.code == api.ACL_ERROR_OP_ATTR_NOT_MATCH

"""Single operators on tensors that are stored in blocks, or with their axes in another order."""

import pytest
import torch
import torch.nn.functional as F

import pyacl
from operators.single.blocks import FORMATS, TENSORS, numbers, pack
from pyacl import AclError, api

every_tensor = pytest.mark.parametrize(("name", "shape", "dtype", "c0"), TENSORS, ids=str)


def stored(operand, name, origin=None, origin_format="ND"):
    """With no origin, it is described by its storage alone."""
    api.aclSetTensorFormat(operand.desc, FORMATS.get(name, name))
    api.aclSetTensorOriginFormat(
        operand.desc, FORMATS.get(name, name) if origin is None else FORMATS[origin_format]
    )
    if origin is not None:
        api.aclSetTensorOriginShape(operand.desc, list(origin))
    return operand


def refuses(call, text, *arguments, code=api.ACL_ERROR_FORMAT_NOT_MATCH, **attributes):
    with pytest.raises(AclError, match=text) as refusal:
        call.run(*arguments, **attributes)
    assert refusal.value.code == code


@every_tensor
def test_identity_packs_and_unpacks(call, name, shape, dtype, c0):
    x = numbers(shape, dtype)
    blocks = pack(x, name, c0)
    packed = stored(call.output(blocks), name, shape)
    assert torch.equal(call.run("Identity", [call.input(x)], packed), blocks)
    dirty = stored(call.input(pack(x, name, c0, filler=99)), name, shape)
    assert torch.equal(call.run("Identity", [dirty], call.output(x)), x)


@every_tensor
def test_trans_data_takes_the_shape_from_its_plain_operand(call, name, shape, dtype, c0):
    x = numbers(shape, dtype)
    blocks = pack(x, name, c0)
    there, back = {"src_format": "ND", "dst_format": name}, {"src_format": name, "dst_format": "nd"}
    assert torch.equal(call.run("TransData", [call.input(x)], call.output(blocks), **there), blocks)
    assert torch.equal(call.run("TransData", [call.input(blocks)], call.output(x), **back), x)


@every_tensor
def test_any_operator_reads_and_writes_blocks(call, name, shape, dtype, c0):
    x = numbers(shape, dtype)
    given = stored(call.input(pack(x, name, c0, filler=99)), name, shape)
    total = x.double().sum(-1).to(dtype if dtype.is_floating_point else torch.int64).to(dtype)
    assert torch.equal(call.run("ReduceSum", [given, call.input([-1])], call.output(total)), total)
    doubled = call.run("Add", [given, call.input(x)], given)
    assert torch.equal(doubled, pack(x + x, name, c0))


@pytest.mark.parametrize(
    ("shape", "name", "whole"),
    [
        ((20,), "FRACTAL_NZ", (20, 1)),
        ((20,), "NC1HWC0", (1, 20, 1, 1)),
        ((20, 3), "NC1HWC0", (1, 20, 3, 1)),
        ((20, 3, 2), "FRACTAL_Z", (1, 20, 3, 2)),
        ((), "NC1HWC0", (1, 1, 1, 1)),
    ],
)
def test_a_low_rank_is_filled_out_with_ones(call, shape, name, whole):
    x = numbers(shape, torch.float32)
    blocks = pack(x.reshape(whole), name)
    packed = stored(call.output(blocks), name, shape, "NCHW")
    assert torch.equal(call.run("Identity", [call.input(x)], packed), blocks)


@pytest.mark.parametrize("shape", [(2, 20, 3, 5), (3, 3, 3, 3)])
def test_axes_in_other_orders(call, shape):
    x = numbers(shape, torch.float32)
    last, blocks = x.movedim(1, 3), pack(x, "NC1HWC0")
    for source, src_format, target, dst_format in [
        (last, "NHWC", x, "NCHW"),
        (x, "NCHW", x.permute(2, 3, 1, 0), "HWCN"),
        (last, "NHWC", blocks, "NC1HWC0"),
        (blocks, "NC1HWC0", last, "NHWC"),
        (x.permute(2, 3, 1, 0), "HWCN", pack(x, "FRACTAL_Z"), "FRACTAL_Z"),
    ]:
        formats = {"src_format": src_format, "dst_format": dst_format}
        found = call.run("TransData", [call.input(source)], call.output(target), **formats)
        assert torch.equal(found, target), formats
    given = stored(call.input(last), "NHWC", shape, "NCHW")
    assert torch.equal(call.run("Neg", [given], call.output(x)), -x)
    given = stored(call.input(blocks), "NC1HWC0", shape, "NCHW")
    packed = stored(call.output(pack(x, "FRACTAL_NZ")), "FRACTAL_NZ", shape)
    assert torch.equal(call.run("Identity", [given], packed), pack(x, "FRACTAL_NZ"))


def test_a_convolution_in_a_chips_formats(call):
    x, w = numbers((2, 20, 5, 6), torch.float32), numbers((18, 20, 3, 2), torch.float32)
    y = F.conv2d(x, w)
    inputs = [
        stored(call.input(pack(x, "NC1HWC0")), "NC1HWC0", x.shape, "NCHW"),
        stored(call.input(pack(w, "FRACTAL_Z")), "FRACTAL_Z", w.shape, "NCHW"),
    ]
    output = stored(call.output(pack(y, "NC1HWC0")), "NC1HWC0", y.shape, "NCHW")
    found = call.run("Conv2D", inputs, output, strides=[1] * 4, pads=[0] * 4)
    assert torch.equal(found, pack(y, "NC1HWC0"))


def test_a_users_operator_sees_plain_tensors(call):
    @pyacl.operator
    def running_total(x, out):
        x.cumsum(0, out=out)

    x = numbers((20, 35), torch.float32)
    blocks = pack(x, "FRACTAL_NZ")
    given, out = (stored(make(blocks), "FRACTAL_NZ", x.shape) for make in (call.input, call.output))
    found = call.run("running_total", [given], out)
    assert torch.equal(found, pack(x.cumsum(0), "FRACTAL_NZ"))


def test_blocks_with_no_origin_shape_suit_only_pointwise_operators(call):
    blocks = pack(numbers((5, 20), torch.float32), "FRACTAL_NZ")
    x, y = stored(call.input(blocks), "FRACTAL_NZ"), stored(call.output(blocks), "FRACTAL_NZ")
    assert torch.equal(call.run("Add", [x, x], y), blocks * 2)
    refuses(call, "x is float32 .2, 1, 16, 16., stored in format 29", "SoftmaxV2", [x], y)
    refuses(call, "x1 is .* stored in format 29", "Add", [x, call.input(blocks)], y)


def test_what_cannot_be_read_is_refused(call):
    x = numbers((3, 3, 3, 3), torch.float32)
    y, blocks = call.output(x), pack(x, "NC1HWC0")
    refuses(call, "self has the format 45", "Neg", [stored(call.input(x), 45)], y)
    refuses(call, "out has the format 5", "Neg", [call.input(x)], stored(call.output(x), 5))
    for name in ("FRACTAL_NZ", "NC1HWC0", "FRACTAL_Z"):
        labelled = stored(call.input(x), name)
        refuses(call, f"self is .*{name}", "Neg", [labelled], stored(call.output(x), name))
    wrong = stored(call.input(blocks), "NC1HWC0", (3, 17, 3, 3))
    refuses(call, r"\[N, C / C0, H, W, C0\]", "Neg", [wrong], y)
    on_host = stored(call.input(blocks, "host"), "NC1HWC0", x.shape)
    refuses(call, "self is on the host", "Neg", [on_host], y)
    short = stored(call.input(blocks), "NC1HWC0", x.shape)
    short.buffer = call.buffer(short.address, x.nbytes)
    refuses(call, "self has a buffer of", "Neg", [short], y, code=api.ACL_ERROR_OP_INPUT_NOT_MATCH)
    convolution = {"strides": [1] * 4, "pads": [1] * 4}
    last = stored(call.output(x), "NHWC")
    refuses(call, "y has the format NHWC", "Conv2D", [call.input(x)] * 2, last, **convolution)

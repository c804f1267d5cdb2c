"""What the records of the convolutions cannot say."""

import itertools
import random

import pytest
import torch

from operators.device import LAYOUTS, run
from operators.records.convolution import convolve, gradients
from pyacl import AclError, api


def whole(*shape):
    """Small whole numbers, whose products and sums are exact."""
    return torch.randint(-3, 4, shape).float()


def random_layer(pick):
    axes, groups, transposed = pick(1, 3), pick(1, 3), pick(0, 1) == 1
    kernel, stride, dilation = ([pick(1, most) for _ in range(axes)] for most in (3, 4, 3))
    padding = [pick(0, 3) for _ in range(axes)]
    extra = [pick(0, max(pair) - 1) * transposed for pair in zip(stride, dilation, strict=True)]
    w = whole(groups * pick(1, 2), pick(1, 2), *kernel)
    channels = len(w) if transposed else w.shape[1] * groups
    x = whole(pick(1, 2), channels, *(pick(7, 40 // axes) for _ in range(axes)))
    return x, w, (stride, padding, dilation, transposed, extra, groups)


def test_random_layers_are_exact():
    torch.manual_seed(0)
    pick = random.Random(0).randint
    for layout in LAYOUTS * 30:
        x, w, options = random_layer(pick)
        bare = convolve(x.double(), w.double(), None, *options)
        bias, grad = whole(bare.shape[1]), whole(*bare.shape)
        y = (bare.movedim(1, -1) + bias).movedim(-1, 1).float()
        (found,) = run("Convolution", x, w, bias, *options, y, 0, layout=layout)
        assert torch.equal(found, y), (x.shape, w.shape, options)
        rest = None, *options, [True] * 3, 0
        expected = [g.float() for g in gradients(grad.double(), x.double(), w.double(), *rest)]
        found = run("ConvolutionBackward", grad, x, w, *rest, *expected, layout=layout)
        assert all(map(torch.equal, found, expected)), (x.shape, w.shape, options)


@pytest.mark.parametrize("mask", list(itertools.product([False, True], repeat=3)))
def test_only_the_gradients_in_the_mask_are_written(mask):
    operands = whole(2, 4, 3), whole(2, 3, 5), whole(4, 3, 3)
    options = None, [1], [0], [1], False, None, 1
    expected = gradients(*map(torch.clone, operands), *options[:5], [0], 1, [True] * 3, 0)
    found = run("ConvolutionBackward", *operands, *options, mask, 0, *expected)
    for wanted, got, value in zip(mask, found, expected, strict=True):
        assert torch.equal(got, value) if wanted else got.isnan().all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"stride": [0]}, r"stride is \[0\]"),
        ({"stride": [1, 1, 1]}, r"stride is \[1, 1, 1\]"),
        ({"padding": [-1]}, r"padding is \[-1\]"),
        ({"dilation": [2**62]}, "dilation is"),
        ({"dilation": [3]}, "no result on axis 2"),
        ({"groups": 0}, "groups is 0"),
        ({"groups": 2}, "input has 4 channels.*give it 8"),
        ({"bias": torch.ones(3)}, r"bias has the shape \[3\]"),
        ({"transposed": True, "extra": [1]}, r"outputPadding is \[1\]"),
        ({"x": torch.ones(1, 4, 5, 5).double()}, "input has dtype float64"),
    ],
)
def test_bad_arguments_are_named(change, message):
    good = {
        "x": torch.ones(1, 4, 5, 5), "w": torch.ones(4, 4, 3, 3), "bias": None, "stride": [1],
        "padding": [0], "dilation": [1], "transposed": False, "extra": [0], "groups": 1,
    }  # fmt: skip
    with pytest.raises(AclError, match=message) as refusal:
        run("Convolution", *(good | change).values(), torch.ones(1, 4, 3, 3), 0)
    assert refusal.value.code == api.ACLNN_ERR_PARAM_INVALID


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_many_channels_over_time_are_exact(dtype):
    torch.manual_seed(0)
    for steps, taps, pad in (9, 3, 1), (9, 4, 1), (5, 3, 0), (1, 5, 2), (4, 3, 2):
        given = whole(steps, 3, 130), whole(taps, 130, 7), whole(7)
        expected = torch.conv_tbc(*given, pad).to(dtype)
        for layout in LAYOUTS:
            operands = (each.to(dtype) for each in given)
            [found] = run("ConvTbc", *operands, pad, expected, 0, layout=layout)
            assert torch.equal(found, expected)

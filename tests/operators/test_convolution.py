"""What the records of the convolutions cannot say."""

import itertools
import os
import random
import subprocess
import sys

import pytest
import torch

from operators.compare import assert_matches
from operators.device import LAYOUTS, run
from operators.records.convolution import SUMS, convolve, gradients, layer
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


def both_ways(x, w, bias, grad, options, layout):
    """The result and the three gradients, each beside its value from float64."""
    rest = None, *options, [True] * 3, 0
    wide = [each.double() for each in (grad, x, w)]
    exact = convolve(*wide[1:], bias.double(), *options), *gradients(*wide, *rest)
    y, *grads = (each.detach().to(x.dtype) for each in exact)
    found = (
        *run("Convolution", x, w, bias, *options, y, 0, layout=layout),
        *run("ConvolutionBackward", grad, x, w, *rest, *grads, layout=layout),
    )
    return zip(found, (y, *grads), strict=True)


def operands_of(description, make):
    x, w, _, options = description
    y = convolve(torch.empty(x, device="meta"), torch.empty(w, device="meta"), None, *options).shape
    return make(*x), make(*w), make(y[1]), make(*y), options


DEPTHWISE = [
    layer((2, 19, 50, 61), (19, 1, 3, 3), 1, 1, groups=19),  # several areas, and partial sums
    layer((1, 16, 65, 67), (16, 1, 3, 3), 2, groups=16),
    layer((3, 33, 7, 7), (33, 1, 7, 7), 1, 3, groups=33),
    layer((2, 17, 2, 3), (17, 1, 5, 5), 2, [6, 9], groups=17),  # windows of only padding
    layer((1, 9, 20, 41), (9, 1, 3, 4), [4, 3], [1, 2], [2, 3], groups=9),
    layer((1, 5, 1100), (5, 1, 4), 1, 3, groups=5),  # a row in pieces
    layer((1, 18, 9, 10), (18, 1, 4, 4), 2, 1, groups=18, extra=[1, 0]),
    layer((1, 2, 40000), (2, 1, 2), 1, 0, 39000, groups=2),  # too wide for a sheet
    layer((1, 83, 3, 4, 5), (83, 1, 2, 3, 3), 1, 1, groups=83),  # a whole block of 16-lane vectors
]
PLANES = [
    layer((2, 2, 140, 271), (2, 1, 3, 3), 2, 1, groups=2),
    layer((2, 3, 16, 18), (3, 1, 3, 3), groups=3),  # read in place, by tiles of 7 and of 8 rows
    layer((2, 2, 75, 131), (2, 1, 5, 4), 1, [2, 1], groups=2),  # uneven bands
    layer((1, 3, 19, 17), (3, 1, 7, 7), 1, 3, groups=3),
    layer((1, 3, 19, 27), (3, 1, 7, 7), 1, 3, groups=3),  # wide enough for 16 lanes
    layer((1, 2, 2, 3), (2, 1, 3, 1), 1, [40, 70], groups=2),  # bands of only padding
    layer((1, 2, 12, 22), (2, 1, 3, 3), 1, [1, 3], groups=2, extra=[0, 0]),
]
WINOGRAD = [
    layer((3, 17, 7, 9), (35, 17, 3, 3), 1, 1),  # a block through several images
    layer((2, 150, 6, 8), (70, 150, 3, 3)),  # more than one product deep and wide
    layer((1, 16, 5, 119), (16, 16, 3, 3), 1, [2, 4]),  # a row in pieces
    layer((2, 32, 21, 20), (36, 16, 3, 3), 1, 1, groups=2),
    layer((2, 16, 6, 7), (16, 20, 3, 3), 1, 1, extra=[0, 0]),
]


PATCHES = [
    layer((2, 3, 9, 600), (14, 3, 2, 3), [1, 2], [0, 20]),  # runs in pieces, and wide padding
    layer((3, 37, 100, 1), (20, 37, 3, 1), 1, [1, 0]),  # runs of one element
    layer((2, 3, 64, 70), (20, 3, 4, 4), 4),
    layer((3, 20, 41, 43), (30, 20, 1, 1)),  # partial sums that end inside an image
    layer((2, 20, 13, 15), (30, 20, 1, 1)),  # and one for each image
    layer((3, 50, 9, 5), (7, 50, 3, 3), 2, 1),  # vectors through rows and images, in two blocks
    layer((1, 5, 14, 13), (4, 5, 12, 11), 1, 2),  # too many taps to mask
    layer((2, 4, 4, 5, 9), (3, 4, 2, 3, 5), [1, 2, 1], [1, 1, 2]),
]
FOLDS = [
    layer((2, 3, 131, 45), (16, 3, 7, 7), 2, 3),  # several bands, and chunks in each
    layer((1, 3, 33, 130), (17, 3, 16, 16), 16),
    layer((2, 32, 9, 11), (32, 2, 3, 2), [4, 1], [1, 2], [2, 3], groups=2, extra=[3, 0]),
    layer((1, 1, 300), (16, 1, 10), 5),
]


@pytest.mark.parametrize("description", DEPTHWISE + PLANES + WINOGRAD + PATCHES + FOLDS)
def test_each_method_is_exact(description):
    torch.manual_seed(0)
    *operands, options = operands_of(description, whole)
    layouts = *LAYOUTS, "channels_last", "reversed"
    halves = (torch.float16, "contiguous"), (torch.bfloat16, "channels_last")
    for dtype, layout in *((torch.float32, layout) for layout in layouts), *halves:
        for found, expected in both_ways(*(t.to(dtype) for t in operands), options, layout):
            assert torch.equal(found, expected), (dtype, layout)


def fractions(*shape):
    return torch.rand(shape) * 2 - 1


def test_winograd_is_as_accurate_as_the_records_ask():
    torch.manual_seed(0)
    deep = layer((2, 512, 8, 8), (48, 512, 3, 3), 1, 1)
    for found, expected in both_ways(*operands_of(deep, fractions), "contiguous"):
        assert_matches(found, expected, tolerance=SUMS)


def test_a_huge_pixel_stays_in_its_windows():
    torch.manual_seed(0)
    x, w, bias, grad, options = operands_of(WINOGRAD[0], fractions)
    is_huge = torch.zeros(3, 1, 7, 9, dtype=torch.bool)
    is_huge[0, 0, 2, 3] = is_huge[1, 0, 3, 4] = is_huge[2, 0, 6, 0] = True
    is_far = torch.nn.functional.max_pool2d(is_huge.float(), 3, 1, 1) == 0
    x, grad = (each.masked_fill(is_huge, 1e30) for each in (x, grad))
    for found, expected in list(both_ways(x, w, bias, grad, options, "contiguous"))[:2]:
        assert_matches(found * is_far, expected * is_far, tolerance=SUMS)


@pytest.mark.parametrize("description", WINOGRAD)
@pytest.mark.parametrize("value", [torch.inf, torch.nan])
def test_winograd_keeps_infinities_and_nans_where_they_belong(description, value):
    torch.manual_seed(0)
    for spoils_weight, layout in (False, "contiguous"), (True, "channels_last"):
        x, w, bias, grad, options = operands_of(description, whole)
        if spoils_weight:
            w[1, 2, 1, 1] = value
            options = options[0], [1, 1], *options[2:]  # so that this tap misses the padding
            grad = whole(*convolve(x, w, None, *options).shape)
        else:
            x[-1, 3, 2, -2], grad[0, -1, 2, 3] = value, -value
        for got, expected in list(both_ways(x, w, bias, grad, options, layout))[:2]:
            assert not expected.isfinite().all()
            assert_matches(got, expected)


@pytest.mark.parametrize("side", [3, 17])
def test_depthwise_taps_skip_the_padding(side):
    x, w, bias = torch.ones(1, 2, side, side), torch.ones(2, 1, 3, 3), torch.zeros(2)
    options = [1, 1], [1, 1], [1, 1], False, [0], 2
    expected = convolve(x, w, bias, *options)
    expected[0, 1, :-1, :-1] = w[1, 0, 2, 2] = torch.inf
    [found] = run("Convolution", x, w, bias, *options, expected, 0)
    assert torch.equal(found, expected)
    grad, rest = x.clone(), (None, *options, [False, True, False], 0)
    expected = gradients(x.clone(), x.clone(), torch.ones_like(w), None, *options, [True] * 3, 0)[1]
    expected[1, 0, :2, :2] = grad[0, 1, -1, -1] = torch.inf
    assert torch.equal(run("ConvolutionBackward", grad, x, w, *rest, None, w, None)[1], expected)


def test_results_do_not_depend_on_the_thread_count():
    script = """
import hashlib
import numpy as np
from pyacl import Tensor, ops
normal = np.random.default_rng(0).standard_normal
layers = (12, 40, 200, 3, 1), (50, 40, 40, 3, 40), (30, 400, 90, 1, 1)
for side, read, written, taps, groups in layers:
    pixels = normal((3, read, side, side), np.float32)
    pixels[1, 2, 3, 4] = np.inf
    x, w = Tensor(pixels), Tensor(normal((written, read // groups, taps, taps), np.float32))
    options = dict(stride=[1], padding=[taps // 2], dilation=[1], transposed=False, groups=groups)
    y = ops.convolution(x, w, **options)
    grad = Tensor(normal(y.shape, np.float32))
    for each in y, *ops.convolution_backward(grad, x, w, output_mask=[True] * 3, **options):
        print(hashlib.sha256(np.nan_to_num(each.numpy())).hexdigest())
"""
    outputs = {
        subprocess.check_output(
            [sys.executable, "-P", "-c", script], env={**os.environ, "PYACL_NUM_THREADS": threads}
        )
        for threads in ("1", "5")
    }
    assert len(outputs) == 1

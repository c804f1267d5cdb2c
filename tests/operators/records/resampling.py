import itertools
import math

import torch

from operators.record import FLOATS, record

# Shape, new sizes, and scales that give those sizes but are not their ratio.
CASES = {
    1: [((2, 3, 7), [18], [2.625]), ((1, 2, 70), [26], [0.375]), ((0, 2, 3), [6], [2.25])],
    2: [((2, 3, 5, 37), [13, 97], [2.625, 2.625]), ((1, 2, 9, 7), [3, 12], [0.375, 1.75])],
    3: [((2, 2, 3, 9, 11), [5, 3, 19], [1.75, 0.375, 1.75])],
}


def nearest_record(name, function, axes, *, takes_scales=True):
    def reference(x, sizes, *scales):
        return function(x, sizes, *(scale if scale > 0 else None for scale in scales))

    def samples(make):
        for shape, sizes, scales in CASES[axes]:
            for given in (scales, [0] * axes, [-1] * axes) if takes_scales else ([],):
                yield make(*shape), sizes, *given

    record(name, reference, samples, dtypes=(torch.float32, torch.bfloat16), exact=True)


for count in CASES:
    nearest = getattr(torch.ops.aten, f"upsample_nearest{count}d")
    exact = getattr(torch.ops.aten, f"_upsample_nearest_exact{count}d")
    nearest_record(f"UpsampleNearest{count}d", nearest, count, takes_scales=count == 3)
    nearest_record(f"UpsampleNearestExact{count}d", exact, count)
    if count < 3:
        nearest_record(f"UpsampleNearest{count}dV2", nearest, count)


aten = torch.ops.aten
SUMMED = (torch.float64, torch.float32, torch.bfloat16)

# Axes of one element, and axes that keep their size.
EDGE_CASES = {
    1: [((3, 3, 1), [4]), ((1, 2, 5), [1]), ((1, 2, 4), [4]), ((1, 1, 9), [20]), ((1, 1, 9), [4])],
    2: [((1, 2, 1, 6), [3, 1]), ((1, 2, 4, 2), [4, 5])],
    3: [((1, 2, 1, 4, 3), [2, 4, 1])],
}


def resize_samples(make, axes, corners):
    for aligned in corners:
        for shape, sizes, scales in CASES[axes]:
            yield make(*shape, low=-1, high=1), sizes, *aligned, *scales
        for shape, sizes, *_ in CASES[axes][1:] + EDGE_CASES[axes]:
            yield make(*shape, low=-1, high=1), sizes, *aligned, *[0.0] * axes


def resize_records(name, function, axes, gradients=("Backward",)):
    interpolates = "Nearest" not in name
    corners = [(False,), (True,)] if interpolates else [()]

    def reference(x, sizes, *options):
        scales = (scale or None for scale in options[-axes:])
        return function(x, sizes, *options[:-axes], *scales)

    def gradient(grad, sizes, shape, *options):
        x = grad.new_zeros(shape, requires_grad=True)
        return torch.autograd.grad(reference(x, sizes, *options), x, grad)

    def samples(make):
        return resize_samples(make, axes, corners)

    def gradient_samples(make):
        for x, sizes, *options in samples(make):
            yield make(*x.shape[:2], *sizes, low=-1, high=1), sizes, list(x.shape), *options

    if interpolates:
        record(name, reference, samples, dtypes=SUMMED, in_float64=True)
    for suffix in gradients:
        record(name + suffix, gradient, gradient_samples, dtypes=SUMMED, in_float64=True)


for count in CASES:
    resize_records(f"UpsampleNearest{count}d", getattr(aten, f"upsample_nearest{count}d"), count)
    exact = getattr(aten, f"_upsample_nearest_exact{count}d")
    resize_records(f"UpsampleNearestExact{count}d", exact, count)
resize_records("UpsampleLinear1d", aten.upsample_linear1d, 1)
resize_records("UpsampleBilinear2d", aten.upsample_bilinear2d, 2, ("Backward", "BackwardV2"))
resize_records("UpsampleTrilinear3d", aten.upsample_trilinear3d, 3)
resize_records("UpsampleBicubic2d", aten.upsample_bicubic2d, 2)
resize_records("UpsampleBilinear2dAA", aten._upsample_bilinear2d_aa, 2)
resize_records("UpsampleBicubic2dAA", aten._upsample_bicubic2d_aa, 2, ("Grad",))


def grid_gradients(grad, x, grid, *options):
    *options, mask = options
    leaves = x.requires_grad_(), grid.requires_grad_()
    found = torch.autograd.grad(torch.grid_sampler(*leaves, *options), leaves, grad)
    return tuple(g if wanted else None for g, wanted in zip(found, mask, strict=True))


def grid_records(axes, modes):
    def samples(make):
        image, points = (3, 4, 5)[-axes:], (1, 7, 10)[-axes:]
        for options in itertools.product(range(modes), range(3), (False, True)):
            x = make(2, 2, *image, low=-1, high=1)
            yield x, make(2, *points, axes, low=-2, high=2), *options
        yield make(2, 17, *[1] * axes), make(2, *[2] * axes, axes), 0, 2, True
        yield make(1, 2, *image), make(1, *[2] * axes, axes, low=-9, high=9), 0, 2, False
        yield make(0, 2, *image), make(0, *points, axes), 0, 0, False

    def gradient_samples(make):
        masks = itertools.cycle([[True, True]] * 18 + [[True, False], [False, True]])
        for (x, grid, *options), mask in zip(samples(make), masks, strict=False):
            grad = make(*x.shape[:2], *grid.shape[1:-1], low=-1, high=1)
            yield grad, x, grid, *options, mask

    name, precision = (
        f"GridSampler{axes}D",
        {"dtypes": (*SUMMED, torch.float16), "in_float64": True},
    )
    record(name, torch.grid_sampler, samples, **precision)
    record(name + "Backward", grid_gradients, gradient_samples, **precision)


grid_records(2, modes=3)
grid_records(3, modes=2)


def unpool_records(axes, function, *window):
    def samples(make):
        pooled, sizes = (2, 3, 4)[-axes:], [3, 5, 9][-axes:]
        for planes in [(2, 3), (2,), (0, 2)]:
            order = make(*planes, math.prod(sizes), dtype=torch.float64).argsort()
            indices = order[..., : math.prod(pooled)].reshape(*planes, *pooled)
            yield make(*planes, *pooled), indices, sizes, *window

    record(f"MaxUnpool{axes}d", function, samples, dtypes=SUMMED, exact=True)


unpool_records(2, aten.max_unpool2d)
unpool_records(3, aten.max_unpool3d, [2, 2, 2], [0, 0, 0])


@record("ChannelShuffle", torch.channel_shuffle, dtypes=(torch.float32, torch.int8), exact=True)
def _(make):
    yield make(2, 6, 5, 7), 2
    yield make(1, 12, 1), 4
    yield make(0, 3, 2), 3


@record("AffineGrid", torch.affine_grid_generator, dtypes=FLOATS, in_float64=True)
def _(make):
    for size in ([2, 3, 5, 37], [1, 1, 1, 4], [2, 1, 3, 1, 6], [3, 2, 4, 3, 2]):
        for align_corners in (False, True):
            yield make(size[0], len(size) - 2, len(size) - 1, low=-1, high=1), size, align_corners

import math

import torch

from operators.record import FLOATS, INTS, record

aten = torch.ops.aten

# Shape, kernel, stride, padding, dilation, ceil mode.
WINDOWS = {
    2: [
        ((2, 2, 9, 75), [3, 3], [2, 2], [1, 1], [1, 1], False),
        ((2, 6, 37), [2, 3], [1], [1], [2, 3], False),
        ((1, 2, 8, 23), [3], [], [1], [1], True),
        ((3, 5, 5), [2], [2], [1], [1], True),
        ((2, 3, 4), [1], [1], [0], [1], False),
        ((3, 1, 96), [1, 2], [1, 2], [0], [1], False),
        ((2, 2, 101), [1, 3], [1, 2], [0, 1], [1, 2], True),
        ((2, 1, 67), [1, 4], [1], [0, 2], [1], False),
        ((0, 2, 4, 4), [2], [], [0], [1], False),
    ],
    3: [
        ((2, 2, 5, 4, 19), [3, 2, 3], [2, 1, 2], [1, 0, 1], [2, 1, 1], True),
        ((2, 4, 5, 6), [2], [], [0], [1], False),
    ],
}
SIZES = {
    2: [((2, 3, 7, 20), [3, 6]), ((2, 3, 4), [5, 4]), ((1, 2, 7, 7), [1, 1])],
    3: [((2, 2, 5, 4, 7), [2, 3, 4]), ((2, 3, 3, 3), [1, 4, 2])],
}


def awkward(make, shape):
    """With ties, NaNs, and windows that hold only -infinity; or the largest integers."""
    if not make.dtype.is_floating_point:
        return make(*shape) + (torch.iinfo(make.dtype).max - 4)
    x = make(*shape).round()
    x[make(*shape, low=0, high=1) < 0.03] = math.nan
    x[..., :3, :3] = -math.inf
    return x


def both_records(name, forward, backward, samples, *, indexed=False, keeps_settings=True):
    def gradient_samples(make):
        for x, *settings in samples(make):
            results = forward(x.double(), *settings)
            out, *indices = results if indexed else [results]
            yield make(*out.shape), x, *indices, *(settings if keeps_settings else [])

    record(name, forward, samples, dtypes=FLOATS, in_float64=True, exact=indexed)
    record(name + "Backward", backward, gradient_samples, dtypes=FLOATS, in_float64=True)


def max_samples(axes):
    def samples(make):
        for shape, *window in WINDOWS[axes]:
            yield awkward(make, shape), *window
            yield make(*shape).round().clamp(max=0), *window  # with ties, also of 0.0 and -0.0

    return samples


def indices_last(backward):
    def reference(grad, x, indices, *window):
        return backward(grad, x, *window, indices)

    return reference


def masked(x, *window):
    return aten.max_pool2d_with_indices(x, *window)[0], torch.zeros(0, dtype=torch.int8)


def masked_backward(grad, x, _mask, *window):
    indices = aten.max_pool2d_with_indices(x, *window)[1]
    return aten.max_pool2d_with_indices_backward(grad, x, *window, indices)


def mean_records(axes):
    def samples(make):
        for shape, kernel, stride, padding, _, ceil_mode in WINDOWS[axes]:
            for divisor in [(True, 0), (False, 0), (True, -3)][: 3 if ceil_mode else 2]:
                math_type = [0] if axes == 2 else []
                yield make(*shape), kernel, stride, padding, ceil_mode, *divisor, *math_type

    def forward(x, *settings):
        return getattr(aten, f"avg_pool{axes}d")(x, *settings[:5], settings[5] or None)

    def backward(grad, x, *settings):
        return torch.autograd.grad(forward(x.requires_grad_(), *settings), x, grad)[0]

    both_records(f"AvgPool{axes}d", forward, backward, samples)
    record(f"AvgPool{axes}d", forward, samples, dtypes=[torch.int64], exact=True)


def adaptive_records(axes):
    both_records(
        f"AdaptiveAvgPool{axes}d",
        getattr(aten, f"_adaptive_avg_pool{axes}d"),
        getattr(aten, f"_adaptive_avg_pool{axes}d_backward"),
        lambda make: ((make(*shape), sizes) for shape, sizes in SIZES[axes]),
        keeps_settings=False,
    )
    both_records(
        f"AdaptiveMaxPool{axes}d",
        getattr(aten, f"adaptive_max_pool{axes}d"),
        getattr(aten, f"adaptive_max_pool{axes}d_backward"),
        lambda make: ((awkward(make, shape), sizes) for shape, sizes in SIZES[axes]),
        indexed=True,
        keeps_settings=False,
    )


for axes, name in [(2, "MaxPool2dWithIndices"), (3, "MaxPool3dWithArgmax")]:
    max_forward = getattr(aten, f"max_pool{axes}d_with_indices")
    max_backward = indices_last(getattr(aten, f"max_pool{axes}d_with_indices_backward"))
    both_records(name, max_forward, max_backward, max_samples(axes), indexed=True)
    record(name, max_forward, max_samples(axes), dtypes=INTS[::4], exact=True)
    mean_records(axes)
    adaptive_records(axes)

record("MaxPool2dWithMask", masked, max_samples(2), dtypes=FLOATS, exact=True, infers_outputs=False)


@record("MaxPool2dWithMaskBackward", masked_backward, dtypes=FLOATS, in_float64=True)
def _(make):
    for x, *window in max_samples(2)(make):
        out, mask = masked(x, *window)
        yield make(*out.shape), x, mask, *window


def plain_max_pool(x, kernel, stride, _auto_pad, pads, dilation, ceil_mode):
    return aten.max_pool2d_with_indices(x, kernel, stride, pads[:2], dilation, bool(ceil_mode))[0]


@record("MaxPool", plain_max_pool, dtypes=FLOATS[:2], exact=True)
def _(make):
    for x, kernel, stride, pads, dilation, ceil_mode in max_samples(2)(make):
        yield x, kernel, stride, 0, pads, dilation, int(ceil_mode)
    yield make(1, 2, 9, 9), [3, 3], [1, 2], 0, [1, 1, 1, 1], [1, 1], 0

import torch
import torch.nn.functional as F

from operators.record import HALVES, record

DTYPES = (torch.float32, *HALVES)

# Sums of up to 4,700 products of numbers below 1, which may cancel: the error is that of the terms.
SUMS = {
    torch.float32: (1.3e-6, 6e-5),
    torch.float16: (1e-3, 6e-5),
    torch.bfloat16: (8e-3, 6e-5),
}


def layer(x, w, stride=1, padding=0, dilation=1, *, groups=1, extra=None, bias=True):
    """With `extra`, the output padding, it is transposed."""
    lists = [v if isinstance(v, list) else [v] * (len(x) - 2) for v in (stride, padding, dilation)]
    return x, w, bias, (*lists, extra is not None, extra or [0], groups)


LAYERS = [
    layer((2, 3, 9, 8), (5, 3, 3, 3), 1, 1),
    layer((3, 50, 7, 7), (20, 50, 3, 3), 2, 1, bias=False),  # more than one block deep
    layer((2, 17, 7, 8), (40, 17, 3, 3), 1, 1),  # by Winograd's method
    layer((2, 3, 20, 75), (14, 3, 7, 7), 2, 3),
    layer((2, 2, 48, 49), (3, 2, 3, 3), 1, 1),  # a product an image, and partial sums
    layer((2, 17, 23, 23), (14, 17, 1, 1), bias=False),
    layer((3, 20, 6, 7), (15, 20, 1, 1), 2),
    layer((2, 6, 11, 13), (4, 3, 2, 3), [3, 2], [4, 1], [2, 2], groups=2),
    layer((1, 2, 6, 7), (3, 2, 3, 2), [2, 1], [0, 2, 1, 0]),
    layer((2, 4, 70), (6, 4, 5), 3, 2, 2),
    layer((2, 2, 5, 6, 7), (4, 2, 2, 3, 3), [1, 2, 1], [1, 0, 1], [2, 1, 1]),
    layer((2, 70, 17, 18), (70, 1, 3, 3), 1, 1, groups=70),
    layer((2, 5, 4, 9, 8), (5, 1, 2, 3, 5), 2, 3, [1, 3, 1], groups=5, bias=False),
    layer((2, 3, 6, 6), (6, 1, 3, 3), groups=3),
    layer((2, 4, 5, 6), (4, 3, 3, 4), [2, 3], 1, [1, 2], groups=2, extra=[1, 2]),
    layer((2, 3, 7), (3, 1, 2), 4, groups=3, extra=[3]),
    layer((1, 2, 3, 2, 4), (2, 3, 2, 2, 3), 1, 1, 2, extra=[1, 0, 1], bias=False),
    layer((0, 3, 5, 5), (4, 3, 3, 3)),
]


def convolve(x, w, bias, stride, padding, dilation, transposed, extra, groups, _hint=0):
    if len(padding) > len(stride):
        pairs = list(zip(padding[::2], padding[1::2], strict=True))
        x, padding = F.pad(x, [n for pair in reversed(pairs) for n in pair]), [0]
    return torch.convolution(x, w, bias, stride, padding, dilation, transposed, extra, groups)


def gradients(grad, x, w, _bias_sizes, *rest):
    *options, mask, _hint = rest
    leaves = [t.requires_grad_() for t in (x, w, grad.new_zeros(grad.shape[1]))]
    found = torch.autograd.grad(convolve(*leaves, *options), leaves, grad)
    return tuple(g if wanted else None for g, wanted in zip(found, mask, strict=True))


def operands(make):
    for x, w, bias, options in LAYERS:
        shape = convolve(torch.zeros(x).double(), torch.zeros(w).double(), None, *options).shape
        yield *(make(*s, low=-1, high=1) for s in (x, w, shape)), bias, options


@record("Convolution", convolve, dtypes=DTYPES, in_float64=True, tolerance=SUMS)
def _(make):
    for x, w, y, bias, options in operands(make):
        yield x, w, make(y.shape[1]) if bias else None, *options, 0


def convolve_integers(x, w, bias, *options):
    """Exact in float64. PyTorch has no dilated convolution of integers."""
    return convolve(
        x.double(), w.double(), bias if bias is None else bias.double(), *options
    ).long()


@record("Convolution", convolve_integers, dtypes=[torch.int64], exact=True)
def _(make):
    for x, w, y, bias, options in operands(make):
        wide = (make(*operand.shape, low=-1e5, high=1e5) for operand in (x, w))
        yield *wide, make(y.shape[1]) if bias else None, *options, 0


@record("ConvolutionBackward", gradients, dtypes=DTYPES, in_float64=True, tolerance=SUMS)
def _(make):
    for x, w, y, bias, options in operands(make):
        yield y, x, w, [y.shape[1]] if bias else None, *options, [True, True, bias], 0


@record("Im2colBackward", F.fold, dtypes=(*DTYPES[:2], torch.float64), in_float64=True)
def _(make):
    for x, *window in unfold_samples(make):
        yield make(*F.unfold(x, *window).shape), list(x.shape[-2:]), *window


@record("Im2col", F.unfold, dtypes=(*DTYPES[:2], torch.complex128), exact=True)
def unfold_samples(make):
    # Kernel, dilation, padding, stride.
    yield make(2, 3, 6, 37), [3, 3], [1, 1], [1, 1], [1, 1]
    yield make(3, 9, 20), [2, 4], [3, 2], [0, 5], [2, 3]
    yield make(1, 2, 1, 2), [3, 2], [4, 1], [9, 3], [5, 7]
    yield make(1, 2, 4, 5), [4, 5], [1, 1], [0, 0], [9, 9]
    yield make(0, 2, 4, 5), [2, 2], [1, 1], [0, 0], [1, 1]


def depthwise(x, w, _kernel, bias, stride, padding, dilation, _hint):
    return F.conv2d(x, w, bias, stride, padding, dilation, x.shape[1])


@record("ConvDepthwise2d", depthwise, dtypes=DTYPES[:2], in_float64=True, tolerance=SUMS)
def _(make):
    x, w, bias = (make(*s, low=-1, high=1) for s in ((2, 3, 7, 6), (6, 1, 3, 2), (6,)))
    yield x, w, [3, 2], bias, [2, 1], [1, 0], [1, 2], 0
    yield x, w[:3], [3, 2], None, [1, 1], [0, 0], [1, 1], 0


def over_time(make):
    for steps, pad in ((7, 0), (2, 2)):
        yield *(make(*s, low=-1, high=1) for s in ((steps, 2, 5), (3, 5, 4), (4,))), pad, 0


def time_gradients(grad, x, w, bias, pad, _hint):
    leaves = [t.contiguous().requires_grad_() for t in (x, w, bias)]
    return torch.autograd.grad(torch.conv_tbc(*leaves, pad), leaves, grad.contiguous())


record(
    "ConvTbc",
    lambda *sample: torch.conv_tbc(*sample[:-1]),
    over_time,
    dtypes=DTYPES[:2],
    in_float64=True,
    tolerance=SUMS,
)


@record("ConvTbcBackward", time_gradients, dtypes=DTYPES[:2], in_float64=True, tolerance=SUMS)
def _(make):
    for x, w, bias, pad, hint in over_time(make):
        yield make(len(x) + 2 * pad - 2, 2, 4, low=-1, high=1), x, w, bias, pad, hint

"""Cases for the types that a convolutional net is trained with, in the form of test_types.py."""

import torch
import torch.nn.functional as F

FLOATS = (torch.float32, torch.float16)
NETWORK_CASES = {}


def cases(*names, dtypes=FLOATS):
    return lambda function: NETWORK_CASES.update(dict.fromkeys(names, (function, dtypes)))


def whole(dtype, *shape):
    """Small whole numbers, whose products and sums are exact."""
    return torch.randint(-3, 4, shape).to(dtype)


def with_gradients(function, *inputs):
    """The result, a gradient for it, and those of the inputs, from float64."""
    leaves = [x.double().requires_grad_() for x in inputs]
    result = function(*leaves)
    grad = whole(torch.float64, *result.shape)
    found = torch.autograd.grad(result, leaves, grad)
    return [t.detach().to(inputs[0].dtype).contiguous() for t in (result, grad, *found)]


CONVOLUTIONS = [
    f"{kind}Backprop{operand}"
    for kind in ("Conv2D", "Conv3D", "DepthwiseConv2D")
    for operand in ("Input", "Filter")
]


@cases("Conv3D", "DepthwiseConv2D", *CONVOLUTIONS)
def _(name, dtype):
    axes, is_depthwise = 3 if "3D" in name else 2, name.startswith("Depthwise")
    groups = 4 if is_depthwise else 2
    strides, dilations, pads = [1, 2, 3][-axes:], [1, 1, 2][-axes:], [1, 0, 1, 2, 0, 3][-2 * axes :]
    x = whole(dtype, 2, 4, *(3, 7, 9)[-axes:])
    w, bias = whole(dtype, 8, 4 // groups, *(2, 3, 2)[-axes:]), whole(dtype, 8)
    widths = [width for axis in reversed(range(axes)) for width in pads[2 * axis : 2 * axis + 2]]

    def convolve(x, w, bias):
        options = strides, [0], dilations, False, [0], groups
        return torch.convolution(F.pad(x, widths), w, bias, *options)

    y, grad, x_grad, w_grad, _ = with_gradients(convolve, x, w, bias)
    w = w.transpose(0, 1) if is_depthwise else w
    shared = {"pads": pads} | ({} if is_depthwise else {"groups": groups})
    first = {"strides": [1, 1, *strides], "dilations": [1, 1, *dilations]}
    last = {"strides": [1, *strides, 1], "dilations": [1, *dilations, 1]}
    last["data_format"] = "NHWC" if axes == 2 else "NDHWC"
    for attributes, axis in ((first | shared, 1), (last | shared, -1)):
        images, grads = x.movedim(1, axis), grad.movedim(1, axis)
        if name.endswith("Input"):
            yield [list(images.shape), w, grads], attributes, x_grad.movedim(1, axis)
        elif name.endswith("Filter"):
            yield [images, list(w.shape), grads], attributes, w_grad
        else:
            yield [images, w, bias], attributes, y.movedim(1, axis)


@cases("Conv2DTranspose", "Conv3DTranspose")
def _(name, dtype):
    axes = 3 if "3D" in name else 2
    x, w, bias = whole(dtype, 2, 4, *[3] * axes), whole(dtype, 4, 3, *[2] * axes), whole(dtype, 6)
    for stride, dilation, extra in ((2, 1, 1), (1, 3, 2)):
        options = [stride], [1], [dilation], True, [extra], 2
        y = torch.convolution(x.double(), w.double(), bias.double(), *options).to(dtype)
        attributes = {"strides": [1, 1, *[stride] * axes], "dilations": [1, 1, *[dilation] * axes]}
        yield [list(y.shape), x, w, bias], attributes | {"pads": [1, 1] * axes, "groups": 2}, y


@cases("BiasAddGrad")
def _(_name, dtype):
    x = whole(dtype, 2, 3, 4, 5)
    yield [x], {"data_format": "NCHW"}, x.sum((0, 2, 3))
    yield [x], {"data_format": "NHWC"}, x.sum((0, 1, 2))


@cases("MaxPoolWithArgmaxV1", "MaxPoolGradWithArgmaxV1")
def _(name, dtype):
    x, mask = whole(dtype, 2, 3, 8, 9), torch.zeros(2, 3, 6, 2, dtype=torch.uint16)
    window = (3, 2), (2, 1), (1, 0), (1, 2)
    keys = "ksize", "strides", "pads", "dilations" if "Grad" in name else "dilation"
    for ceil in (False, True):
        y, grad, x_grad = with_gradients(lambda x, ceil=ceil: F.max_pool2d(x, *window, ceil), x)
        attributes = {key: [1, *pair, 1] for key, pair in zip(keys, window, strict=True)}
        attributes["ceil_mode"] = ceil
        if "Grad" in name:
            yield [x, grad, mask], attributes, x_grad
        else:
            yield [x], attributes, (y, mask)


@cases("AvgPoolV2", "AvgPoolV2Grad")
def _(name, dtype):
    x = whole(dtype, 2, 3, 8, 5)
    for ceil, counts, divisor in ((False, True, None), (True, False, None), (True, True, 4)):
        options = (3, 2), (2, 2), (1, 1), ceil, counts, divisor
        y, grad, x_grad = with_gradients(lambda x, options=options: F.avg_pool2d(x, *options), x)
        attributes = {
            "ksize": [1, 1, 3, 2],
            "strides": [1, 1, 2, 2],
            "pads": [1, 1, 1, 0 if ceil else 1],
            "ceil_mode": ceil,
            "exclusive": not counts,
            "divisor_override": divisor or 0,
        }
        yield (
            ([list(x.shape), grad], attributes, x_grad) if "Grad" in name else ([x], attributes, y)
        )
    for inputs, attributes, y in padded_pools("avg", dtype, 0) if "Grad" not in name else ():
        yield inputs, attributes | {"exclusive": False}, y


def padded_pools(pool, dtype, fill):
    """Over one to three axes, against `pool` of a tensor that is padded with `fill`."""
    for axes in (1, 2, 3):
        x, kernel, strides = whole(dtype, 2, 3, *(4, 8, 21)[-axes:]), (2, 4, 2)[-axes:], [2] * axes
        window = {"ksize": [1, 1, *kernel], "strides": [1, 1, *strides]}
        for mode, pads in (
            ("CALCULATED", [1, 0, 3, 1, -1, 1]),
            ("SAME", [0, 0, 1, 1, 0, 1]),
            ("VALID", [0] * 6),
        ):
            pairs = [pads[i : i + 2] for i in (4, 2, 0)][:axes]
            padded = F.pad(x.double(), [width for pair in pairs for width in pair], value=fill)
            y = getattr(F, f"{pool}_pool{axes}d")(padded, kernel, strides).to(dtype)
            given = pads[-2 * axes :] if mode == "CALCULATED" else []
            yield [x], window | {"padding_mode": mode, "pads": given}, y
        y = getattr(F, f"adaptive_{pool}_pool{axes}d")(x.double(), 1).to(dtype)
        yield [x], window | {"pads": [], "global_pooling": True}, y


@cases("MaxPoolV3")
def _(_name, dtype):
    return padded_pools("max", dtype, -torch.inf)


@cases("BatchNorm")
def _(_name, dtype):
    x = whole(dtype, 2, 3, 4, 5)
    scale, offset, mean, variance = (whole(torch.float32, 3).abs() + 1 for _ in range(4))
    y = F.batch_norm(x.float(), mean, variance, scale, offset, eps=0.5).to(dtype)
    attributes = {"epsilon": 0.5, "data_format": "NCHW", "is_training": False}
    yield [x, scale, offset, mean, variance], attributes, (y, mean, variance, mean, variance)


@cases("GEMM")
def _(_name, dtype):
    a, b, c = whole(dtype, 4, 5), whole(dtype, 5, 19), whole(dtype, 4, 19)
    factors = list(torch.tensor([[0.5], [-2]], dtype=dtype))
    y = (a.float() @ b.float() / 2 - 2 * c).to(dtype)
    yield [a, b, c, *factors], {}, y
    yield [a.T, b.T, c, *factors], {"transpose_a": True, "transpose_b": True}, y


@cases("Flatten")
def _(_name, dtype):
    x = whole(dtype, 2, 3, 4)
    for axis, rows in ((0, 1), (1, 2), (-1, 6), (3, 24)):
        yield [x], {"axis": axis}, x.reshape(rows, -1)


@cases("AdaptiveAvgPool2d", "AdaptiveAvgPool2dGrad")
def _(name, dtype):
    x = whole(dtype, 2, 3, 8, 5)
    y, grad, x_grad = with_gradients(lambda x: F.adaptive_avg_pool2d(x, (3, 2)), x)
    if "Grad" in name:
        yield [grad], {"orig_input_shape": list(x.shape)}, x_grad
    else:
        yield [x], {"output_size": [3, 2]}, y


BATCH_NORMS = [
    f"BN{volumes}Training{step}"
    for volumes in ("", "3D")
    for step in ("Reduce", "Update", "UpdateGrad", "ReduceGrad")
]


@cases("BNInfer", "BNInferGrad", *BATCH_NORMS, dtypes=(torch.float32, torch.float64))
def _(name, dtype):
    x = whole(dtype, 2, 3, 4, 5, *([2] if "3D" in name else []))
    axes, training = [0, *range(2, x.dim())], "Training" in name
    scale, offset, mean, variance = (whole(dtype, 3).abs() + 1 for _ in range(4))
    running = [mean.double().clone(), variance.double().clone()]
    y, grad, x_grad, scale_grad, offset_grad = with_gradients(
        lambda x, *affine: F.batch_norm(x, *running, *affine, training, 0.25, 0.5), x, scale, offset
    )
    sums = x.sum(axes), x.square().sum(axes)
    batch = [t.to(dtype) for t in torch.var_mean(x.double(), axes, correction=0)[::-1]]
    inputs, expected = {
        "Infer": ([x, scale, offset, mean, variance], y),
        "InferGrad": ([grad, scale, variance], x_grad),
        "Reduce": ([x], sums),
        "Update": (
            [x, *sums, scale, offset, mean, variance],
            (y, *(t.to(dtype) for t in running), *batch),
        ),
        "UpdateGrad": ([grad, x, *batch], (scale_grad, offset_grad)),
        "ReduceGrad": ([grad, x, scale_grad, offset_grad, scale, *batch], x_grad),
    }[name.split("Training")[-1].removeprefix("BN")]
    yield inputs, {"epsilon": 0.5, "factor": 0.25}, expected


# The function, its attributes, and what its type or that of its gradient takes.
ACTIVATIONS = {
    "ReluGrad": (F.relu, {}, "grad x"),
    "ThresholdV2D": (lambda x: F.threshold(x, 1, 5), {"threshold": 1.0, "value": 5.0}, "x"),
    "ThresholdGradV2D": (lambda x: F.threshold(x, 1, 5), {"threshold": 1.0}, "grad x"),
    "LeakyReluGrad": (lambda x: F.leaky_relu(x, 0.25), {"negative_slope": 0.25}, "grad x"),
    "HardtanhGrad": (lambda x: F.hardtanh(x, -1, 2), {"min_val": -1.0, "max_val": 2.0}, "x grad"),
    "SigmoidGrad": (torch.sigmoid, {}, "y grad"),
    "TanhGrad": (torch.tanh, {}, "y grad"),
    "GeluGrad": (F.gelu, {}, "grad x y"),
    "HardSigmoid": (F.hardsigmoid, {}, "x"),
    "HardSigmoidGrad": (F.hardsigmoid, {}, "grad x"),
    "HardSwish": (F.hardswish, {}, "x"),
    "HardSwishGrad": (F.hardswish, {}, "grad x"),
    "SoftmaxGrad": (lambda x: x.softmax(0), {"axes": [0]}, "y grad"),
}


@cases(*ACTIVATIONS, dtypes=FLOATS[:1])
def _(name, dtype):
    function, attributes, inputs = ACTIVATIONS[name]
    x = whole(dtype, 3, 37) * 1.25
    y, grad, x_grad = with_gradients(function, x)
    named = {"x": x, "y": y, "grad": grad}
    yield [named[each] for each in inputs.split()], attributes, x_grad if "Grad" in name else y


FORMULAS = {
    "AxpyV2": (2, lambda a, b, alpha: a + alpha * b),
    "Lerp": (2, torch.lerp),
    "Addcmul": (3, lambda a, b, c, value: a + value * b * c),
    "Addcdiv": (3, lambda a, b, c, value: a + value * b / c),
    "ClipByValue": (2, torch.clamp),
    "ClipByValueV2": (2, torch.clamp),
}


@cases(*FORMULAS)
def _(name, dtype):
    count, formula = FORMULAS[name]
    tensors = [whole(dtype, 3, 37), whole(dtype, 37), 2 ** whole(dtype, 3, 1)][:count]
    inputs = [*tensors, torch.tensor(0.25, dtype=dtype)]
    yield inputs, {}, formula(*(t.double() for t in inputs)).to(dtype)


@cases("NLLLoss", "NLLLossGrad", dtypes=FLOATS[:1])
def _(name, dtype):
    x, weight, target = whole(dtype, 5, 3), torch.tensor([1.0, 2, 4]), torch.tensor([2, 0, 1, 1, 2])
    for reduction in ("none", "mean", "sum"):
        options = {"reduction": reduction, "ignore_index": 1}
        y, grad, x_grad = with_gradients(
            lambda x, options=options: F.nll_loss(x, target, weight.double(), **options), x
        )
        total = torch.tensor(0.0 if reduction == "none" else 9.0)
        if "Grad" in name:
            yield [x, grad, target.int(), weight, total], options, x_grad
        else:
            yield [x, target.int(), weight], options, (y, total)


@cases("MseLoss", "MseLossGrad")
def _(name, dtype):
    x, label = whole(dtype, 4, 8), whole(dtype, 4, 8)
    for options in ({"reduction": each} for each in ("none", "mean", "sum")):
        y, grad, x_grad = with_gradients(
            lambda x, options=options: F.mse_loss(x, label.double(), **options), x
        )
        yield ([x, label, grad], options, x_grad) if "Grad" in name else ([x, label], options, y)


@cases("Rsqrt")
def _(_name, dtype):
    x = whole(dtype, 37).abs() + 1
    yield [x], {}, x.double().rsqrt().to(dtype)


@cases("Pack")
def _(_name, dtype):
    parts = [whole(dtype, 2, 5) for _ in range(3)]
    yield parts, {"axis": 1, "N": 3}, torch.stack(parts, 1)


@cases("ResizeNearestNeighborV2", "ResizeNearestNeighborV2Grad")
def _(name, dtype):
    x = whole(dtype, 2, 3, 4, 5)
    y, grad, x_grad = with_gradients(lambda x: F.interpolate(x, (8, 3)), x)
    yield ([grad, [4, 5]], {}, x_grad) if "Grad" in name else ([x, [8, 3]], {}, y)


@cases("IndexPutV2")
def _(_name, dtype):
    x, value, index = whole(dtype, 3, 4), whole(dtype, 3, 3), torch.tensor([2, 0, 2])
    yield [x, value, [0, 1], [0, 1], index], {"accumulate": True}, x.index_add(1, index, value)


@cases("Index", dtypes=(torch.float32, torch.int64))
def _(_name, dtype):
    x, first, second = whole(dtype, 3, 4, 5), torch.tensor([[2], [-1]]), torch.tensor([0, 3, 1])
    for flags, indices, y in (
        ([1], [first], x[first]),
        ([0, 1, 1], [first, second], x[:, first, second]),
        ([1, 0, 1], [first, second.int()], x[first, :, second]),
    ):
        yield [x, flags, list(y.shape), *indices], {}, y

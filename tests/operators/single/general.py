"""Cases for the types that are one call of PyTorch."""

from functools import partial

import torch
import torch.nn.functional as F

GENERAL_CASES = {}
FLOATS, INTEGERS, BOOL = (torch.float32, torch.float16), (torch.int32,), (torch.bool,)


def values(dtype, *shape, low=-4.0, high=4.0):
    numbers = torch.rand(shape, dtype=torch.float64) * (high - low) + low
    return numbers > 0 if dtype == torch.bool else numbers.to(dtype)


def cases(*names, dtypes):
    return lambda function: GENERAL_CASES.update(dict.fromkeys(names, (function, dtypes)))


def exactly(function, *tensors):
    """In float64 if they are floats, and rounded once."""
    if not tensors[0].is_floating_point():
        return function(*tensors)
    return function(*(x.double() for x in tensors)).to(tensors[0].dtype)


def fast_gelu(x):
    return x * torch.sigmoid(1.702 * x)


UNARY = {
    "Acos": torch.acos, "Acosh": torch.acosh, "Asin": torch.asin, "Asinh": torch.asinh,
    "Atan": torch.atan, "Atanh": torch.atanh, "Cosh": torch.cosh, "Sinh": torch.sinh,
    "Tan": torch.tan, "Erfinv": torch.erfinv, "Expm1": torch.expm1, "Log1p": torch.log1p,
    "Sign": torch.sign, "Trunc": torch.trunc, "Square": torch.square,
    "FastGelu": fast_gelu,
}  # fmt: skip


@cases(*UNARY, dtypes=FLOATS)
def _(name, dtype):
    low, high = {"Acosh": (1, 4), "Trunc": (-4, 4)}.get(name, (-0.9, 0.9))
    x = values(dtype, 3, 7, low=low, high=high)
    yield [x], {}, exactly(UNARY[name], x)


BINARY = {
    "Atan2": (torch.atan2, FLOATS), "Xlogy": (torch.xlogy, FLOATS),
    "Maximum": (torch.maximum, FLOATS + INTEGERS), "Minimum": (torch.minimum, FLOATS + INTEGERS),
    "FloorDiv": (torch.floor_divide, FLOATS + INTEGERS), "Mod": (torch.fmod, FLOATS + INTEGERS),
    "FloorMod": (torch.remainder, FLOATS + INTEGERS), "BitwiseXor": (torch.bitwise_xor, INTEGERS),
    "LeftShift": (torch.bitwise_left_shift, INTEGERS),
    "RightShift": (torch.bitwise_right_shift, INTEGERS),
    "LogicalAnd": (torch.logical_and, BOOL), "LogicalOr": (torch.logical_or, BOOL),
    "FastGeluGrad": (lambda grad, x: torch.func.vjp(fast_gelu, x)[1](grad)[0], FLOATS),
}  # fmt: skip


def binary_cases(name, dtype):
    a, b = values(dtype, 3, 7), values(dtype, 3, 7, low=-4 if dtype == torch.bool else 1)
    yield [a, b], {}, exactly(BINARY[name][0], a, b)


GENERAL_CASES.update({name: (binary_cases, dtypes) for name, (_, dtypes) in BINARY.items()})


@cases("LogicalNot", dtypes=BOOL)
def _(_name, dtype):
    x = values(dtype, 3, 7)
    yield [x], {}, ~x


@cases("Elu", "SoftplusV2", dtypes=FLOATS)
def _(name, dtype):
    x = values(dtype, 3, 7)
    if name == "Elu":
        given = {"alpha": 0.5, "scale": 2.0, "input_scale": 0.25}
        yield [x], given, exactly(lambda x: torch.ops.aten.elu(x, *given.values()), x)
    else:
        yield [x], {"beta": 2.0, "threshold": 1.0}, exactly(lambda x: F.softplus(x, 2, 1), x)


@cases("Range", dtypes=INTEGERS)
def _(_name, dtype):
    yield [9, -2, -3], {}, torch.arange(9, -2, -3, dtype=dtype)


@cases("Dot", dtypes=INTEGERS)
def _(_name, dtype):
    a, b = values(dtype, 9), values(dtype, 9)
    yield [a, b], {}, a.dot(b)


@cases("Tril", "Triu", "ReverseV2", "Roll", "Tile", "GatherElements", "MaskedFill", dtypes=FLOATS)
def _(name, dtype):
    x, index, mask = values(dtype, 3, 4), torch.randint(4, (3, 2)), values(torch.bool, 4)
    yield {
        "Tril": ([x], {"diagonal": 1}, x.tril(1)),
        "Triu": ([x], {"diagonal": -1}, x.triu(-1)),
        "ReverseV2": ([x, [1]], {}, x.flip(1)),
        "Roll": ([x], {"shifts": [1, -1], "dims": [1, 0]}, x.roll([1, -1], [1, 0])),
        "Tile": ([x, [2, 3]], {}, x.repeat(2, 3)),
        "GatherElements": ([x, index], {"dim": 1}, x.gather(1, index)),
        "MaskedFill": ([x, mask, torch.tensor(9).to(dtype)], {}, x.masked_fill(mask, 9)),
    }[name]


@cases("Select", dtypes=FLOATS + INTEGERS)
def _(_name, dtype):
    for shapes in ([(3, 7)] * 3, [(3, 1), (7,), ()]):
        inputs = [values(torch.bool, *shapes[0]), *(values(dtype, *s) for s in shapes[1:])]
        yield inputs, {}, torch.where(*inputs)


@cases("NonZero", "MaskedSelect", dtypes=INTEGERS)
def _(name, dtype):
    """The output has room for every element, so every element is chosen."""
    x = values(dtype, 3, 4, low=1)
    if name == "MaskedSelect":
        yield [x, x > 0], {}, x.flatten()
    else:
        yield [x], {}, x.nonzero()
        yield [x], {"transpose": True}, x.nonzero().T.contiguous()


@cases("EmbeddingDenseGrad", dtypes=FLOATS[:1])
def _(_name, dtype):
    grad, indices = values(dtype, 6, 3), torch.tensor([0, 2, 2, 1, 4, 2], dtype=torch.int32)
    given = {"num_weights": 5, "padding_idx": 1, "scale_grad_by_freq": True}
    yield [grad, indices], given, torch.ops.aten.embedding_dense_backward(grad, indices, **given)


@cases("ArgMin", "ArgMaxV2", dtypes=FLOATS)
def _(name, dtype):
    x, find = values(dtype, 3, 4), torch.argmin if name == "ArgMin" else torch.argmax
    yield [x, -1], {}, find(x, -1).int()
    yield [x, 0], {"keep_dims": True}, find(x, 0, keepdim=True)


@cases("ReduceAll", "ReduceAny", dtypes=BOOL)
def _(name, dtype):
    reduce = torch.all if name == "ReduceAll" else torch.any
    for x in (values(dtype, 9, 2), values(dtype, 3, 0)):
        yield [x, [1]], {}, reduce(x, 1)
        yield [x, [0, 1]], {"keep_dims": True}, reduce(x).reshape(1, 1)


@cases("ReduceProd", "TensorEqual", dtypes=FLOATS[:1] + INTEGERS)
def _(name, dtype):
    x = values(dtype, 3, 4)
    if name == "ReduceProd":
        yield [x, [1]], {}, x.prod(1, dtype=dtype)
        yield [x, [0, 1]], {}, x.prod(dtype=dtype).reshape(1)
    else:
        yield [x, x], {}, torch.tensor([True])
        yield [x, x.flip(0)], {}, torch.tensor([False])


@cases("Cumsum", "Cumprod", dtypes=FLOATS[:1] + INTEGERS)
def _(name, dtype):
    x = values(dtype, 3, 4)
    yield [x, 1], {}, getattr(x, name.lower())(1, dtype=dtype)


@cases("GroupNorm", "GroupNormSwish", dtypes=FLOATS[:1])
def _(name, dtype):
    x, gamma, beta = values(dtype, 2, 6, 2, 3), values(dtype, 6), values(dtype, 6)
    variance, mean = torch.var_mean(x.reshape(2, 3, -1), -1, correction=0)
    y = F.group_norm(x, 3, gamma, beta, 0.25)
    spread = variance if name == "GroupNorm" else (variance + 0.25).rsqrt()
    given = {"num_groups": 3, "eps": 0.25, "activate_swish": False}
    yield [x, gamma, beta], given, (y, mean, spread)


@cases("RmsNorm", "AddRmsNorm", "RmsNormGrad", dtypes=FLOATS[:1])
def _(name, dtype):
    x, gamma, dy = values(dtype, 3, 8), values(dtype, 8), values(dtype, 3, 8)
    y, backward = torch.func.vjp(lambda x, gamma: F.rms_norm(x, [8], gamma, 0.25), x, gamma)
    rstd = (x.square().mean(-1, keepdim=True) + 0.25).rsqrt()
    if name == "RmsNorm":
        yield [x, gamma], {"epsilon": 0.25}, (y, rstd)
    elif name == "AddRmsNorm":
        yield [x * 2, -x, gamma], {"epsilon": 0.25}, (y, rstd, x)
    else:
        yield [dy, x, rstd, gamma], {}, backward(dy)


@cases("OneHot", "TopKV2", "IsClose", "Cross", "GLU", "GLUGrad", "EluGradV2", dtypes=FLOATS[:1])
def _(name, dtype):
    x, z, index = values(dtype, 3, 4), values(dtype, 3, 4), torch.tensor([2, 0])
    aten, elu = torch.ops.aten, {"alpha": 0.5, "scale": 2.0, "input_scale": 0.25, "is_result": True}
    yield {
        "OneHot": ([index, 3, torch.tensor(1.0), torch.tensor(0.0)], {}, torch.eye(3)[index]),
        "TopKV2": ([x, 2], {"dim": 0, "largest": False}, tuple(x.topk(2, 0, False))),
        "IsClose": ([x, z], {"rtol": 0.5, "atol": 1.0}, x.isclose(z, 0.5, 1)),
        "Cross": ([x, z], {"dim": 0}, x.cross(z, 0)),
        "GLU": ([x], {"dim": 1}, F.glu(x, 1)),
        "GLUGrad": ([z[:, :2], x], {"dim": 1}, aten.glu_backward(z[:, :2], x, 1)),
        "EluGradV2": ([z, x], elu, aten.elu_backward(z, *elu.values(), x)),
    }[name]


def with_logits(x, label, weight, pos_weight, reduction):
    return F.binary_cross_entropy_with_logits(
        x, label, weight, reduction=reduction, pos_weight=pos_weight
    )


# Each loss's gradient, its reference, how many weights it takes, and its attributes.
LOSSES = {
    "BinaryCrossEntropy": ("BinaryCrossEntropyGrad", F.binary_cross_entropy, 1, {}),
    "SigmoidCrossEntropyWithLogitsV2": ("SigmoidCrossEntropyWithLogitsGradV2", with_logits, 2, {}),
    "SmoothL1LossV2": (
        "SmoothL1LossGradV2",
        partial(F.smooth_l1_loss, beta=0.25),
        0,
        {"sigma": 0.25},
    ),
    "LpLoss": ("L1LossGrad", F.l1_loss, 0, {"p": 1}),
    "SoftMarginLoss": ("SoftMarginLossGrad", F.soft_margin_loss, 0, {}),
}
GRADIENTS = {row[0]: name for name, row in LOSSES.items()}


@cases(*LOSSES, *GRADIENTS, dtypes=FLOATS[:1])
def _(name, dtype):
    _, reference, count, attributes = LOSSES[GRADIENTS.get(name, name)]
    x, label, *weights = values(dtype, 2 + count, 3, 4, low=0.1, high=0.9)
    for reduction in ("none", "mean", "sum"):
        leaf, given = x.clone().requires_grad_(), attributes | {"reduction": reduction}
        loss = reference(leaf, label, *weights, reduction=reduction)
        grad = values(dtype, *loss.shape)
        if name in LOSSES:
            yield [x, label, *weights], given, loss.detach()
        else:
            inputs = [grad, x, label] if name == "L1LossGrad" else [x, label, grad, *weights]
            yield inputs, given, torch.autograd.grad(loss, leaf, grad)[0]


@cases("CTCLossV2", "CTCLossV2Grad", dtypes=(torch.float64,))
def _(name, dtype):
    targets = torch.tensor([[1, 2], [3, 3]])
    inputs = [values(dtype, 5, 2, 4).log_softmax(-1), targets, [5, 5], [2, 2]]
    results, grad = torch.ops.aten._ctc_loss(*inputs), values(dtype, 2)
    if name == "CTCLossV2":
        yield inputs, {"blank": 2 * 4}, results
    else:
        inputs = [grad, *inputs, *results]
        yield inputs, {}, torch.ops.aten._ctc_loss_backward(*inputs, 0)

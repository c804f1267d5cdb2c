import torch
from torch.nn import functional

from operators.record import FLOATS, TESTED_ELSEWHERE, map_tensors, record, unary_samples

aten = torch.ops.aten


def forward(name, reference, *settings, dtypes=FLOATS):
    """Each of `settings` is a tuple of the arguments after the tensor."""

    @record(name, reference, dtypes=dtypes, in_float64=True)
    def _(make):
        for setting in settings or [()]:
            for sample in unary_samples(make, low=-8, high=8):
                yield *sample, *setting


def gradient_samples(make, limit=8):
    for shape in [(5, 67), (), (0, 3)]:
        yield make(*shape), make(*shape, low=-limit, high=limit)
    edges = torch.tensor([-3, -1, 0, 1, 3]).to(make.dtype)
    values = torch.cat([make.extremes(), edges]) if limit > 1 else edges[1:4]
    yield make(len(values), low=0.5, high=1), values


def backward(name, reference, *settings, dtypes=FLOATS, limit=8):
    @record(name, reference, dtypes=dtypes, in_float64=True)
    def _(make):
        for setting in settings or [()]:
            for sample in gradient_samples(make, limit):
                yield *sample, *setting


def one_by_one(reference):
    """Through PyTorch's scalar loop, where its vector loop treats NaN in another way."""

    def spaced(x):
        return torch.stack([x, x], -1)[..., 0]

    return lambda *arguments: reference(*map_tensors(spaced, arguments))


def fast_gelu_backward(grad, x):
    x = x.requires_grad_()
    return torch.autograd.grad(x * torch.sigmoid(1.702 * x), x, grad)[0]


def gelu_backward(grad, x, approximate):
    """Where x^2 overflows, PyTorch's approximation gives NaN in place of the limit."""
    x = torch.where(x.isfinite(), x.clamp(-1e100, 1e100), x)
    return aten.gelu_backward(grad, x, approximate=approximate)


backward("TanhBackward", aten.tanh_backward, limit=1)
backward("SigmoidBackward", aten.sigmoid_backward, limit=1)
backward("SiluBackward", aten.silu_backward)
backward("GeluBackward", aten.gelu_backward)
forward("GeluV2", lambda x, how: functional.gelu(x, approximate=["none", "tanh"][how]), (0,), (1,))
backward("GeluBackwardV2", gelu_backward, ("none",), ("tanh",))
backward("LeakyReluBackward", aten.leaky_relu_backward, (0.01, True), (-2, False))
forward("Threshold", torch.threshold, (1, 7), (-0.5, 2.5), dtypes=(*FLOATS, torch.int32))
backward("ThresholdBackward", aten.threshold_backward, (0,), (2.5,), dtypes=(*FLOATS, torch.int64))

forward("Hardtanh", aten.hardtanh, (-1, 1), (0, 6.0), dtypes=(*FLOATS, torch.int32))
backward("HardtanhBackward", one_by_one(aten.hardtanh_backward), (-1, 1), (0, 6.0))
forward(
    "Hardsigmoid", lambda x: aten.hardsigmoid(x.double()).to(x.dtype), dtypes=(*FLOATS, torch.int32)
)
backward("HardsigmoidBackward", aten.hardsigmoid_backward)
forward("Hardswish", lambda x: x * aten.hardsigmoid(x))  # PyTorch's own overflows at the largest x
backward("HardswishBackward", one_by_one(aten.hardswish_backward))
backward("HardswishBackwardV2", one_by_one(aten.hardswish_backward))
forward("FastGelu", lambda x: x / (1 + torch.exp(-1.702 * x)))
backward("FastGeluBackward", fast_gelu_backward)
forward("Mish", aten.mish)
backward("MishBackward", aten.mish_backward)
forward("Elu", aten.elu, (1, 1, 1), (1.5, 0.5, 2))
forward("Softplus", aten.softplus, (1, 20), (0.5, 1))
backward("SoftplusBackward", aten.softplus_backward, (1, 20), (0.5, 1))
forward("LogSigmoid", functional.logsigmoid)


@record("EluBackward", one_by_one(aten.elu_backward), dtypes=FLOATS, in_float64=True)
def _(make):
    for is_result in (False, True):
        for grad, x in gradient_samples(make):
            yield grad, 1.5, 0.5, 0.25, is_result, x


record(
    "LogSigmoidForward",
    lambda x: (functional.logsigmoid(x), x.new_empty(0)),
    unary_samples,
    dtypes=FLOATS,
    in_float64=True,
    infers_outputs=False,
)
backward(
    "LogSigmoidBackward",
    lambda grad, x, _: aten.log_sigmoid_backward(grad, x, aten.log_sigmoid_forward(x)[1]),
    (None,),
)

TESTED_ELSEWHERE.add("RReluWithNoise")  # in test_random_slopes.py
forward("Celu", aten.celu, (1,), (0.5,))
forward("Hardshrink", one_by_one(aten.hardshrink), (0.5,), (3,))
backward("HardshrinkBackward", one_by_one(aten.hardshrink_backward), (0.5,), (3,))
forward("Softshrink", aten.softshrink, (0.5,), (3,))
backward("SoftshrinkBackward", one_by_one(aten.softshrink_backward), (0.5,), (3,))


def glu_samples(make):
    return [(make(5, 134), -1), (make(4, 3, 5), 0), (make(0, 2), 1)]


record("Glu", aten.glu, glu_samples, dtypes=FLOATS, in_float64=True)


@record("GluBackward", aten.glu_backward, dtypes=FLOATS, in_float64=True)
def _(make):
    for x, dim in glu_samples(make):
        yield make(*aten.glu(x, dim).shape), x, dim


def prelu_samples(make):
    for shape, weights in [((2, 3, 19), 3), ((5, 67), 67), ((4, 3), 1), ((), 1), ((0, 3), 3)]:
        yield make(*shape), make(weights)


def prelu_backward(grad, *inputs):
    return torch.autograd.grad(torch.prelu(*(x.requires_grad_() for x in inputs)), inputs, grad)


record("Prelu", torch.prelu, prelu_samples, dtypes=FLOATS, in_float64=True)


@record("PreluBackward", prelu_backward, dtypes=FLOATS, in_float64=True)
def _(make):
    for x, weight in prelu_samples(make):
        yield make(*x.shape), x, weight

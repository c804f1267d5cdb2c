"""The references are the definitions in float64, and autograd for the gradients."""

import math

import torch

from operators.record import FLOATS, record

EPS = 1e-5
MASKS = [[True, True, True], [True, False, False], [False, True, False], [False, False, True]]


def real(x):
    return torch.promote_types(x.dtype, torch.float32)


def standardized(x, dims, eps=EPS):
    x = x.double()
    mean = x.mean(dims, keepdim=True)
    rstd = ((x - mean).square().mean(dims, keepdim=True) + eps).rsqrt()
    return (x - mean) * rstd, mean, rstd


def affine(x, weight, bias, shape):
    x = x if weight is None else x * weight.double().view(shape)
    return x if bias is None else x + bias.double().view(shape)


def gradients(function, grad, x, weight, shape, mask):
    """`function` standardises; the parameters have `shape` where they meet its result."""
    weight = torch.ones(shape) if weight is None else weight.view(shape)
    leaves = [t.double().requires_grad_() for t in (x, weight, torch.zeros(shape))]
    y = function(leaves[0]) * leaves[1] + leaves[2]
    grads = torch.autograd.grad(y, leaves, grad.double())
    dtypes = x.dtype, real(x), real(x)
    return tuple(g.to(d) if m else None for g, d, m in zip(grads, dtypes, mask, strict=True))


def flat_parameters(grads):
    return grads[0], *(None if grad is None else grad.flatten() for grad in grads[1:])


def parameters(make, index, *shape):
    """A weight and a bias: both, either or neither, and also float32 beside half types."""
    dtype = torch.promote_types(make.dtype, torch.float32) if index % 3 == 1 else None
    weight, bias = (make(*shape, low=-2, high=2, dtype=dtype) for _ in range(2))
    return None if index % 4 == 2 else weight, None if index % 5 in (2, 3) else bias


def small(make, x):
    return make(*x.shape, low=-1, high=1)


def last(shape):
    return list(range(-len(shape), 0))


def layer_norm(x, shape, weight, bias, eps):
    y, mean, rstd = standardized(x, last(shape), eps)
    return affine(y, weight, bias, shape).to(x.dtype), mean.to(real(x)), rstd.to(real(x))


def layer_samples(make):
    cases = [((5, 67), 1), ((35, 3), 1), ((2, 3, 4, 8), 2), ((2, 2100), 1), ((7,), 1), ((0, 4), 1)]
    cases += [((11, 400), 1)]  # whole and partial chunks of three rows
    for index, (shape, axes) in enumerate(cases):
        yield make(*shape), list(shape[-axes:]), *parameters(make, index, *shape[-axes:]), EPS


record("LayerNorm", layer_norm, layer_samples, dtypes=FLOATS)
record("FastLayerNorm", layer_norm, layer_samples, dtypes=[torch.float32])


def layer_norm_backward(grad, x, shape, _mean, _rstd, weight, _bias, mask):
    return gradients(lambda x: standardized(x, last(shape))[0], grad, x, weight, shape, mask)


@record("LayerNormBackward", layer_norm_backward, dtypes=FLOATS)
def layer_backward_samples(make):
    for index, (x, shape, weight, bias, eps) in enumerate(layer_samples(make)):
        statistics = layer_norm(x, shape, weight, bias, eps)[1:]
        for mask in MASKS if index == 0 else MASKS[:1]:
            yield small(make, x), x, shape, *statistics, weight, bias, mask


def inverse_rms(x, gamma, eps=EPS):
    return (x.double().square().mean(last(gamma.shape), keepdim=True) + eps).rsqrt()


def rms_norm(x, gamma, eps):
    rstd = inverse_rms(x, gamma, eps)
    return (x * rstd * gamma).to(x.dtype), rstd.to(real(x))


@record("RmsNorm", rms_norm, dtypes=FLOATS)
def rms_samples(make):
    for x, shape, *_ in layer_samples(make):
        yield x, make(*shape), EPS


def add_rms_norm(x1, x2, gamma, eps):
    return *rms_norm(x1 + x2, gamma, eps), x1 + x2


@record("AddRmsNorm", add_rms_norm, dtypes=FLOATS)
def add_rms_samples(make):
    for x, gamma, eps in rms_samples(make):
        yield x, make(*x.shape), gamma, eps


def rms_norm_grad(grad, x, _rstd, gamma):
    shape = gamma.shape
    return gradients(lambda x: x * inverse_rms(x, gamma), grad, x, gamma, shape, MASKS[0])[:2]


@record("RmsNormGrad", rms_norm_grad, dtypes=FLOATS)
def rms_grad_samples(make):
    for x, gamma, eps in rms_samples(make):
        yield small(make, x), x, rms_norm(x, gamma, eps)[1], gamma


def per_channel(x):
    return [x.shape[1]] + [1] * (x.dim() - 2)


def batch_standardized(x, running_mean, running_var, training):
    if training:
        return standardized(x, [0, *range(2, x.dim())])
    mean = running_mean.double().view(per_channel(x))
    rstd = (running_var.double().view(per_channel(x)) + EPS).rsqrt()
    return (x - mean) * rstd, mean, rstd


def batch_norm(x, weight, bias, running_mean, running_var, training, momentum, _eps):
    y, mean, rstd = batch_standardized(x, running_mean, running_var, training)
    if training and running_mean is not None:
        wide = running_mean.double(), running_var.double()
        torch.nn.functional.batch_norm(x.double(), *wide, training=True, momentum=momentum)
        running_mean, running_var = (t.to(running_mean.dtype) for t in wide)
    saved = (t.flatten().to(real(x)) for t in (mean, rstd))
    return running_mean, running_var, affine(y, weight, bias, per_channel(x)).to(x.dtype), *saved


@record("BatchNorm", batch_norm, dtypes=FLOATS)
def batch_samples(make):
    for index, shape in enumerate([(3, 4, 9, 9), (21, 35), (9, 1), (5, 3, 1, 1), (1, 2, 2, 3, 4)]):
        x, (weight, bias) = make(*shape), parameters(make, index, shape[1])
        for training in (True, False):
            running = make(shape[1]), make(shape[1], low=0.5)
            yield x, weight, bias, *running, training, 0.25, EPS
    yield make(4, 3, 5), None, None, None, None, True, 0.1, EPS
    yield make(0, 3, 5), None, None, make(3), make(3, low=1), False, 0.1, EPS


def batch_norm_backward(grad, x, weight, mean, var, _mean, _rstd, training, _eps, mask):
    def function(x):
        return batch_standardized(x, mean, var, training)[0]

    return flat_parameters(gradients(function, grad, x, weight, per_channel(x), mask))


@record("BatchNormBackward", batch_norm_backward, dtypes=FLOATS)
def batch_backward_samples(make):
    for index, sample in enumerate(batch_samples(make)):
        x, weight, _, mean, var, training, *_ = sample
        saved = batch_norm(*sample)[3:] if training else (None, None)
        for mask in MASKS if index == 0 else MASKS[:1]:
            yield small(make, x), x, weight, mean, var, *saved, training, EPS, mask


def channel_sums(x):
    return x.double().sum([0, *range(2, x.dim())])


def centered(x, mean):
    return x.double() - mean.double().view(per_channel(x))


def batch_norm_stats(x, eps):
    return tuple(t.flatten().to(real(x)) for t in standardized(x, [0, *range(2, x.dim())], eps)[1:])


def channel_inputs(make):
    for shape in [(3, 4, 9, 9), (21, 35), (9, 1), (1, 2, 2, 3, 4), (2, 0, 3)]:
        yield make(*shape)


@record("BatchNormStats", batch_norm_stats, dtypes=FLOATS)
def _(make):
    for x in channel_inputs(make):
        yield x, EPS
    yield make(3, 2, 50, low=1000, high=1008), 0.25


def batch_norm_reduce(x):
    return channel_sums(x).to(real(x)), channel_sums(x.double().square()).to(real(x))


@record("BatchNormReduce", batch_norm_reduce, dtypes=FLOATS)
def _(make):
    for x in (*channel_inputs(make), make(0, 3, 2)):
        yield (x,)


def merged(sums, squares, counts, running, momentum, eps, correction):
    """From float64 sums. The running statistics come first."""
    total = counts.double().sum()
    mean = sums[counts > 0].sum(0) / total
    variance = squares[counts > 0].sum(0) / total - mean.square()
    latest = mean, variance * total / (total - correction)
    running = [
        None if old is None else old.double().lerp(new, momentum).to(old.dtype)
        for old, new in zip(running, latest, strict=True)
    ]
    return *running, mean, (variance + eps).rsqrt()


def gather_stats(_x, mean, invstd, running_mean, running_var, momentum, eps, counts):
    weights = counts.double()[:, None]
    squares = (invstd.double() ** -2 - eps + mean.double().square()) * weights
    results = merged(
        mean.double() * weights, squares, counts, (running_mean, running_var), momentum, eps, 1
    )
    return *results[:2], *(t.to(real(mean)) for t in results[2:])


def rank_counts(make):
    yield torch.tensor([4, 9, 2], dtype=make.dtype), 35
    yield torch.tensor([0, 7, 0, 1], dtype=torch.int32), 3
    yield torch.tensor([5]), 1


@record("BatchNormGatherStatsWithCounts", gather_stats, dtypes=FLOATS)
def _(make):
    for counts, channels in rank_counts(make):
        mean, invstd = make(len(counts), channels), make(len(counts), channels, low=0.5, high=2)
        invstd[counts == 0] = 0
        for running in [(make(channels), make(channels, low=0.5)), (None, None)]:
            yield make(2, channels, 3), mean, invstd, *running, 0.25, 0.125, counts


def gather_sums(sums, squares, counts, running_mean, running_var, momentum, eps):
    results = merged(
        sums.double(), squares.double(), counts, (running_mean, running_var), momentum, eps, 0
    )
    return *results[:2], *(t.to(real(sums)) for t in results[2:])


@record("SyncBatchNormGatherStats", gather_sums, dtypes=FLOATS)
def _(make):
    for counts, channels in rank_counts(make):
        sums, squares = make(len(counts), channels), make(len(counts), channels, low=20, high=40)
        yield sums, squares, counts, make(channels), make(channels, low=0.5), 0.25, 0.125


def batch_norm_elemt(x, weight, bias, mean, invstd, _eps):
    y = centered(x, mean) * invstd.double().view(per_channel(x))
    return affine(y, weight, bias, per_channel(x)).to(x.dtype)


@record("BatchNormElemt", batch_norm_elemt, dtypes=FLOATS)
def elemt_samples(make):
    for index, x in enumerate(channel_inputs(make)):
        yield x, *parameters(make, index, x.shape[1]), *batch_norm_stats(x, EPS), EPS
    yield make(0, 3, 2), None, None, make(3), make(3), EPS


def batch_norm_reduce_backward(grad, x, mean, invstd, _weight, by_input, by_weight, by_bias):
    total, dot = channel_sums(grad), channel_sums(grad * centered(x, mean))
    results = zip(
        (total, dot, dot * invstd, total), (by_input, by_input, by_weight, by_bias), strict=True
    )
    return tuple(result.to(real(x)) if is_wanted else None for result, is_wanted in results)


@record("BatchNormReduceBackward", batch_norm_reduce_backward, dtypes=FLOATS)
def _(make):
    for index, (x, weight, _, mean, invstd, _) in enumerate(elemt_samples(make)):
        for mask in MASKS if index == 0 else MASKS[:1]:
            yield small(make, x), x, mean, invstd, weight, *mask


def batch_norm_elemt_backward(grad, x, _mean, _invstd, weight, *_sums):
    """The samples are of one rank, so this is BatchNorm's gradient."""
    return batch_norm_backward(grad, x, weight, *[None] * 4, True, EPS, MASKS[0])[0]


@record("BatchNormElemtBackward", batch_norm_elemt_backward, dtypes=FLOATS)
def _(make):
    for index, (x, weight, _, mean, invstd, _) in enumerate(elemt_samples(make)):
        grad, count = small(make, x), x.shape[0] * math.prod(x.shape[2:])
        sums = batch_norm_reduce_backward(grad, x, mean, invstd, weight, *MASKS[0])[:2]
        counts = torch.tensor([[count - count // 3], [count // 3]], dtype=torch.int32)
        yield grad, x, mean, invstd, weight, *sums, counts.float() if index % 2 else counts


def group_standardized(x, groups):
    y, mean, rstd = standardized(x.unflatten(1, (groups, x.shape[1] // groups)).flatten(2), [2])
    return y.reshape(x.shape), mean[..., 0], rstd[..., 0]


def group_norm(x, gamma, beta, _samples, _channels, _area, groups, _eps):
    y, mean, rstd = group_standardized(x, groups)
    return affine(y, gamma, beta, per_channel(x)).to(x.dtype), mean.to(real(x)), rstd.to(real(x))


@record("GroupNorm", group_norm, dtypes=FLOATS)
def group_samples(make):
    cases = [((2, 6, 9, 9), 2), ((3, 8), 2), ((1, 4, 7), 4), ((2, 3, 16), 1), ((0, 4, 3), 2)]
    for index, (shape, groups) in enumerate(cases):
        sizes = *shape[:2], math.prod(shape[2:])
        yield make(*shape), *parameters(make, index, shape[1]), *sizes, groups, EPS


def group_norm_backward(grad, x, _mean, _rstd, gamma, _samples, _channels, _area, groups, mask):
    def function(x):
        return group_standardized(x, groups)[0]

    return flat_parameters(gradients(function, grad, x, gamma, per_channel(x), mask))


@record("GroupNormBackward", group_norm_backward, dtypes=FLOATS)
def group_backward_samples(make):
    for index, sample in enumerate(group_samples(make)):
        x, gamma, _, *sizes, _ = sample
        for mask in MASKS if index == 0 else MASKS[:1]:
            yield small(make, x), x, *group_norm(*sample)[1:], gamma, *sizes, mask

"""Normalisations with a sum before them or a swish after, from the plain ones' references."""

import torch

from operators.record import FLOATS, HALVES, record
from operators.records.normalization import (
    EPS,
    MASKS,
    add_rms_norm,
    gradients,
    last,
    layer_norm,
    real,
    rms_norm,
    small,
    standardized,
)


def pair_samples(make):
    for shape, axes in [((5, 67), 1), ((2, 3, 4), 2), ((0, 4), 1)]:
        yield make(*shape), make(*shape), make(*shape[-axes:], low=-2, high=2), EPS


def inplace_add_rms_norm(*sample):
    y, rstd, total = add_rms_norm(*sample)
    return y, total, rstd


def add_rms_norm_cast(x1, x2, gamma, eps):
    y, rstd = rms_norm((x1 + x2).float(), gamma, eps)
    return y, y.to(x1.dtype), rstd, x1 + x2


record("InplaceAddRmsNorm", inplace_add_rms_norm, pair_samples, dtypes=FLOATS)
record("AddRmsNormCast", add_rms_norm_cast, pair_samples, dtypes=(torch.float32, *HALVES))


@record("GemmaRmsNorm", lambda x, gamma, eps: rms_norm(x, gamma.double() + 1, eps), dtypes=FLOATS)
def _(make):
    for sample in pair_samples(make):
        yield sample[1:]


def add_layer_norm(x1, x2, gamma, beta, _bias, eps, _additional):
    return *layer_norm(x1 + x2, gamma.shape, gamma, beta, eps), x1 + x2


@record("AddLayerNorm", add_layer_norm, dtypes=FLOATS)
def _(make):
    for x1, x2, gamma, eps in pair_samples(make):
        yield x1, x2, gamma, make(*gamma.shape), None, eps, True
    yield make(3, 9), make(3, 9, dtype=torch.float32), make(9), make(9), None, EPS, False


def layer_gradients(dy, x, gamma):
    shape = gamma.shape
    return gradients(lambda x: standardized(x, last(shape))[0], dy, x, gamma, shape, MASKS[0])


def add_layer_norm_gradients(dy, x1, x2, _rstd, _mean, gamma, dsum):
    dx, *others = layer_gradients(dy, (x1 + x2).to(real(x1)), gamma)
    return (dx if dsum is None else dx + dsum).to(x1.dtype), *others


@record("AddLayerNormGrad", add_layer_norm_gradients, dtypes=FLOATS)
def _(make):
    for x1, x2, gamma, eps in pair_samples(make):
        _, mean, rstd = layer_norm(x1 + x2, gamma.shape, None, None, eps)
        yield small(make, x1), x1, x2, rstd, mean, gamma, small(make, x1) if x1.dim() == 2 else None


def deep_norm(x, gx, beta, gamma, alpha, eps):
    y, mean, rstd = layer_norm(alpha * x.double() + gx, gamma.shape, gamma, beta, eps)
    return mean.to(real(x)), rstd.to(real(x)), y.to(x.dtype)


@record("DeepNorm", deep_norm, dtypes=FLOATS)
def deep_samples(make):
    for x, gx, gamma, eps in pair_samples(make):
        yield x, gx, make(*gamma.shape), gamma, 0.3, eps


def deep_norm_gradients(dy, x, gx, gamma, _mean, _rstd, alpha):
    dgx, dgamma, dbeta = layer_gradients(dy, alpha * x.double() + gx, gamma)
    return (alpha * dgx).to(x.dtype), dgx.to(x.dtype), dbeta.to(real(x)), dgamma.to(real(x))


@record("DeepNormGrad", deep_norm_gradients, dtypes=FLOATS)
def _(make):
    for x, gx, beta, gamma, alpha, eps in deep_samples(make):
        yield small(make, x), x, gx, gamma, *deep_norm(x, gx, beta, gamma, alpha, eps)[:2], alpha


def group_norm(x, gamma, beta, groups, eps=EPS):
    y, mean, rstd = standardized(x.unflatten(1, (groups, -1)).flatten(2), [2], eps)
    y = y.view(x.shape).movedim(1, -1) * gamma + beta
    return y.movedim(-1, 1), mean[..., 0].to(real(x)), rstd[..., 0].to(real(x))


def group_norm_swish(x, gamma, beta, groups, _format, eps, activates, scale):
    """Rounded between its two parts, as PyTorch's two calls are."""
    y, *statistics = group_norm(x, gamma, beta, groups, eps)
    y = y.to(x.dtype).double()
    return (y * (y * scale).sigmoid() if activates else y).to(x.dtype), *statistics


@record("GroupNormSwish", group_norm_swish, dtypes=FLOATS)
def swish_samples(make):
    for shape, groups, activates in [
        ((2, 6, 3, 5), 2, True),
        ((3, 8), 1, False),
        ((0, 6), 3, True),
    ]:
        gamma, beta = (make(shape[1], low=-1, high=1) for _ in range(2))
        yield make(*shape), gamma, beta, groups, "NCHW", EPS, activates, 1.5


def group_norm_silu(x, gamma, beta, groups, eps):
    return group_norm_swish(x, gamma, beta, groups, None, eps, True, 1)


@record("GroupNormSilu", group_norm_silu, dtypes=FLOATS)
def _(make):
    for sample in swish_samples(make):
        yield *sample[:4], EPS


def swish_gradients(dy, _mean, _rstd, x, gamma, beta, groups, _format, scale, *wanted):
    leaves = [t.double().requires_grad_() for t in (x, gamma, beta)]
    y = group_norm(*leaves, groups)[0]
    dx, *others = torch.autograd.grad(y * (y * scale).sigmoid(), leaves, dy.double())
    others = (g.to(real(x)) if w else None for g, w in zip(others, wanted, strict=True))
    return dx.to(x.dtype), *others


@record("GroupNormSwishGrad", swish_gradients, dtypes=FLOATS)
def _(make):
    for x, gamma, beta, groups, name, _, wanted, scale in swish_samples(make):
        statistics = group_norm(x, gamma, beta, groups)[1:]
        yield small(make, x), *statistics, x, gamma, beta, groups, name, scale, wanted, True

"""The fused cross entropies, against PyTorch's own and autograd in float64."""

import numpy as np
import torch
from torch.nn import functional

from operators.record import HALVES, record

NARROW = (torch.float32, *HALVES)


def exact_loss(x, target, weight, reduction, ignored, smoothing):
    weight = None if weight is None else weight.double()
    options = {"reduction": reduction, "ignore_index": ignored, "label_smoothing": smoothing}
    return functional.cross_entropy(x, target.long(), weight, **options).view(-1)


def cross_entropy(x, *arguments):
    loss = exact_loss(x.double(), *arguments[:5])
    return loss.to(x.dtype), x.double().log_softmax(1).to(x.dtype), x.new_empty(0), x.new_empty(0)


@record("CrossEntropyLoss", cross_entropy, dtypes=NARROW)
def loss_samples(make):
    target, weight = torch.tensor([3, 66, 0, 3, 9]), make(67, low=0.1, high=1, dtype=torch.float32)
    yield make(5, 67), target, weight, "mean", 3, 0.2, 0.0, False
    yield make(5, 67), target.int() - 1, None, "none", -1, 0.0, 0.0, False
    yield make(5, 67), target, None, "sum", -100, 0.1, 0.0, False
    yield make(0, 3), target[:0], None, "sum", -100, 0.0, 0.0, False


def cross_entropy_gradient(grad, log_prob, target, weight, _grad_z, _lse, *options):
    """By the chain rule, with the rounded probabilities that were saved."""
    reduction, ignored, smoothing, _ = options
    weight = torch.ones(log_prob.shape[1]) if weight is None else weight
    leaf, target, weight = log_prob.double().requires_grad_(), target.long(), weight.double()
    used = target != ignored
    losses = functional.nll_loss(leaf, target, weight, ignore_index=ignored, reduction="none")
    losses = losses * (1 - smoothing) - (leaf * weight).mean(1) * smoothing * used
    losses = losses / weight[target[used]].sum() if reduction == "mean" else losses
    (slope,) = torch.autograd.grad(losses, leaf, grad.double().expand(len(leaf)))
    return (slope - leaf.exp() * slope.sum(1, keepdim=True)).to(log_prob.dtype)


@record("CrossEntropyLossGrad", cross_entropy_gradient, dtypes=NARROW)
def _(make):
    for x, target, weight, *options in loss_samples(make):
        loss, log_prob, *_ = cross_entropy(x, target, weight, *options)
        yield make(*loss.shape), log_prob, target, weight, None, None, *options[:-1]


def max_and_sum(x, weight, target, first, last):
    logits = (x.double() @ weight.double().T).to(x.dtype)
    largest, outside = logits.float().amax(1), (target < first) | (target > last)
    local = (target - first).masked_fill(outside, 0)
    shifted = logits.double() - largest[:, None]
    predicted = shifted.gather(1, local.long()[:, None])[:, 0].masked_fill(outside, 0)
    mask = torch.from_numpy(~np.packbits(~outside.numpy()))
    returned = logits if len(x) < 100 else None
    return largest, shifted.exp().sum(1).float(), predicted.float(), mask, local, returned


def eighths(make, *shape):
    """Their products add up exactly, so that the logits are rounded alike on both sides."""
    return make(*shape).round() / 8


@record("FusedLinearOnlineMaxSum", max_and_sum, dtypes=NARROW)
def layer_samples(make):
    target = torch.tensor([99, 100, 629, 630, 0, 611, 612, 300, 900, 101, 620])
    yield eighths(make, 11, 9), eighths(make, 530, 9), target, 100, 629
    target = torch.arange(515, dtype=torch.int32) % 8
    yield eighths(make, 515, 3), eighths(make, 5, 3), target, 2, 5
    yield make(0, 3), make(5, 3), make.indices(5, 0), 0, 4


def merged_loss(largest, total, predicted, _smoothing, _input, _weight, logits):
    softmax = None if logits is None else (logits - largest[:, None]).exp() / total[:, None]
    return total.log() - predicted, softmax


@record("FusedCrossEntropyLossWithMaxSum", merged_loss, dtypes=NARROW)
def _(make):
    for sample in layer_samples(make):
        results = max_and_sum(*sample)
        yield *results[:3], 0.0, None, None, results[-1]


def layer_gradients(grad, x, weight, mask, local, *_):
    leaves = [t.double().requires_grad_() for t in (x, weight)]
    logits = leaves[0] @ leaves[1].T
    inside = torch.from_numpy(np.unpackbits(mask.numpy(), count=len(x)) == 0)
    losses = logits.logsumexp(1) - logits.gather(1, local.long()[:, None])[:, 0] * inside
    return tuple(g.to(x.dtype) for g in torch.autograd.grad(losses, leaves, grad.double()))


@record("FusedLinearCrossEntropyLossGrad", layer_gradients, dtypes=NARROW)
def _(make):
    for x, weight, *rest in layer_samples(make):
        largest, total, _, mask, local, _ = max_and_sum(x, weight, *rest)
        given = make(len(x), low=-1, high=1, dtype=torch.float32), x, weight, mask, local, 0.0
        yield *given, largest, total, None
        if len(x) < 100:
            yield *given, None, None, (x.float() @ weight.float().T).softmax(1)

import math

import torch

from operators.record import FLOATS, record

aten = torch.ops.aten
REDUCTIONS = NONE, MEAN, SUM = range(3)


def nll_records(name, forward, backward, shapes):
    def samples(make):
        for reduction in REDUCTIONS:
            for index, shape in enumerate(shapes):
                classes = shape[len(shape) > 1]
                target = make.indices(classes, *(shape[:1] + shape[2:] if shape[1:] else ()))
                weight = make(classes, low=0.1) if index != 1 else None
                yield make(*shape), target, weight, reduction, 2 if index else -100
            shape = shapes[0]
            ignored = torch.full(shape[:1] + shape[2:], -100)
            yield torch.full(shape, -math.inf, dtype=make.dtype), ignored, None, reduction, -100

    def gradient_samples(make):
        for sample in samples(make):
            loss, total = forward(*sample)
            yield make(*loss.shape), *sample, total

    record(name, forward, samples, dtypes=FLOATS, in_float64=True)
    record(name + "Backward", backward, gradient_samples, dtypes=FLOATS, in_float64=True)


nll_records(
    "NLLLoss", aten.nll_loss_forward, aten.nll_loss_backward, [(9, 7), (70, 3), (5,), (0, 4)]
)
nll_records(
    "NLLLoss2d",
    aten.nll_loss2d_forward,
    aten.nll_loss2d_backward,
    [(2, 5, 3, 4), (3, 3, 1, 9), (0, 4, 2, 2)],
)


def pairs(make, **limits):
    for reduction in REDUCTIONS:
        for shape in [(5, 67), (), (0, 3)]:
            yield make(*shape, **limits), make(*shape, **limits), reduction


def mixed_pairs(make):
    yield from pairs(make)
    for reduction, dtype in zip(REDUCTIONS, (torch.int64, torch.int32, torch.int8), strict=True):
        yield make(5, 67), make(5, 67, dtype=dtype), reduction


def gradient_record(name, loss, samples, of=0):
    """The reference is autograd's gradient of `loss` for the argument numbered `of`."""

    def reference(grad, *arguments):
        arguments[of].requires_grad_()
        return torch.autograd.grad(loss(*arguments), arguments[of], grad)[0]

    @record(name, reference, dtypes=FLOATS, in_float64=True)
    def _(make):
        for sample in samples(make):
            yield make(*loss(*sample).shape), *sample


def pointwise_records(name, loss, samples):
    record(name, loss, samples, dtypes=FLOATS, in_float64=True)
    gradient_record(name + "Backward", loss, samples)


pointwise_records("MseLoss", aten.mse_loss, mixed_pairs)
pointwise_records("L1Loss", aten.l1_loss, mixed_pairs)
pointwise_records("SoftMarginLoss", aten.soft_margin_loss, mixed_pairs)
pointwise_records(
    "SmoothL1Loss",
    aten.smooth_l1_loss,
    lambda make: ((*pair, beta) for pair in mixed_pairs(make) for beta in (0.0, 1.5)),
)


def probabilities(make):
    for x, target, reduction in pairs(make, low=0.05, high=0.95):
        yield x, target, make(*x.shape[1:], low=0) if reduction != MEAN else None, reduction
    ends = torch.tensor([0, 1], dtype=make.dtype)
    yield ends.repeat(2), ends.repeat_interleave(2), None, NONE


def logits(make):
    for x, target, weight, reduction in probabilities(make):
        positive = make(*x.shape[1:], low=0) if reduction != SUM else None
        yield (x - 0.5) * 16, target, weight, positive, reduction


def distributions(make):
    for x, target, reduction in pairs(make, low=0.01, high=1):
        yield x.log(), target, reduction, False
        yield x.log(), target.log(), reduction, True
    yield make(3), torch.zeros(3, dtype=make.dtype), NONE, False


def kl_div(x, target, reduction, log_target):
    return aten.kl_div(x, target, reduction, log_target=log_target)


pointwise_records("BinaryCrossEntropy", aten.binary_cross_entropy, probabilities)
pointwise_records("BinaryCrossEntropyWithLogits", aten.binary_cross_entropy_with_logits, logits)
pointwise_records("KlDiv", kl_div, distributions)
gradient_record("KlDivTargetBackward", kl_div, distributions, of=1)


def cross_entropy_with_logits(features, labels):
    loss = torch.nn.functional.cross_entropy(features, labels, reduction="none")
    return loss, features.softmax(1) - labels


@record("SoftmaxCrossEntropyWithLogits", cross_entropy_with_logits, dtypes=FLOATS, in_float64=True)
def _(make):
    for shape in [(5, 67), (3, 1), (0, 4)]:
        yield make(*shape), make(*shape).softmax(1)
    yield make(4, 9, low=-100, high=100), make(4, 9, low=0, high=1)


@record("MultilabelMarginLoss", aten.multilabel_margin_loss_forward, dtypes=FLOATS, in_float64=True)
def _(make):
    for reduction in REDUCTIONS:
        for shape in [(9, 7), (5,), ()]:
            yield make(*shape), make.indices(shape[-1] + 1 if shape else 2, *shape) - 1, reduction


def ctc_samples(make):
    """The targets of the last two sequences do not fit their inputs."""
    times, lengths = [12, 9, 5, 0, 2, 0], [4, 3, 0, 0, 3, 1]
    log_probs, rows = make(12, 6, 4).log_softmax(2), make.indices(3, 6, 5)
    joined = torch.cat([row[:length] for row, length in zip(rows, lengths, strict=True)])
    yield log_probs, rows + 1, times, lengths, 0, False
    yield log_probs, joined.int(), times, lengths, 3, True


def ctc_loss(*arguments):
    """PyTorch leaves alpha unwritten past each sequence's lengths."""
    loss, alpha = aten._ctc_loss(*arguments)
    for rows, time, length in zip(alpha, *arguments[2:4], strict=True):
        rows[time:] = rows[:, 2 * length + 1 :] = -math.inf
    return loss, alpha


record("CtcLoss", ctc_loss, ctc_samples, dtypes=(torch.float32, torch.float64), in_float64=True)


@record(
    "CtcLossBackward",
    aten._ctc_loss_backward,
    dtypes=(torch.float32, torch.float64),
    in_float64=True,
)
def _(make):
    for sample in ctc_samples(make):
        yield make(6), *sample[:4], *ctc_loss(*sample), *sample[4:]

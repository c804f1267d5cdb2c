import math

import torch

from operators.record import ALL, COMPLEXES, FLOATS, INTS, record

SHAPES = [
    [(5, 67)] * 3,
    [()] * 3,
    [(0, 3)] * 3,
    [(2, 3)] * 3,
    [(3, 130), (3, 1), ()],
    [(5,), (2, 1, 5), (4, 1)],
]


def accumulation_samples(make):
    for index, (shape, first, second) in enumerate(SHAPES):
        yield make(*shape), make(*first), make(*second, low=1), (1, 3, 0.3)[index % 3]
    yield make(3, 9), make(9, dtype=torch.int32), make(3, 9, low=1, dtype=torch.float32), -2


for name, function, dtypes in [
    ("Addcmul", torch.addcmul, FLOATS + INTS + COMPLEXES),
    ("Addcdiv", torch.addcdiv, FLOATS + COMPLEXES),
]:
    record(
        name,
        lambda x, y, z, value, function=function: function(x, y, z, value=value),
        accumulation_samples,
        dtypes=dtypes,
    )


@record("Lerp", torch.lerp, dtypes=FLOATS + COMPLEXES)
def _(make):
    for start, end, weight in SHAPES:
        yield make(*start), make(*end), make(*weight, low=-1, high=2)
    # Ends so far apart that only the nearer one gives the result.
    far, near = make(2, low=3e4, high=6e4), make(2, low=1e-3, high=2e-3)
    yield torch.stack([far, near]), torch.stack([near, far]), torch.tensor([[1], [0]]).to(far)


@record("Lerps", torch.lerp, dtypes=FLOATS + COMPLEXES)
def _(make):
    for (start, end, _), weight in zip(SHAPES, (0.1, 0, 0.5, 1, 0.9, -1.5), strict=True):
        yield make(*start), make(*end), weight


def list_samples(make):
    yield ([make(3, 67), make(0), make(), make.extremes()],)


record("ForeachCopy", list, list_samples, dtypes=ALL, exact=True)
record(
    "ForeachZeroInplace",
    lambda members: [torch.zeros_like(member) for member in members],
    list_samples,
    dtypes=ALL,
    exact=True,
)


def unscale(gradients, found, factor):
    torch._amp_foreach_non_finite_check_and_unscale_(gradients, found, factor)
    return gradients, found


@record("ForeachNonFiniteCheckAndUnscale", unscale, dtypes=FLOATS, exact=True)
def _(make):
    largest = torch.finfo(make.dtype).max
    for value, position, found in [
        (1, 0, 0.0),
        (1, 0, 1.0),
        (largest, 5, 0.0),
        (math.inf, 0, 0.0),
        (-math.inf, 1500, 0.0),
        (math.nan, -1, 0.0),
    ]:
        gradients = [make(), make(0, 2), make(31, 67), make(5)]
        gradients[2].view(-1)[position] = value
        yield gradients, torch.tensor([found]), torch.tensor(1.7)


def update_scale(scale, tracker, *rest):
    torch._amp_update_scale_(scale, tracker, *rest)
    return scale, tracker


@record("AmpUpdateScale", update_scale, dtypes=[torch.float32], exact=True)
def _(make):
    for scale, steps, found in [(7.0, 0, 0.0), (7.0, 2, 0.0), (7.0, 2, 2.0), (3e38, 2, 0.0)]:
        tracker = torch.tensor([steps], dtype=torch.int32)
        yield torch.tensor(scale), tracker, torch.tensor([found]), 2.1, 0.3, 3


def adamw(var, m, v, largest, grad, step, lr, beta1, beta2, decay, eps, amsgrad, maximize):
    torch._fused_adamw_(
        [var], [grad], [m], [v], [largest] if amsgrad else [], [step.float().sum() + 1],
        lr=lr, beta1=beta1, beta2=beta2, weight_decay=decay, eps=eps, amsgrad=amsgrad,
        maximize=maximize,
    )  # fmt: skip
    return var, m, v, largest


# The numbers are exact in float32, the type in which they are passed.
@record("ApplyAdamWV2", adamw, dtypes=FLOATS, in_float64=True)
def _(make):
    for shape, step, amsgrad, maximize in [
        ((5, 67), torch.tensor(3.0), True, False),
        ((), torch.tensor([0]), False, True),
        ((0, 3), torch.tensor(1.0), False, False),
        ((2, 3, 4), torch.tensor(5000.0), False, False),
    ]:
        squares = [make(*shape, low=0.5) for _ in range(2)]
        state = (make(*shape), make(*shape), *squares, make(*shape), step)
        yield *state, 0.125, 0.875, 1 - 2**-10, 0.25, 2**-6, amsgrad, maximize


def adam(var, m, v, power1, power2, lr, beta1, beta2, eps, grad, _locking, nesterov):
    power1, power2, lr, beta1, beta2, eps = map(float, (power1, power2, lr, beta1, beta2, eps))
    m, v = grad.lerp(m, beta1), grad.square().lerp(v, beta2)
    direction = grad.lerp(m, beta1) if nesterov else m
    return var - lr * math.sqrt(1 - power2) / (1 - power1) * direction / (v.sqrt() + eps), m, v


def adam_states(make):
    """var, m, v and the gradient, then a maker of the numbers, which are exact in every type."""
    for shape, of_number in [((5, 67), ()), ((), (1,)), ((0, 3), ()), ((2, 3, 4), (1,))]:
        state = make(*shape), make(*shape), make(*shape, low=0.5), make(*shape)
        yield *state, lambda x, shape=of_number: torch.full(shape, x, dtype=make.dtype)


@record("ApplyAdam", adam, dtypes=FLOATS, in_float64=True)
def adam_samples(make):
    for index, (*state, grad, number) in enumerate(adam_states(make)):
        numbers = map(number, (0.25, 0.75, 0.125, 0.875, 0.9375, 2**-6))
        yield *state, *numbers, grad, index == 1, index % 2 == 0


def adamw_by_powers(var, m, v, power1, _power2, lr, decay, beta1, beta2, eps, grad, *rest):
    largest, *flags = rest
    step = (power1.log() / beta1.log()).round()
    numbers = map(float, (lr, beta1, beta2, decay, eps))
    return adamw(var, m, v, largest, grad, step, *numbers, *flags)[:3]


@record("ApplyAdamW", adamw_by_powers, dtypes=FLOATS, in_float64=True)
def adamw_samples(make):
    for index, (*state, grad, number) in enumerate(adam_states(make)):
        step = (2, 0, 1, 1)[index]
        numbers = map(number, (0.875**step, 0.9375**step, 0.125, 0.25, 0.875, 0.9375, 2**-6))
        largest = make(*grad.shape, low=0.5) if index == 0 else None
        yield *state, *numbers, grad, largest, index == 0, index % 2 == 1


def sgd(params, grads, buffers, scale, decay, momentum, lr, dampening, nesterov, maximize, first):
    torch._fused_sgd_(
        params, grads, buffers, weight_decay=decay, momentum=momentum, lr=lr, dampening=dampening,
        nesterov=nesterov, maximize=maximize, is_first_step=first,
        grad_scale=None if scale is None else scale.float(),
    )  # fmt: skip
    return params, grads, buffers


@record("FusedSgd", sgd, dtypes=FLOATS, in_float64=True)
def _(make):
    for scale, decay, *flags in [
        (torch.tensor(3.0), 0.25, True, True, False),
        (None, 0, False, False, True),
        (None, 0, True, False, False),
        (None, 0.5, False, False, False),
    ]:
        lists = [[make(3, 67), make(0), make()] for _ in range(3)]
        yield *lists, scale, decay, 0.875, 0.125, 0.25, *flags

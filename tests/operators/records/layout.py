import torch

from operators.record import ALL, record


def castable(make, to):
    """Values for which the cast is defined: C leaves negative floats to unsigned types open."""
    return make(3, 70, low=-100 if to.is_signed else 0, high=100)


@record("Cast", lambda x, dtype: x.to(dtype), dtypes=ALL, exact=True)
def _(make):
    for to in ALL:
        yield castable(make, to), to
    yield make.extremes(), torch.float16
    yield make(0, 2), torch.int32


@record("InplaceCopy", lambda to, source: to.clone().copy_(source), dtypes=ALL, exact=True)
def _(make):
    for to, source in [((), ()), ((0, 4), (4,)), ((70, 130), (70, 130)), ((2, 3, 5), (3, 1))]:
        yield make(*to), make(*source)
    yield make(*[2] * 8), make(*[2] * 8)
    yield make(9, 40), make(40, low=0, dtype=torch.float32)
    yield make(9, 40, dtype=torch.float16), make()

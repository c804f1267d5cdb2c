import torch

from operators.record import FLOATS, INTS, record, unary_samples

MODES = {1: torch.round, 2: torch.floor, 3: torch.ceil, 5: torch.trunc, 7: torch.frac}

for name in ("Floor", "Ceil", "Round", "Trunc"):
    record(name, getattr(torch, name.lower()), unary_samples, dtypes=FLOATS + INTS, exact=True)
record("Frac", torch.frac, unary_samples, dtypes=FLOATS, exact=True)


@record("RoundDecimals", lambda x, n: torch.round(x, decimals=n), dtypes=FLOATS, exact=True)
def _(make):
    for decimals in (2, 0, -1):
        yield make(5, 67, low=-40, high=40), decimals
        yield make.extremes(), decimals


@record(
    "ForeachRoundOffNumberV2",
    lambda members, mode: [MODES[mode](member) for member in members],
    dtypes=FLOATS,
    exact=True,
)
def _(make):
    for mode in MODES:
        yield [make(3, 67), make(0), make.extremes()], mode

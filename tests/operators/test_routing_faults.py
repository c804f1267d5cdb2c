"""Routes that contradict each other, which only the running work can see."""

import pytest
import torch

from operators.device import run
from pyacl import AclError


def ints(*values):
    return torch.tensor(values, dtype=torch.int32)


def empty(*shape, dtype=torch.int32):
    return torch.zeros(shape, dtype=dtype)


X, ROWS = torch.ones(2, 3), empty(4, 3, dtype=torch.float32)
CHOSEN, MARKS = ints([0, 1], [1, 0]), torch.tensor([[True, True, False], [False, True, False]])
CASES = {
    "MoeTokenPermuteWithRoutingMap": (
        (X, MARKS, None, 4, False, ROWS, None, empty(4)),
        "routingMap marks 1 experts for token 1",
    ),
    "MoeInitRouting": (
        (X, ints([0, 2], [1, 2]), CHOSEN, 2, ROWS, empty(4), empty(4)),
        "rowIdx holds 2 twice",
    ),
    "MoeReRouting": (
        (X, ints([1, 2]), None, 1, 0, ROWS[:2], None, empty(2), empty(2)),
        "expertTokenNumPerRank adds up to 3",
    ),
    "MoeUpdateExpert": (
        (CHOSEN, ints([1, 7], [2, 7]), *[None] * 3, 0, 2, 0, empty(2, 2), empty(2, 2).bool()),
        "eplbTable has 2 copies of expert 1",
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_the_fault_is_named(name):
    arguments, message = CASES[name]
    with pytest.raises(AclError, match=message):
        run(name, *arguments)

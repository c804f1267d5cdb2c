import torch

from operators.record import FLOATS, TESTED_ELSEWHERE, record

TESTED_ELSEWHERE.update({"Unique", "Unique2", "UniqueDim", "UniqueConsecutive"})


@record("Histc", torch.histc, dtypes=FLOATS, exact=True)
def _(make):
    yield make(5, 67), 10, -3, 2.5
    yield make(300), 7, 0, 0
    yield make(300).round(), 8, -4, 4
    yield make(), 3, 0, 0
    yield make(0, 2), 3, 0, 0
    yield make.extremes(), 4, -1, 1


@record("Bincount", torch.bincount, dtypes=[torch.int64, torch.uint8], infers_outputs=False)
def _(make):
    yield make(200, low=0, high=9), None, 0
    yield make(200, low=0, high=9), make(200, dtype=torch.float32), 20
    yield make(20, low=0, high=9), make(20, dtype=torch.float64), 2
    yield make(0), None, 3

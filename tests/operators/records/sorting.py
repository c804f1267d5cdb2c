import torch

from operators.record import REALS, record

NUMBERS = REALS[:-1]


def rows(make):
    """Tensors and an axis: short and long rows, with ties, and with every extreme value."""
    yield make(5, 67), -1
    yield make(70, 2, 3, low=-100, high=100), 0
    yield make(2, 9, 3), 1
    yield make(2, 1500, low=-100, high=100), 1
    yield make(), 0
    yield make(0, 3), 1
    extremes = make.extremes()
    yield extremes, 0
    yield extremes[make.indices(len(extremes), 2, 700)], 1


def stable_sort(x, dim, descending):
    return tuple(torch.sort(x, stable=True, dim=dim, descending=descending))


def sort_samples(make):
    for x, dim in [*rows(make), (make(3, 0), 1)]:
        yield x, dim, False
        yield x, dim, True


record("Argsort", lambda *given: stable_sort(*given)[1], sort_samples, dtypes=REALS[:2])


@record("Sort", lambda x, _, *rest: stable_sort(x, *rest), dtypes=REALS, exact=True)
def _(make):
    return ((x, True, *rest) for x, *rest in sort_samples(make))


def length(x, dim):
    return x.shape[dim] if x.dim() else 1


def topk(x, k, dim, largest, _):
    """torch.topk leaves the order of ties open."""
    return tuple(t.narrow(dim, 0, k) if x.dim() else t for t in stable_sort(x, dim, largest))


@record("Topk", topk, dtypes=REALS, exact=True)
def topk_samples(make):
    for x, dim in rows(make):
        yield x, min(length(x, dim), 50), dim, True, True
        yield x, 1, dim, False, False
    yield make(4, 3), 0, 1, True, True
    yield make(2000).sort().values, 7, 0, True, True


@record("TopkV2", lambda *sample: topk(*sample[:-1]), dtypes=[torch.float32], exact=True)
def _(make):
    yield from ((*sample, 1) for sample in topk_samples(make))


def kthvalue(x, k, dim, keepdim):
    picked = topk(x, k, dim, False, True)
    picked = tuple(t.narrow(dim, k - 1, 1) if x.dim() else t for t in picked)
    return tuple(t if keepdim else t.squeeze(dim) for t in picked)


@record("Kthvalue", kthvalue, dtypes=NUMBERS[::2], exact=True)
def _(make):
    for turn, (x, dim) in enumerate(rows(make)):
        yield x, length(x, dim) // 3 + 1, dim, turn % 2 == 0


def whole_samples(make):
    yield from ((x,) for x, _ in rows(make) if x.numel() or x.is_floating_point())


def axis_samples(make):
    yield from ((x, dim, turn % 2 == 0) for turn, (x, dim) in enumerate(rows(make)))


for name, median in [("Median", torch.median), ("NanMedian", torch.nanmedian)]:
    record(name, median, whole_samples, dtypes=NUMBERS[::2])
    record(f"{name}Dim", median, axis_samples, dtypes=NUMBERS[::2], exact=True)


def searchsorted(sequence, values, narrow, right, sorter):
    return torch.searchsorted(sequence, values, out_int32=narrow, right=right, sorter=sorter)


@record("SearchSorted", searchsorted, dtypes=NUMBERS[::2])
def _(make):
    unsorted = make(3, 20)
    yield unsorted, make(3, 7), False, False, unsorted.argsort()
    yield make(30).sort().values, make(2, 9, dtype=torch.float32), True, True, None
    yield make(0), make(4), False, False, None
    for right in (False, True):
        yield make.extremes().sort().values, make.extremes(), False, right, None


@record("SearchSorteds", searchsorted, dtypes=NUMBERS[::4])
def _(make):
    yield make(30).sort().values, 1, False, True, None
    yield make(30).sort().values, 0.5, True, False, None

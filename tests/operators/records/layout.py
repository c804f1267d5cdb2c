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


@record("Permute", torch.permute, dtypes=ALL, exact=True)
def _(make):
    yield make(70, 130), (1, 0)
    yield make(), ()
    yield make(2, 0, 3), (2, 0, 1)
    yield make(3, 9, 4, 17), (0, -1, 1, 2)


@record("Cat", torch.cat, dtypes=ALL, exact=True)
def _(make):
    yield [make(3, 70), make(3, 1), make(3, 0), make(3, 9)], -1
    yield [make(0), make(2, 3, 4), make(5, 3, 4)], 0
    yield [make(0), make(0)], 0
    yield [make(2, 3), make(2, 5, dtype=torch.float32)], 1
    yield [make(index % 3, 2) for index in range(100)], 0


@record("Stack", torch.stack, dtypes=ALL, exact=True)
def _(make):
    for dim in (0, 1, -1):
        yield [make(3, 70) for _ in range(3)], dim
    yield [make(), make()], 0
    yield [make(0, 2)], 2


def take(x, dim, index):
    return x[(slice(None),) * (dim % x.ndim) + (index,)]


@record("GatherV2", take, dtypes=ALL, exact=True)
def _(make):
    yield make(3, 5, 7), 1, make.indices(5, 2, 4)
    yield make(3, 5), -1, make.indices(10, 9, dtype=torch.int32) - 5
    yield make(3, 5), 0, make.indices(3)
    yield make(3, 5), 0, make.indices(3, 0)


@record("GatherV3", lambda x, dim, index, *_: take(x, dim, index), dtypes=ALL[:1], exact=True)
def _(make):
    yield make(5, 7), 0, make.indices(5, 2, 4), 0, 1


@record("IndexSelect", torch.index_select, dtypes=ALL, exact=True)
def _(make):
    for dim in range(3):
        yield make(4, 5, 70), dim, make.indices(4, 9)
    yield make(4, 2), 0, make.indices(4, dtype=torch.int32)
    yield make(), 0, make.indices(1, 1)
    yield make(0, 3), 1, make.indices(3, 2)


@record("Embedding", torch.embedding, dtypes=ALL, exact=True)
def _(make):
    for shape in [(2, 7), (), (0,)]:
        yield make(50, 33), make.indices(50, *shape)
    yield make(5, 1), make.indices(5, 40, dtype=torch.int32)


def fill_samples(make):
    for shape in [(5, 67), (), (0, 2), (3,)]:
        yield (make(*shape),)


record("InplaceZero", torch.zeros_like, fill_samples, dtypes=ALL, exact=True)
record("InplaceOne", torch.ones_like, fill_samples, dtypes=ALL, exact=True)


@record("InplaceFillScalar", torch.Tensor.fill_, dtypes=ALL, exact=True)
def _(make):
    for value in (3, 2.7, True, -0.0):
        yield from ((*sample, value) for sample in fill_samples(make))


@record("InplaceFillTensor", torch.Tensor.fill_, dtypes=ALL, exact=True)
def _(make):
    for value in (make(), make(low=0, dtype=torch.float32)):
        yield from ((*sample, value) for sample in fill_samples(make))


@record("Slice", torch.ops.aten.slice, dtypes=(torch.float32, torch.int8), exact=True)
def _(make):
    for bounds in [
        (2, 60, 1),
        (-9, -1, 3),
        (-99, 2**63 - 1, 7),
        (5, 2, 1),
        (70, 71, 1),
        (1, 9, 99),
    ]:
        yield make(3, 70), -1, *bounds
    yield make(5, 2, 3), 0, 1, 5, 2


@record(
    "SplitWithSize",
    lambda x, sizes, dim: list(x.split(sizes, dim)),
    dtypes=(torch.float16, torch.int64),
    exact=True,
)
def _(make):
    yield make(3, 9), [2, 0, 7], -1
    yield make(4, 2, 3), [1, 3], 0


@record("ChunkCat", torch._chunk_cat, dtypes=(torch.float32, torch.bfloat16), exact=True)
def _(make):
    yield [make(8, 3), make(5, 2, 2), make(1)], 0, 4
    yield [make(2, 7, 3), make(2, 3)], 1, 3


@record(
    "UnfoldGrad",
    torch.ops.aten.unfold_backward,
    dtypes=(torch.float32, torch.float16),
    in_float64=True,
)
def _(make):
    for shape, dim, size, step in (
        ([3, 20], -1, 5, 2),
        ([9, 2], 0, 8, 1),
        ([2, 11, 3], 1, 2, 4),
        ([], 0, 1, 1),
    ):
        yield make(*torch.empty(shape).unfold(dim, size, step).shape), shape, dim, size, step


# test_formats.py has the blocked formats.
@record("NpuFormatCast", torch.clone, dtypes=(torch.float16, torch.int8), exact=True)
def _(make):
    yield (make(2, 5, 7),)

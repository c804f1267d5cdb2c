import warnings

import torch

from operators.record import ALL, FLOATS, HALVES, TESTED_ELSEWHERE, record

# One type of each size, for operators that only move elements.
SIZES = (torch.float32, torch.bool, torch.bfloat16, torch.int64, torch.complex128)

TESTED_ELSEWHERE.update({"MaskedSelect", "Nonzero", "NonzeroV2"})


def whole(make, *shape):
    """Small whole numbers, whose sums are exact in any order."""
    return make(*shape, low=0, high=3, dtype=torch.int64).to(make.dtype)


def index_lists(make):
    def signed(limit, *shape, dtype=torch.int64):
        return make(*shape, low=-limit, high=limit, dtype=dtype)

    yield (5, 19), [signed(5, 7)]
    yield (9,), [signed(9, 2, 6, dtype=torch.int32)]
    yield (4, 5), [signed(4, 3, 1), signed(5, 6)]
    yield (3, 4, 5, 2), [None, signed(4, 2, 3), signed(5, 3)]
    yield (3, 4, 5, 2), [None, signed(4, 6), None, signed(2, 6)]
    yield (3, 4, 5), [signed(3), signed(4, 2), signed(5, 3, 1)]
    yield (3, 4), [signed(3), signed(4)]
    yield (3, 4), [None, signed(4, 0)]


@record("Index", torch.ops.aten.index, dtypes=SIZES, exact=True)
def index_samples(make):
    for shape, indices in index_lists(make):
        yield make(*shape), indices


def index_put(self, indices, values, accumulate, unsafe):
    return torch.ops.aten.index_put(self, indices, values, accumulate)


@record("IndexPutImpl", index_put, dtypes=SIZES, exact=True)
def index_put_samples(make):
    for shape, indices in index_lists(make):
        selected = torch.ops.aten.index(make(*shape), indices).shape
        yield whole(make, *shape), indices, whole(make, *selected), True, False
        yield make(*shape), indices, make(), False, True
    yield make(4, 9), [torch.tensor([3, 0])], make(9), False, False


def element_indices(make):
    yield (5, 19), 0, make.indices(5, 7, 19)
    yield (3, 4, 5), -1, make.indices(5, 2, 3, 9, dtype=torch.int32)
    yield (), 0, make.indices(1)
    yield (4,), 0, make.indices(4)
    yield (3, 4), 1, make.indices(4, 3, 0)


@record("Gather", torch.gather, dtypes=SIZES, exact=True)
def gather_samples(make):
    for shape, dim, index in element_indices(make):
        yield make(*shape), dim, index
    yield make(), 0, make.indices(1, 3)
    yield make(5), 0, make.indices(1, 0, dtype=torch.uint8)


@record("Take", torch.take, dtypes=SIZES, exact=True)
def take_samples(make):
    yield make(3, 4), make(2, 9, low=-12, high=12, dtype=torch.int64)
    yield make(), make.indices(1)
    yield make(0), make.indices(1, 0)


@record("InplacePut", torch.put, dtypes=SIZES, exact=True)
def put_samples(make):
    yield whole(make, 3, 4), make(2, 9, low=-12, high=12, dtype=torch.int64), whole(make, 18), True
    yield make(3, 4), torch.tensor([-1, 5]), make(2, 1), False
    yield make(), make.indices(1), make(1), False


def scatter(self, dim, index, src, reduce):
    options = [{}, {"reduce": "add"}, {"reduce": "multiply"}][reduce]
    with warnings.catch_warnings(action="ignore"):  # PyTorch deprecates reduce with a tensor
        return self.scatter(dim, index, src, **options)


@record("ScatterAdd", torch.scatter_add, dtypes=ALL, exact=True)
def scatter_add_samples(make):
    for shape, dim, index in element_indices(make):
        yield whole(make, *shape), dim, index, whole(make, *(n + 1 for n in index.shape))


@record("Scatter", scatter, dtypes=SIZES, exact=True)
def scatter_samples(make):
    for turn, sample in enumerate(scatter_add_samples(make)):
        for reduce in range(3) if turn < 2 else [0]:
            yield *sample, reduce


@record("ScatterValue", scatter, dtypes=SIZES, exact=True)
def scatter_value_samples(make):
    for turn, (shape, dim, index) in enumerate(element_indices(make)):
        yield whole(make, *shape), dim, index, 2, turn % 3


def slice_samples(make):
    yield whole(make, 5, 19), 0, make.indices(5, 8), whole(make, 8, 19)
    yield whole(make, 2, 4, 3), -2, make.indices(4, 5), whole(make, 2, 5, 3)
    yield whole(make), 0, make.indices(1), whole(make)
    yield whole(make, 2, 3), 1, make.indices(3, 0), whole(make, 2, 0)


def index_add(self, dim, index, source, alpha):
    return self.index_add(dim, index, source, alpha=alpha)


@record("IndexAdd", index_add, dtypes=ALL, exact=True)
def index_add_samples(make):
    for turn, sample in enumerate(slice_samples(make)):
        yield *sample, True if make.dtype == torch.bool else 1 + turn % 2


@record("IndexAddV2", lambda *sample: index_add(*sample[:-1]), dtypes=ALL[:1], exact=True)
def index_add_v2_samples(make):
    yield *next(index_add_samples(make)), 0


record("IndexCopy", torch.index_copy, slice_samples, dtypes=SIZES, exact=True)


@record("IndexFill", torch.index_fill, dtypes=SIZES, exact=True)
def index_fill_samples(make):
    for self, dim, index, _ in slice_samples(make):
        yield self, dim, index - 1, 7


@record(
    "EmbeddingDenseBackward",
    torch.ops.aten.embedding_dense_backward,
    dtypes=FLOATS,
)
def embedding_backward_samples(make):
    yield make(3, 7, 37), make.indices(6, 3, 7), 8, -1, False
    yield make(9, 5), make.indices(3, 9, dtype=torch.int32), 3, 1, False
    yield make(4), make.indices(2), 2, -1, False
    yield make(0, 4), make.indices(2, 0), 2, 0, True
    # In a half type, only means of two or four are free of the order of rounding.
    indices = torch.tensor([0, 2, 2, 0, 2, 3, 2]) if make.dtype in HALVES else make.indices(4, 7)
    yield whole(make, 7, 11), indices, 5, 3, True


@record("InplaceMaskedScatter", torch.masked_scatter, dtypes=SIZES, exact=True)
def masked_scatter_samples(make):
    yield make(5, 7), make(5, 7, dtype=torch.bool), make(6, 6)
    yield make(3, 3000), make(3000, dtype=torch.bool), make(9000)
    yield make(), torch.tensor(True), make(2)
    yield make(0, 2), make(2, dtype=torch.bool), make(0)


def repeat(self, repeats, *dim_and_size):
    return self.repeat_interleave(repeats, *dim_and_size[:-1])


@record("RepeatInterleaveWithDim", repeat, dtypes=SIZES, exact=True)
def repeat_samples(make):
    yield make(3, 9), torch.tensor([2, 0, 3]), 0, 5
    yield make(2, 3, 4), torch.tensor([2], dtype=torch.int32), -2, 6
    yield make(2, 3), torch.tensor(0), 1, 0


@record("RepeatInterleaveIntWithDim", repeat, dtypes=SIZES, exact=True)
def repeat_int_samples(make):
    yield make(2, 3, 9), 4, 1, 12
    yield make(2, 3, 9), 3, 2, 27
    yield make(2, 3, 9), 7, -1, 63
    yield make(2, 3), 0, 1, 0
    yield make(0, 2), 3, 0, 0


@record("RepeatInterleave", repeat, dtypes=SIZES, exact=True)
def flat_repeat_samples(make):
    yield make(2, 2), torch.tensor([1, 0, 3, 2]), 6


@record("RepeatInterleaveInt", repeat, dtypes=SIZES, exact=True)
def flat_repeat_int_samples(make):
    yield make(2, 3), 2, 12
    yield make(), 3, 3


@record(
    "RepeatInterleaveTensor",
    lambda repeats, _: torch.repeat_interleave(repeats),
    dtypes=(torch.int64, torch.int32),
)
def repeated_positions_samples(make):
    yield torch.tensor([2, 0, 3], dtype=make.dtype), 5


def repeat_grad(grad, repeats, dim):
    runs = grad.split(repeats.tolist() if repeats.numel() > 1 else int(repeats), dim)
    return torch.stack([run.sum(dim) for run in runs], dim)


@record("RepeatInterleaveGrad", repeat_grad, dtypes=FLOATS, infers_outputs=False)
def repeat_grad_samples(make):
    yield whole(make, 5, 9), torch.tensor([2, 0, 3]), 0
    yield whole(make, 2, 6), torch.tensor([3]), -1


def index_fill_by_list(self, dim, index, value):
    return self.index_fill(dim, torch.tensor(index, dtype=torch.int64), value)


@record("IndexFillTensor", index_fill_by_list, dtypes=SIZES, exact=True)
def index_fill_by_list_samples(make):
    for self, dim, index, value in index_fill_samples(make):
        yield self, dim, index.flatten().tolist(), value


def scatter_reduce(x, dim, index, src, reduce, include_self):
    name = [None, "sum", "prod", "amax", "amin", "mean"][reduce]
    return x.scatter_reduce(dim, index, src, name, include_self=include_self)


@record("ScatterReduce", scatter_reduce, dtypes=[torch.float32, torch.bfloat16, torch.int8])
def _(make):
    for reduce in range(1, 6):
        for include_self in (True, False):
            x, src = whole(make, 6, 9) - 1, whole(make, 8, 9) - 1
            yield x, 0, make.indices(6, 7, 8), src, reduce, include_self
    yield make(), 0, make.indices(1), make(), 5, False

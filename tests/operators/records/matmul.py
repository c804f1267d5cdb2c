import torch

from operators.record import COMPLEXES, FLOATS, record

DTYPES = (*FLOATS, torch.int32, *COMPLEXES)

# Sums of up to 1,600 products of numbers below 1, which may cancel: the error is that of the terms.
SUMS = {
    torch.float32: (1.3e-6, 3e-5),
    torch.float16: (1e-3, 3e-5),
    torch.bfloat16: (8e-3, 3e-5),
}


def product(name, function, hint=True):
    """`function` takes the sample less cubeMathType."""

    def add(samples):
        def with_hint(make):
            for shapes in samples():
                bound = 1 if make.dtype.is_floating_point or make.dtype.is_complex else 9
                values = [
                    make(*shape, low=-bound, high=bound) if isinstance(shape, tuple) else shape
                    for shape in shapes
                ]
                yield *values, *[0] * hint

        def reference(*sample):
            return function(*sample[: len(sample) - hint])

        record(name, reference, with_hint, dtypes=DTYPES, in_float64=True, tolerance=SUMS)

    return add


@product("Mm", torch.mm)
def _():
    # Each tile shape, then more than a block in each direction, then thin and empty products.
    sizes = [(13 + i, 5 + 7 * i, 7 + 13 * i) for i in range(6)]
    sizes += [(50, 400, 70), (500, 9, 20), (14, 3, 1100)]
    sizes += [(1, 1600, 37), (7, 45, 1030), (70, 33, 1), (40, 20, 3), (1, 1, 1)]
    for rows, depth, columns in [*sizes, (0, 3, 4), (20, 0, 4), (3, 4, 0)]:
        yield (rows, depth), (depth, columns)


@product("Matmul", torch.matmul)
def _():
    yield (2, 3, 20, 9), (9, 33)
    yield (2, 1, 20, 9), (3, 9, 33)
    yield (20, 9), (3, 9, 5)
    yield (9,), (2, 9, 5)
    yield (2, 5, 9), (9,)
    yield (9,), (9,)
    yield (0, 2, 3), (3, 4)


@product("BatchMatMul", torch.bmm)
def _():
    yield (9, 20, 17), (9, 17, 35)
    yield (3, 1, 17), (3, 17, 35)


@product("Mv", torch.mv)
def _():
    yield (70, 45), (45,)
    yield (3, 0), (0,)


@product("Dot", torch.dot, hint=False)
def _():
    for length in (1000, 1, 0):
        yield (length,), (length,)


@product("Addmm", lambda x, a, b, beta, alpha: torch.addmm(x, a, b, beta=beta, alpha=alpha))
def _():
    for rows, depth in [(20, 400), (2, 9), (20, 0)]:
        for addend in [(35,), (rows, 35), (rows, 1), ()]:
            yield addend, (rows, depth), (depth, 35), 3, -1
    yield (35,), (20, 9), (9, 35), 0, 1


@product("Baddbmm", lambda x, a, b, beta, alpha: torch.baddbmm(x, a, b, beta=beta, alpha=alpha))
def _():
    for addend in [(3, 20, 35), (3, 1, 35), (35,)]:
        yield addend, (3, 20, 9), (3, 9, 35), 1, 2


@product("Addmv", lambda x, a, b, alpha, beta: torch.addmv(x, a, b, beta=beta, alpha=alpha))
def _():
    for addend in [(20,), ()]:
        yield addend, (20, 9), (9,), 2, 3


@product("Addbmm", lambda x, a, b, beta, alpha: torch.addbmm(x, a, b, beta=beta, alpha=alpha))
def _():
    for addend, batch in [((20, 35), 3), ((35,), 1), ((20, 1), 0)]:
        yield addend, (batch, 20, 9), (batch, 9, 35), 3, 2


@product("Addr", lambda x, a, b, beta, alpha: torch.addr(x, a, b, beta=beta, alpha=alpha), False)
def _():
    for addend, rows in [((20, 35), 20), ((35,), 3), ((), 0)]:
        yield addend, (rows,), (35,), 3, 2


def quantized_product(x, weight, scale, offset, _quant_scale, _quant_offset, bias, group):
    def spread(values):
        return values.repeat_interleave(group, 0)[: len(weight)] if group else values

    weight = weight.double() + (0 if offset is None else spread(offset))
    return x @ (weight * spread(scale)) + (0 if bias is None else bias)


@record(
    "WeightQuantBatchMatmulV2",
    quantized_product,
    dtypes=(torch.float16, torch.bfloat16, torch.float32),
    in_float64=True,
    tolerance=SUMS,
)
def quantized_samples(make):
    def sample(rows, depth, columns, scales, group, offset=False, bias=None):
        return (
            make(rows, depth, low=-1, high=1),
            make(depth, columns, low=-128, high=128, dtype=torch.int8),
            make(*scales, low=-1 / 128, high=1 / 128),
            make(*scales) if offset else None,
            None,
            None,
            bias and make(*bias),
            group,
        )

    for rows in (1, 7, 20):
        yield sample(rows, 608, 37, (19, 37), 32)
        yield sample(rows, 160, 70, (2, 70), 96, bias=(70,))
        yield sample(rows, 100, 35, (4, 35), 32, offset=True)
        yield sample(rows, 64, 33, (33,), 0, offset=rows == 7, bias=(1, 33))
    yield sample(3, 32, 5, (1,), 0)
    yield sample(13, 45, 1, (1, 1), 0)
    yield sample(0, 32, 5, (1, 5), 32)
    yield sample(3, 0, 5, (5,), 0, bias=(5,))


@record(
    "WeightQuantBatchMatmulV3",
    lambda *arguments: quantized_product(*arguments[:-1]),
    dtypes=(torch.float16, torch.bfloat16, torch.float32),
    in_float64=True,
    tolerance=SUMS,
)
def _(make):
    for index, sample in enumerate(quantized_samples(make)):
        yield *sample, index % 2


@record("TransMatmulWeight", lambda weight: weight, dtypes=FLOATS[:3], exact=True)
def _(make):
    # Reading it back makes the process refuse real NZ blocks of this size, so no other test has it.
    yield (make(37, 23),)


@product("MatmulWeightNz", torch.matmul)
def _():
    yield (2, 5, 9), (9, 33)


@product("BatchMatMulWeightNz", torch.bmm)
def _():
    yield (2, 5, 9), (2, 9, 33)


@product("AddmmWeightNz", lambda x, a, b, beta, alpha: torch.addmm(x, a, b, beta=beta, alpha=alpha))
def _():
    yield (33,), (5, 9), (9, 33), 3, -1

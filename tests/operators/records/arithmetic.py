import torch

from operators.record import ALL, HALVES, binary_samples, record, scalar_samples, unary_samples

NUMBERS = [dtype for dtype in ALL if dtype != torch.bool]


@record("AddCustom", torch.add, dtypes=(torch.float32, *HALVES, torch.int32), exact=True)
def _(make):
    for shape in [(), (0,), (8, 2048), (3, 5, 7)]:
        yield make(*shape, low=1, high=100), make(*shape, low=1, high=100)
    yield torch.broadcast_tensors(make.extremes()[:, None], make.extremes())


def with_alpha(samples):
    def scaled(make):
        yield from ((*sample, 1) for sample in samples(make))
        if make.dtype != torch.bool:
            yield *next(samples(make)), 2

    return scaled


for name, function, dtypes in [
    ("Add", torch.add, ALL),
    ("Sub", torch.sub, NUMBERS),
    ("Rsub", torch.rsub, NUMBERS),
]:

    def reference(x, y, alpha, function=function):
        if float in (type(y), type(alpha)) and x.dtype in HALVES:
            # PyTorch's CPU kernel rounds the scalar, and the product, to half precision. Only for
            # the scalar of rsub is a chip known to do the same.
            if function is torch.rsub and isinstance(y, float):
                y = torch.tensor(y).to(x.dtype).item()
            return function(x.float(), y, alpha=alpha).to(x.dtype)
        return function(x, y, alpha=alpha)

    record(name, reference, with_alpha(binary_samples), dtypes=dtypes)
    record(name + "s", reference, with_alpha(scalar_samples), dtypes=dtypes)

for name, function in [("Mul", torch.mul), ("Div", torch.div)]:
    record(name, function, binary_samples, dtypes=ALL)
    record(name + "s", function, scalar_samples, dtypes=ALL)

record("Abs", torch.abs, unary_samples, dtypes=NUMBERS)
record("Neg", torch.neg, unary_samples, dtypes=NUMBERS, exact=True)
record("Sign", torch.sgn, unary_samples, dtypes=ALL)
record("Reciprocal", torch.reciprocal, unary_samples, dtypes=ALL)
record("Sqrt", torch.sqrt, unary_samples, dtypes=ALL)
record("Rsqrt", torch.rsqrt, unary_samples, dtypes=ALL)


@record(
    "AddRelu",
    lambda x, y, alpha: torch.add(x, y, alpha=alpha).relu(),
    dtypes=(torch.float32, torch.float16, torch.int32),
)
def _(make):
    yield make(5, 67), make(5, 67), 1
    yield make(3, 9), make(9), -2

"""Products with a step after them, and low-rank adapters."""

import torch
from torch.nn import functional

from operators.record import HALVES, record

NARROW = (torch.float32, *HALVES)


def fused_matmul(x1, x2, bias, x3, kind, _math):
    y = x1.double() @ x2.double() + (0 if bias is None else bias)
    if kind.startswith("gelu"):
        y = functional.gelu(y, approximate="tanh" if kind == "gelu_tanh" else "none")
    y = y + x3 if kind == "add" else y * x3 if kind == "mul" else y
    return y.to(torch.float32 if kind == "16cast32" else x1.dtype)


@record("FusedMatmul", fused_matmul, dtypes=NARROW)
def _(make):
    x1, x2, bias, x3 = make(2, 5, 9) / 4, make(9, 19) / 4, make(19), make(2, 5, 19)
    yield x1, x2, bias, x3, "add", 0
    yield x1, x2, None, x3, "mul", 0
    for kind in "", "16cast32", "gelu_erf", "gelu_tanh":
        yield x1, x2, None if "gelu" in kind else bias, None, kind, 0


def add_lora(y, x, b, indices, a, layer, scale, offset, size):
    for row, index in enumerate(indices.tolist()):
        if index >= 0:
            narrow = x[row] if a is None else a[index, layer] @ x[row]
            y[row, offset : offset + size] += scale * (b[index, layer] @ narrow)
    return y, y


@record("AddLora", add_lora, dtypes=NARROW, in_float64=True)
def _(make):
    indices, b = torch.tensor([2, -1, 0, 2], dtype=torch.int32), make(3, 2, 19, 5) / 4
    yield make(4, 25), make(4, 35), b, indices, make(3, 2, 5, 35) / 4, 1, 0.25, 4, 19
    yield make(4, 19), make(4, 5), b, indices.long(), None, 0, 2.0, 0, 19
    yield make(0, 19), make(0, 5), b, indices[:0], None, 0, 2.0, 0, 19

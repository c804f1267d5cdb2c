"""The rows of the comparison with PyTorch. Each makes one call, on tensors of either device."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch.nn import functional

import model_job

Call = Callable[[], Any]  # gives its result: a tensor, a list of them, or a number


@dataclass(frozen=True)
class Row:
    name: str
    floor: float  # the least speed-up that is acceptable
    prepare: Callable[[str], Call]  # for a device
    limit: str | None = None  # which of the machine's limits bounds it
    work: float = 0  # in that limit's unit
    tolerance: float = 1e-4  # as a share of the largest result
    # Stands in on the CPU where PyTorch has no tuned kernel. Such a row is kept out of the mean.
    substitute: Callable[[str], Call] | None = None


def on(function: Callable[..., Any], *shapes: Any, dtype: Any = None) -> Callable[[str], Call]:
    """Calls `function` with seeded tensors of these shapes."""

    def prepare(device: str) -> Call:
        torch.manual_seed(0)
        return partial(function, *(torch.randn(s).to(dtype).to(device) for s in shapes))

    return prepare


def into(function: Callable[..., Any]) -> Callable[..., Any]:
    """Writes to the last tensor, so that neither side's allocator is timed."""
    return lambda *tensors: function(*tensors[:-1], out=tensors[-1])


def elementwise() -> Iterator[Row]:
    big, million, square = 64 << 20, 1 << 20, (4096, 4096)
    yield Row("Add, 64M", 1.1, on(into(torch.add), big, big, big), "copy", 12 * big)
    yield Row("Add, 1M", 1, on(into(torch.add), million, million, million))
    yield Row("Add a row, 4096 x 1024", 1, on(torch.add, (4096, 1024), 1024))
    yield Row("erfc, 1M", 1.5, on(into(torch.erfc), million, million))
    yield Row("GELU, 1M", 1.2, on(functional.gelu, million))
    yield Row("tanh, 1M", 1, on(into(torch.tanh), million, million))
    yield Row("SiLU, 1M", 1, on(functional.silu, million))
    in_place, into_new = (lambda *x: torch._foreach_erfc_(x)), (lambda *x: torch._foreach_erfc(x))
    yield Row("foreach erfc in place, 48 x 4096", 2, on(in_place, *[4096] * 48))
    yield Row("foreach erfc into new tensors, 48 x 4096", 2, on(into_new, *[4096] * 48))
    transpose = on(lambda x, y: y.copy_(x.T), square, square)
    yield Row("Transposing copy, 4096 x 4096", 3, transpose, "copy", 8 * 4096**2)
    yield Row("Cast to bfloat16, 4M", 1, on(torch.Tensor.bfloat16, 4 * million))
    yield Row("Cast from float16, 4M", 1, on(torch.Tensor.float, 4 * million, dtype=torch.half))


def gather(function: Callable[..., Any], shape: Any, limit: int, count: Any) -> Any:
    def prepare(device: str) -> Call:
        call: Any = on(function, shape)(device)
        return partial(call, torch.randint(limit, count).to(device))

    return prepare


def adamw(device: str) -> Call:
    torch.manual_seed(0)
    shapes = [(768, 768), (768,), (768, 3072), (3072,)] * 4
    parameters = [torch.randn(shape).to(device).requires_grad_() for shape in shapes]
    for parameter in parameters:
        parameter.grad = torch.randn(parameter.shape).to(device)
    optimizer = torch.optim.AdamW(parameters)
    return lambda: optimizer.step() or parameters


def along_rows() -> Iterator[Row]:
    shape = (4096, 1024)
    yield Row("Softmax, 4096 x 1024", 1.2, on(lambda x: x.softmax(1), shape))
    layer_norm = on(lambda x, *rest: functional.layer_norm(x, [1024], *rest), shape, 1024, 1024)
    yield Row("Layer norm, 4096 x 1024", 1.2, layer_norm)
    for axis in (0, 1):
        yield Row(f"Sum along axis {axis}, 4096 x 1024", 1, on(partial(torch.sum, dim=axis), shape))
    embedding = gather(torch.embedding, (50257, 768), 50257, [4096])
    yield Row("Embedding, 4096 rows of 768", 1, embedding)
    yield Row("Gather, 4096 x 1024", 1, gather(lambda x, i: x.gather(1, i), shape, 1024, shape))
    yield Row("AdamW step, 12M parameters", 1, adamw)


def product(m: int, k: int, n: int, form: str = "NN", dtype: Any = None) -> Any:
    def multiply(a: Any, b: Any, c: Any) -> Any:
        return torch.mm(a.T if form[0] == "T" else a, b.T if form[1] == "T" else b, out=c)

    shapes = (k, m) if form[0] == "T" else (m, k), (n, k) if form[1] == "T" else (k, n), (m, n)
    return on(multiply, *shapes, dtype=dtype)


def products() -> Iterator[Row]:
    cases = [(side, side, side, "NN") for side in (256, 512, 1024, 2048)]
    cases += [(1024, 1024, 1024, "NT"), (1024, 1024, 1024, "TN")]
    cases += [(777, 1031, 515, "NN"), (32, 768, 3072, "NT")]
    for m, k, n, form in cases:
        name = f"Matmul, {m} x {k} x {n}" + {"NT": ", B transposed", "TN": ", A transposed"}.get(
            form, ""
        )
        yield Row(name, 1, product(m, k, n, form), "fma", 2 * m * k * n)
    sizes = (1024, 1024, 1024)
    is_tuned = torch.cpu._is_avx512_bf16_supported()
    yield Row(
        "Matmul bfloat16, 1024" + ("" if is_tuned else ", against float32"),
        0.8,
        product(*sizes, dtype=torch.bfloat16),
        None if is_tuned else "fma",
        2 * 1024**3,
        tolerance=1e-2,
        substitute=None if is_tuned else product(*sizes),
    )
    yield Row(
        "Matrix-vector, 4096 x 4096", 1, on(torch.mv, (4096, 4096), 4096), "read", 4 * 4096**2
    )
    row_vector = on(torch.mm, (1, 4096), (4096, 4096))
    yield Row("Vector-matrix, 4096 x 4096", 1, row_vector, "read", 4 * 4096**2)


def layers() -> Iterator[Row]:
    resnet = [(3, 64, 224, 7, 2), (64, 64, 56, 3, 1), (64, 256, 56, 1, 1), (128, 128, 56, 3, 2)]
    resnet += [(256, 256, 14, 3, 1), (1024, 256, 14, 1, 1), (512, 512, 7, 3, 1)]
    for inputs, outputs, side, kernel, stride in resnet:
        call = partial(functional.conv2d, stride=stride, padding=kernel // 2)
        yield Row(
            f"Convolution {kernel} x {kernel} / {stride}, {inputs} to {outputs} on {side} x {side}",
            0.8,
            on(call, (4, inputs, side, side), (outputs, inputs, kernel, kernel)),
            "fma",
            2 * 4 * inputs * outputs * (kernel * side // stride) ** 2,
        )
    causal = partial(functional.scaled_dot_product_attention, is_causal=True)
    attention = on(causal, *[(1, 12, 1024, 64)] * 3)
    yield Row(
        "Causal attention, 1024 tokens, 12 heads of 64", 1, attention, "fma", 2 * 12 * 64 << 20
    )


def models() -> Iterator[Row]:
    for name, job in [
        ("GPT-2 small, prompt of 4 x 128", "gpt2-infer"),
        ("GPT-2 small, decoding 32 tokens", "gpt2-generate"),
        ("GPT-2 small, training step", "gpt2-train"),
        ("BERT-base, 4 x 128", "bert-infer"),
        ("ResNet-50, 4 images", "resnet-infer"),
    ]:
        yield Row(name, 1, partial(model_job.prepare, job), tolerance=1e-3)


ROWS = [*elementwise(), *along_rows(), *products(), *layers(), *models()]

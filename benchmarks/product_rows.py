"""Rows for the integer and grouped products. `cpu` has no such calls, so it gets the plain PyTorch
that is quickest at the same result: float32 products, with weights that were converted beforehand.
The rows "beside oneDNN" give it integer products only.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
import torch_npu

from harness import timer
from torch_rows import Call, Row


def quickest(*calls: Call) -> Call:
    """Which one that is depends on the CPU's instructions."""
    return min(calls, key=lambda call: min(timer(call)(1) for _ in range(3)))


def plain_integer_product(x: Any, weight: Any) -> Call:
    """With `x` converted in each call, as it is new each time."""
    wide, by_columns = weight.float(), weight.T.contiguous().T
    calls = [lambda: x.float() @ wide]
    # Without the instructions for it, this is a plain loop that takes seconds for many rows.
    if len(x) <= 16 or torch.cpu._is_vnni_supported():
        calls += [partial(torch._int_mm, x, weight), partial(torch._int_mm, x, by_columns)]
    return quickest(*calls)


def integers(*shape: int) -> Any:
    return torch.randint(-128, 128, shape, dtype=torch.int8)


def w8a8(rows: int, depth: int, columns: int, by_columns: bool, device: str) -> Call:
    torch.manual_seed(0)
    x, weight = integers(rows, depth), integers(depth, columns)
    scale, token = torch.rand(columns).to(device), torch.rand(rows).to(device)
    if device == "cpu":
        product = plain_integer_product(x, weight)
        return lambda: (product() * scale).mul_(token[:, None]).bfloat16()
    weight = weight.T.contiguous().npu().T if by_columns else weight.npu()
    options = {"pertoken_scale": token, "output_dtype": torch.bfloat16}
    return partial(torch_npu.npu_quant_matmul, x.npu(), weight, scale, **options)


def w8a8_beside_onednn(rows: int, depth: int, columns: int, device: str) -> Call:
    """The weights have 7 bits. Without VNNI oneDNN's sums of two products saturate at int16, and
    with 8 bits nearly all its results are wrong. It gets x as uint8, which is its quickest."""
    torch.manual_seed(0)
    x, weight, scale = integers(rows, depth), integers(columns, depth) >> 1, torch.rand(columns)
    if device == "npu":
        operands = x.npu(), weight.npu().T, scale.npu()
        return partial(torch_npu.npu_quant_matmul, *operands, output_dtype=torch.bfloat16)
    unsigned = (x.int() + 128).to(torch.uint8), 1.0, 128
    packed = torch.ops.onednn.qlinear_prepack(weight, [rows, depth]), scale, scale.long() * 0
    output = None, 1.0, 0, torch.float32, "none", list[int](), ""
    calls: list[Call] = [partial(torch.ops.onednn.qlinear_pointwise, *unsigned, *packed, *output)]
    if rows <= 16 or torch.cpu._is_vnni_supported():
        by_rows = weight.T.contiguous()
        calls.append(lambda: torch._int_mm(x, weight.T) * scale)
        calls.append(lambda: torch._int_mm(x, by_rows) * scale)
    return quickest(*calls)


def experts(rows: int, count: int, depth: int, columns: int, dtype: Any, device: str) -> Call:
    torch.manual_seed(0)
    sizes = torch.randint(count, (rows,)).bincount(minlength=count)
    x, weights = integers(rows, depth).to(dtype), integers(count, depth, columns).to(dtype)
    scales, token = torch.rand(count, columns).to(device), torch.rand(rows).to(device)
    if device == "npu":
        options = {
            "group_list": sizes.npu(),
            "split_item": 2,
            "group_type": 0,
            "group_list_type": 1,
        }
        if dtype == torch.int8:
            options |= {
                "scale": [scales],
                "per_token_scale": [token],
                "output_dtype": torch.bfloat16,
            }
        return partial(torch_npu.npu_grouped_matmul, [x.npu()], [weights.npu()], **options)
    parts = [(i, part) for i, part in enumerate(x.split(sizes.tolist())) if len(part)]
    if dtype == torch.int8:
        products = [(plain_integer_product(part, weights[i]), scales[i]) for i, part in parts]
        return lambda: torch.cat([f() * s for f, s in products]).mul_(token[:, None]).bfloat16()
    wide = weights.float()
    calls = [lambda: torch.cat([part.float() @ wide[i] for i, part in parts]).to(dtype)]
    if rows <= 16 or torch.cpu._is_avx512_bf16_supported():
        calls.append(partial(torch._grouped_mm, x, weights, sizes.cumsum(0).int()))
    return quickest(*calls)


def fused_products() -> Iterator[Row]:
    def row(name: str, prepare: Callable[[str], Call]) -> Row:
        return Row(name, 1.5, prepare, tolerance=1e-2)

    for rows, by_columns in (1, False), (1, True), (16, False), (512, False):
        name = f"W8A8, {rows} x 4096 x 4096" + ", weights by columns" * by_columns
        yield row(name, partial(w8a8, rows, 4096, 4096, by_columns))
    for rows in 1, 16, 512:
        name = f"W8A8 beside oneDNN, {rows} x 4096 x 4096"
        prepare = partial(w8a8_beside_onednn, rows, 4096, 4096)
        yield Row(name, 1, prepare, "int8", 2 * rows * 4096**2, tolerance=1e-2)
    for rows in 16, 2048:
        for kind, dtype in ("bfloat16", torch.bfloat16), ("W8A8", torch.int8):
            name = f"Grouped product, {kind}, {rows} rows among 32 experts of 2048 x 768"
            yield row(name, partial(experts, rows, 32, 2048, 768, dtype))

"""Rows for some of PyTorch's less usual operators."""

from collections.abc import Iterator

import torch

from torch_rows import Call, Row


def over_time(device: str) -> Call:
    torch.manual_seed(0)
    shapes = (256, 16, 256), (3, 256, 256), (256,)
    x, weight, bias = ((torch.randn(shape) / 16).to(device) for shape in shapes)
    return lambda: torch.conv_tbc(x, weight, bias, 1)


def divisors(device: str) -> Call:
    torch.manual_seed(0)
    a, b = (torch.randint(1, 1 << 30, (1 << 17,), dtype=torch.int32).to(device) for _ in range(2))
    return lambda: torch.gcd(a, b)


def less_usual() -> Iterator[Row]:
    yield Row("conv_tbc, float32, 256 steps of 16 x 256, 3 taps", 1.0, over_time)
    yield Row("gcd, int32, 131,072 pairs", 1.0, divisors)

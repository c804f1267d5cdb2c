"""Rows for the fused losses and sampling, beside the quickest plain PyTorch for the same result."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import torch
import torch_npu
from torch.nn import functional

from torch_rows import Call, Row


def top_k_top_p(rows: int, tokens: int, k: int, device: str) -> Call:
    """Up to the probabilities that a sampler draws from."""
    torch.manual_seed(0)
    logits, p = 3 * torch.randn(rows, tokens), torch.full([rows], 0.9)
    if device == "npu":
        operands = logits.npu(), p.npu(), torch.full([rows], k, dtype=torch.int32).npu()
        return lambda: torch_npu.npu_top_k_top_p(*operands).softmax(1)

    def plain() -> Any:
        values, indices = logits.topk(k)
        odds = values.softmax(1)
        values.masked_fill_(odds.cumsum(1) - odds >= p[:, None], -torch.inf)
        return torch.zeros_like(logits).scatter_(1, indices, values.softmax(1))

    return plain


def cross_entropy(rows: int, classes: int, device: str) -> Call:
    torch.manual_seed(0)
    logits = torch.randn(rows, classes).to(device).requires_grad_()
    target = torch.randint(classes, [rows]).to(device)

    def step() -> Any:
        if device == "npu":
            return torch.autograd.grad(torch_npu.npu_cross_entropy_loss(logits, target)[0], logits)
        return torch.autograd.grad(functional.cross_entropy(logits, target), logits)

    return step


def add_layer_norm(rows: int, width: int, device: str) -> Call:
    torch.manual_seed(0)
    x1, x2 = (torch.randn(rows, width).to(device) for _ in range(2))
    gamma, beta = (torch.randn(width).to(device) for _ in range(2))
    if device == "npu":
        return lambda: torch_npu.npu_add_layer_norm(x1, x2, gamma, beta)[0]
    return lambda: functional.layer_norm(x1 + x2, [width], gamma, beta)


def fused_losses() -> Iterator[Row]:
    yield Row("Top-k 50 and top-p, 16 x 152064", 1.0, partial(top_k_top_p, 16, 152064, 50))
    yield Row(
        "Fused cross entropy and gradient, 256 x 32000", 1.0, partial(cross_entropy, 256, 32000)
    )
    yield Row("Sum and layer norm, 2048 x 1024", 1.0, partial(add_layer_norm, 2048, 1024))

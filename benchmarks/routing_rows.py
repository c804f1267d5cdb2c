"""Rows for choosing experts and moving tokens. `cpu` gets plain PyTorch with the same result."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import torch
import torch_npu
from torch.nn.functional import embedding_bag

from product_rows import quickest
from torch_rows import Call, Row

TOKENS, WIDTH, EXPERTS, K = 1024, 2048, 256, 8


def gating(device: str) -> Call:
    torch.manual_seed(0)
    x, bias = torch.randn(TOKENS, EXPERTS).to(device), torch.randn(EXPERTS).div(8).to(device)
    if device == "npu":
        options = {"k_group": 4, "group_count": 8, "group_select_mode": 1, "norm_type": 1}
        return lambda: torch_npu.npu_moe_gating_top_k(x, K, bias=bias, **options)[0]

    def plain() -> Any:
        scores = x.sigmoid()
        keys = (scores + bias).view(TOKENS, 8, -1)
        worst = keys.topk(2).values.sum(2).topk(4, largest=False, sorted=False).indices
        keys[torch.arange(TOKENS)[:, None], worst] = -math.inf
        weights = scores.gather(1, keys.view(TOKENS, -1).topk(K).indices)
        return weights / weights.sum(1, True)

    return plain


def permute(device: str) -> Call:
    torch.manual_seed(0)
    x = torch.randn(TOKENS, WIDTH).bfloat16().to(device)
    chosen = torch.randint(EXPERTS, (TOKENS, K)).to(device)
    if device == "npu":
        return lambda: torch_npu.npu_moe_token_permute(x, chosen)[0]
    return lambda: x.index_select(0, chosen.flatten().argsort(stable=True) // K)


def unpermute(device: str) -> Call:
    torch.manual_seed(0)
    rows = torch.randn(TOKENS * K, WIDTH).bfloat16().to(device)
    places = torch.randperm(TOKENS * K).int().to(device)
    probs = torch.rand(TOKENS, K).bfloat16().to(device)
    if device == "npu":
        return partial(torch_npu.npu_moe_token_unpermute, rows, places, probs)
    return quickest(
        partial(embedding_bag, places.view(TOKENS, K), rows, mode="sum", per_sample_weights=probs),
        lambda: rows.index_select(0, places).view(TOKENS, K, -1).mul_(probs[..., None]).sum(1),
    )


def token_routing() -> Iterator[Row]:
    yield Row(f"Gating by groups, {TOKENS} tokens, {K} of {EXPERTS} experts", 1, gating)
    for name, prepare in ("Permute", permute), ("Unpermute", unpermute):
        yield Row(f"{name}, bfloat16, {TOKENS} x {WIDTH}, {K} experts", 1, prepare, tolerance=1e-2)

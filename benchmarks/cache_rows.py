"""Rows for the caches and for rotary embedding, beside the plain PyTorch that does the same."""

from collections.abc import Iterator
from typing import Any

import torch
import torch_npu

from torch_rows import Call, Row

TOKENS = 2048


def halves(device: str, *shapes: tuple[int, ...]) -> list[Any]:
    torch.manual_seed(0)
    return [torch.randn(shape).bfloat16().to(device) for shape in shapes]


def rotated(first: Any, second: Any, cos: Any, sin: Any) -> Any:
    return torch.cat((first * cos - second * sin, second * cos + first * sin), -1)


def paged_write(device: str) -> Call:
    key, value, *caches = halves(device, *[(TOKENS, 8, 128)] * 2, *[(64, 128, 8, 128)] * 2)
    slots = torch.randperm(64 * 128)[:TOKENS].to(device)

    def write() -> Any:
        if device == "npu":
            torch_npu.npu_scatter_pa_kv_cache(key, value, *caches, slots, cache_mode="Norm")
        else:
            for cache, rows in zip(caches, (key, value), strict=True):
                # Wider elements are fewer, which makes this quicker.
                wide = cache.flatten(0, 1).view(torch.complex128)
                wide.index_copy_(0, slots, rows.view(torch.complex128))
        return caches

    return write


def rope_by_position(device: str) -> Call:
    query, key, table = halves(device, (TOKENS, 32 * 128), (TOKENS, 8 * 128), (4096, 128))
    positions = torch.randperm(4096)[:TOKENS].to(device)
    if device == "npu":
        return lambda: torch_npu.npu_mrope(positions, query, key, table, 128)

    def plain() -> Any:
        cos, sin = table[positions, None].chunk(2, -1)
        heads = [x.view(TOKENS, -1, 128) for x in (query, key)]
        return [rotated(x[..., :64], x[..., 64:], cos, sin) for x in heads]

    return plain


def latent_write(device: str) -> Call:
    shapes = (1, 1, TOKENS, 576), (512,), *[(1, 1, TOKENS, 32)] * 2
    kv, gamma, cos, sin, *caches = halves(device, *shapes, (64, 128, 1, 64), (64, 128, 1, 512))
    slots = torch.randperm(64 * 128)[:TOKENS].to(device)
    if device == "npu":
        given = kv, gamma, cos.repeat(1, 1, 1, 2), sin.repeat(1, 1, 1, 2), slots, *caches
        return lambda: torch_npu.npu_kv_rmsnorm_rope_cache(*given, cache_mode="PA")[:2]

    def plain() -> Any:
        key = rotated(kv[..., 512::2], kv[..., 513::2], cos, sin)
        latent = torch.rms_norm(kv[..., :512], (512,), gamma, 1e-5)
        for cache, rows in zip(caches, (key, latent), strict=True):
            cache.view(64 * 128, -1).index_put_((slots,), rows[0, 0])
        return caches

    return plain


def fused_caches() -> Iterator[Row]:
    yield Row(f"Paged write, bfloat16, {TOKENS} tokens of 8 x 128", 1.0, paged_write)
    name = f"Rotary embedding by position, bfloat16, {TOKENS} tokens of 40 x 128"
    yield Row(name, 1.0, rope_by_position, tolerance=2e-2)
    name = f"Norm, rotation and paged write, bfloat16, {TOKENS} tokens of 576"
    yield Row(name, 1.0, latent_write, tolerance=2e-2)

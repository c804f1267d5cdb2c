"""Rows for ATB's calls, beside the plain PyTorch of the other rows that do the same."""

from collections.abc import Iterator
from typing import Any

import torch
import torch_npu

from attention_rows import BLOCK, HEADS, KEY_HEADS, SIZE, plain_decoding
from torch_rows import Call, Row

SEQUENCES, KEYS = 16, 1024


def paged_attention(device: str) -> Call:
    torch.manual_seed(0)
    blocks = SEQUENCES * KEYS // BLOCK
    query = torch.randn(SEQUENCES, HEADS, SIZE).bfloat16().to(device)
    caches = torch.randn(2, blocks, BLOCK, KEY_HEADS, SIZE).bfloat16().to(device)
    table = torch.randperm(blocks).view(SEQUENCES, -1).int().to(device)
    if device == "cpu":
        return plain_decoding(query, caches, table)
    lengths, out = torch.full([SEQUENCES], KEYS).int(), torch.empty_like(query)

    def attend() -> Any:
        torch_npu._npu_paged_attention(
            query, *caches, KEY_HEADS, HEADS, SIZE**-0.5, table, lengths, out
        )
        return out

    return attend


def atb_operations() -> Iterator[Row]:
    name = f"ATB paged attention, bfloat16, {SEQUENCES} x {KEYS} keys"
    yield Row(name, 1.5, paged_attention, tolerance=1e-2)

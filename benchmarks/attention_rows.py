"""Rows for attention over a paged cache. `cpu` has no such call, so it gets the plain PyTorch that
is quickest at the same result: a gather of each sequence's blocks, and then attention.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import torch
import torch_npu
from torch.nn.functional import scaled_dot_product_attention

from product_rows import quickest
from torch_rows import Call, Row

HEADS, KEY_HEADS, SIZE, BLOCK = 32, 8, 128, 128


def plain_decoding(query: Any, caches: Any, table: Any) -> Call:
    """The heads that share keys are the queries of one head, so each key is read once."""
    grouped = query.view(len(query), KEY_HEADS, -1, SIZE)

    def attend(dtype: Any, sequences: int) -> Any:
        results = []
        for own, blocks in zip(grouped.split(sequences), table.split(sequences), strict=True):
            rows = (cache.index_select(0, blocks.flatten()).to(dtype) for cache in caches)
            key, value = (x.view(len(own), -1, KEY_HEADS, SIZE).transpose(1, 2) for x in rows)
            results.append(scaled_dot_product_attention(own.to(dtype), key, value))
        return torch.cat(results).view(query.shape).to(query.dtype)

    types, batches = {query.dtype, torch.float32}, {1, len(query)}
    return quickest(*(partial(attend, dtype, count) for dtype in types for count in batches))


def paged_decoding(sequences: int, keys: int, device: str) -> Call:
    torch.manual_seed(0)
    blocks = sequences * keys // BLOCK
    query = torch.randn(sequences, HEADS, SIZE).bfloat16()
    caches = torch.randn(2, blocks, BLOCK, KEY_HEADS * SIZE).bfloat16()
    table = torch.randperm(blocks).view(sequences, -1).int()
    if device == "cpu":
        return plain_decoding(query, caches, table)
    attend = partial(
        torch_npu.npu_fused_infer_attention_score,
        query.npu(),
        *caches.npu(),
        block_table=table.npu(),
        block_size=BLOCK,
        actual_seq_lengths=list(range(1, sequences + 1)),
        actual_seq_lengths_kv=[keys] * sequences,
        num_heads=HEADS,
        num_key_value_heads=KEY_HEADS,
        scale=SIZE**-0.5,
        input_layout="TND",
    )
    return lambda: attend()[0]


def fused_attention() -> Iterator[Row]:
    for sequences, keys in (1, 4096), (16, 1024):
        name = f"Paged decoding, bfloat16, {sequences} x {keys} keys, 32 heads on 8 of 128"
        yield Row(name, 1.5, partial(paged_decoding, sequences, keys), tolerance=1e-2)

"""A row for sparse attention. `cpu` has no such call, so it gets the plain PyTorch that is
quickest at the same result: a gather of each token's keys, and then two products.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import torch
import torch_npu

from product_rows import quickest
from torch_rows import Call, Row

SEQUENCES, KEYS, CHOSEN, HEADS, SIZE, ROPE = 8, 8192, 2048, 16, 512, 64
SCALE = (SIZE + ROPE) ** -0.5


def plain_decoding(queries: Any, caches: Any, indices: Any) -> Call:
    def attend(dtype: Any) -> Any:
        results = []
        for i, chosen in enumerate(indices.flatten(1)):
            query, query_rope = (x[i, 0].to(dtype) for x in queries)
            key, key_rope = (x[i, :, 0].index_select(0, chosen).to(dtype) for x in caches)
            scores = torch.addmm(query_rope @ key_rope.T, query, key.T, beta=SCALE, alpha=SCALE)
            results.append(scores.softmax(1) @ key)
        return torch.stack(results)[:, None].bfloat16()

    return quickest(partial(attend, torch.float32), partial(attend, torch.bfloat16))


def sparse_decoding(device: str) -> Call:
    torch.manual_seed(0)
    queries = [torch.randn(SEQUENCES, 1, HEADS, size).bfloat16() for size in (SIZE, ROPE)]
    caches = [torch.randn(SEQUENCES, KEYS, 1, size).bfloat16() for size in (SIZE, ROPE)]
    indices = torch.rand(SEQUENCES, 1, 1, KEYS).topk(CHOSEN).indices.int()
    if device == "cpu":
        return plain_decoding(queries, caches, indices)
    query, query_rope, key, key_rope, indices = (x.npu() for x in (*queries, *caches, indices))
    attend = partial(
        torch_npu.npu_sparse_flash_attention,
        *(query, key, key, indices, SCALE),
        query_rope=query_rope,
        key_rope=key_rope,
        attention_mode=2,
    )
    return lambda: attend()[0]


def sparse_attention() -> Iterator[Row]:
    name = f"Sparse latent decoding, bfloat16, {SEQUENCES} x {CHOSEN} of {KEYS} keys, {HEADS} heads"
    yield Row(name, 1.0, sparse_decoding, tolerance=1e-2)

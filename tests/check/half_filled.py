"""Operators on half-filled tables. Prints each case's messages, as JSON.

A case takes `bad`, which makes it name one unwritten part. Its docstring is in the finding.
"""

import json
import os
from pathlib import Path

import numpy as np

from pyacl import Device, Tensor, ops
from pyacl.check.collector import VARIABLE, Collector
from pyacl.check.selection import Selection

CASES = []
case = CASES.append
PAGE, SIZE = 16, 32


def filled(shape, *parts, dtype="float16"):
    tensor = Tensor.empty(shape, dtype)
    for part in parts:
        tensor[part] = 1
    return tensor


def ones(*shape, dtype="float16"):
    return filled(shape, ..., dtype=dtype)


def ints(*values, dtype="int32"):
    return Tensor(np.array(values, dtype))


def block_table(*pages):
    """Of one sequence, with unwritten room for more."""
    table = Tensor.empty((1, 4), "int32")
    table[0, : len(pages)] = ints(*pages)
    return table


def pages(count=8):
    """A sequence's first 20 tokens are in the pages 5 and 2."""
    caches = [Tensor.empty((count, PAGE, 2, SIZE), "float16") for _ in range(2)]
    slots = ints(*range(5 * PAGE, 6 * PAGE), *range(2 * PAGE, 2 * PAGE + 4), -1)
    rows = filled((21, 2, SIZE), np.s_[:20])
    ops.scatter_pa_kv_cache(rows, caches[0], slots, rows, caches[1])
    return caches


def decode(caches, table, length):
    key, value = ([cache.reshape((-1, PAGE, 2 * SIZE))] for cache in caches)
    ops.incre_flash_attention_v4(
        ones(1, 1, 4 * SIZE),
        key,
        value,
        actual_seq_lengths=[length],
        block_table=table,
        head_num=4,
        num_key_value_heads=2,
        input_layout="BSH",
        block_size=PAGE,
    )


@case
def attention_to_a_page(bad):
    """page or row 3 of key"""
    decode(pages(), block_table(5, 3 if bad else 2), 20)


@case
def attention_to_a_slot(bad):
    """at [2, 4, 0]"""
    decode(pages(), block_table(5, 2), 20 + bad)


@case
def attention_in_a_vast_cache(bad):
    """page or row 99999 of key"""
    decode(pages(100_000), block_table(5, 99_999 if bad else 2), 20)


@case
def attention_within_lengths(bad):
    """at [1, 5, 0]"""
    cache = [filled((2, 40, SIZE), np.s_[0, :30], np.s_[1, :5])]
    ops.incre_flash_attention_v4(
        ones(2, 1, SIZE),
        cache,
        cache,
        actual_seq_lengths=[30, 5 + bad],
        head_num=1,
        input_layout="BSH",
    )


@case
def sparse_attention(bad):
    """page or row 2 of key, at [2, 4, 0, 0]"""
    chosen = ints(0, 19 + bad, -1, 25).reshape((1, 1, 1, 4))
    key = pages()[0][:, :, :1]
    ops.sparse_flash_attention(
        *(ones(1, 1, 2, SIZE), key, key, chosen, block_table(5, 2), ints(1), ints(30)),
        layout_query="BSND",
        layout_kv="PA_BSND",
    )


@case
def indexer(bad):
    """page or row 2 of key, at [2, 4, 0, 0]"""
    key = pages()[0][:, :, :1]
    ops.lightning_indexer(
        *(ones(1, 1, 2, SIZE), key, ones(1, 1, 2), ints(1), ints(20 + bad), block_table(5, 2)),
        layout_query="BSND",
        layout_key="PA_BSND",
        sparse_count=4,
    )


@case
def pages_are_only_moved(bad):
    """aclnnNeg computes from self"""
    key, value = (Tensor.empty((24, 2, SIZE), "float16") for _ in range(2))
    ops.gather_pa_kv_cache(*pages(), block_table(5, 2), ints(22), key, value)
    ops.neg(value[: 20 + bad])


@case
def next_step(bad):
    """at [0, 2]"""
    state = [ints(value, dtype="int64") for value in (0, 0, 2 * PAGE - 1 + bad, 0)]
    ops.advance_step(state[0], ints(7).reshape((1, 1)), *state[1:], block_table(5, 2), 1, 1, PAGE)


@case
def embedding(bad):
    """aclnnNeg computes from self"""
    rows = ops.embedding(filled((9, 4), 1, 7), ints(7, 3, 1))
    ops.neg(rows[1 if bad else 2])


@case
def embedding_bag(bad):
    """page or row 3 of weight"""
    ops.embedding_bag(filled((9, 4), 1, 7), ints(7, 3, 1), ints(0), padding_idx=2 if bad else 3)


@case
def rotary_table(bad):
    """page or row 6 of cosSinCache"""
    table, x = filled((64, SIZE), np.s_[:6]), ones(2, SIZE)
    ops.rope_with_sin_cos_cache(ints(0, 5 + bad, dtype="int64"), x, x, table, head_size=SIZE)


@case
def strided_tokens_of_experts(bad):
    """page or row 3 of permutedTokens"""
    tokens = filled((6, 8), np.s_[:3, ::2])[:, ::2]
    ops.moe_token_unpermute(tokens, ints(0, 1, 2, 2 + bad, 1, 0), ones(3, 2))


def grouped(x, weights, ends):
    ends = ints(*ends, dtype="int64")
    out = ([Tensor.empty((8, 4), "float16")], [], [])
    ops.grouped_matmul_v5([x], [weights], group_list_optional=ends, split_item=2, out=out)


@case
def rows_beyond_the_groups(bad):
    """page or row 5 of x"""
    grouped(filled((8, 4), np.s_[:5]), ones(2, 4, 4), (2, 5 + bad))


@case
def an_expert_without_rows(bad):
    """page or row 1 of weight"""
    grouped(ones(8, 4), filled((3, 4, 4), 0, 2), (2, 2 + bad, 8))


@case
def quantised_groups(bad):
    """page or row 5 of x"""
    x, ends = filled((8, 4), np.s_[:5]), ints(2, 5 + bad)
    ops.group_quant(x, ones(2, 4), ends)


@case
def gated_groups(bad):
    """page or row 5 of x"""
    ops.clipped_swiglu(filled((8, 4), np.s_[:5]), ints(2, 3 + bad, dtype="int64"))


@case
def adapters(bad):
    """page or row 2 of weightB"""
    weights = filled((3, 1, 4, 4), 1)
    y, chosen = ones(2, 4), ints(1, 2 if bad else -1)
    ops.add_lora(y, ones(2, 4), weights, chosen, layer_idx=0, scale=1, y_offset=0, y_slice_size=4)


@case
def recurrent_states(bad):
    """page or row 2 of state"""
    x, state = ones(2, 1, 16, dtype="float32"), filled((4, 1, 16, 16), 1, dtype="float32")
    slots = ints(1 + bad, 3)
    ops.recurrent_gated_delta_rule(
        x, x, x, state=state, actual_seq_lengths=ints(2), ssm_state_indices=slots, scale=1
    )
    ops.neg(state[3])


@case
def accumulating(bad):
    """page or row 2 of self"""
    ops.index_put_impl(filled((4, 4), 1), [ints(1, 2)], values=ones(2, 4), accumulate=bool(bad))


@case
def a_scatter_copies_the_rest(bad):
    """aclnnNeg computes from self"""
    ops.neg(ops.index_copy(filled((4, 4), 0), 0, ints(1), ones(1, 4))[: 2 + bad])


@case
def no_indices(bad):
    """aclnnNeg computes from self"""
    x = Tensor.empty((1, 4), "float16")
    ops.scatter_nd_update(x, ints(0).reshape((1, 1))[bad:], ones(1, 4)[bad:])
    ops.neg(x)


@case
def masked_fill(bad):
    """aclnnNeg computes from self"""
    x = filled((2, 4), np.s_[:, 0])
    ops.masked_fill_scalar_(x, Tensor([False, True, True, not bad]), 0)
    ops.neg(x)


@case
def masked_select(bad):
    """aclnnNeg computes from self"""
    ops.neg(ops.masked_select(filled((4,), np.s_[:2]), Tensor([True, True, bool(bad), False])))


def main():
    collector = Collector(
        Path(os.environ[VARIABLE]), Selection(ignored_kinds=["not-on-chip"]), with_subfolders=False
    )
    results = {}
    for function in CASES:
        messages = []
        for bad in (0, 1):
            with Device(0):
                function(bad)
            collector.read_new()
            messages.append([source.finding.message for source in collector.recount()])
        results[function.__name__] = [function.__doc__, *messages]
    print(json.dumps(results))


main()

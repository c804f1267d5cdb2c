"""Caches and tables, of which an operator touches only what its indices name."""

import torch
import torch_npu

from mistakes import correct, mistake

PAGE, HEADS, SIZE = 128, 2, 64


def ints(*values, dtype=torch.int32):
    return torch.tensor(values, dtype=dtype, device="npu")


def halves(*shape):
    return torch.ones(shape, dtype=torch.float16, device="npu")


def cache_with(*pages):
    """Its keys and values. Each of these pages has 20 tokens."""
    key, value = torch.empty(2, 8, PAGE, HEADS, SIZE, dtype=torch.float16, device="npu")
    slots = ints(*(page * PAGE + token for page in pages for token in range(20)))
    tokens = halves(len(slots), HEADS, SIZE)
    torch_npu._npu_reshape_and_cache(tokens, tokens, key, value, slots)
    return key, value


@mistake("uninitialized-read")
def a_block_table_names_an_unwritten_page(mended):
    key, value = cache_with(5)
    query, length = halves(1, HEADS, SIZE), torch.tensor([20], dtype=torch.int32)
    table, out = ints([5 if mended else 4, 7]), torch.empty_like(query)
    torch_npu._npu_paged_attention(query, key, value, HEADS, HEADS, 1, table, length, out)  # found


@mistake("uninitialized-read")
def a_length_reaches_an_unwritten_slot(mended):
    key, value = (cache.flatten(2) for cache in cache_with(5))
    options = {"block_table": ints([5, 7]), "block_size": PAGE, "num_heads": HEADS}
    options["actual_seq_lengths_kv"] = [20 if mended else 21]
    query = halves(1, 1, HEADS * SIZE)
    torch_npu.npu_fused_infer_attention_score(query, key, value, **options)  # found


@mistake("uninitialized-read")
def a_scatter_leaves_a_row_unwritten(mended):
    rows = torch.empty(3, 4, device="npu")
    rows[ints(0, 2, 1 if mended else 2, dtype=torch.int64)] = 1.0
    rows.sum()  # found


@mistake("uninitialized-read")
def an_embedding_picks_an_unwritten_row(mended):
    table = torch.empty(100, 4, device="npu")
    table[:10] = 1
    picked = torch.nn.functional.embedding(ints(3, 9 if mended else 10, dtype=torch.int64), table)
    picked * 2  # found


@mistake("uninitialized-read")
def index_add_starts_from_nothing(mended):
    sums = torch.empty(4, 4, device="npu")
    sums[1] = 0
    sums.index_add_(0, ints(1, 1 if mended else 2), torch.ones(2, 4, device="npu"))  # found


@mistake("stream-race")
def two_streams_write_one_row(mended):
    side, cache, row = torch.npu.Stream(), halves(8, SIZE), halves(1, SIZE)
    first, second = ints(3, dtype=torch.int64), ints(4 if mended else 3, dtype=torch.int64)
    torch.npu.synchronize()
    cache.index_copy_(0, first, row)  # earlier
    with torch.npu.stream(side):
        cache.index_copy_(0, second, row)  # found
    torch.npu.synchronize()


@correct
def pages_are_swapped_out_while_others_are_used():
    side, (key, value) = torch.npu.Stream(), cache_with(2, 5)
    host = torch.empty_like(key[2], device="cpu").pin_memory()
    query, length = halves(1, HEADS, SIZE), torch.tensor([20], dtype=torch.int32)
    side.wait_stream(torch.npu.current_stream())
    torch_npu._npu_reshape_and_cache(query, query, key, value, ints(5 * PAGE + 20))
    torch_npu._npu_paged_attention(query, key, value, HEADS, HEADS, 1, ints([5]), length, query + 0)
    with torch.npu.stream(side):
        host.copy_(key[2], non_blocking=True)
        key[2].zero_()
    torch.npu.synchronize()


@correct
def every_kind_of_scatter_fills_an_empty_tensor():
    order, source = ints(2, 0, 1, dtype=torch.int64), torch.ones(3, 4, device="npu")
    each, mask = order[:, None].expand(3, 4), source.bool()
    for fill in (
        lambda x: x.scatter_(0, each, source),
        lambda x: x.scatter(0, each, 1.0),
        lambda x: x.scatter_reduce_(0, each, source, "sum", include_self=False),
        lambda x: x.index_copy(0, order, source),
        lambda x: x.index_fill_(0, order, 1),
        lambda x: x.index_put_((order,), source),
        lambda x: x.index_put_((mask,), source[0, 0]),
        lambda x: x.T.put_(torch.arange(12, device="npu"), source),
        lambda x: x.masked_fill_(mask, 1),
        lambda x: x.masked_scatter_(mask, source),
        lambda x: torch_npu.npu_scatter_nd_update_(x, order[:, None], source),
    ):
        assert fill(torch.empty(3, 4, device="npu")).sum().item() == 12


@correct
def every_kind_of_gather_skips_unwritten_rows():
    table, rows = torch.empty(9, 4, device="npu"), ints(1, 7, dtype=torch.int64)
    table[1] = table[7] = 1
    mask = torch.zeros(9, dtype=torch.bool, device="npu").index_fill_(0, rows, True)
    for picked in (
        table[rows],
        table[mask],
        table.T[:, rows],
        table.index_select(0, rows),
        table.gather(0, rows[:, None].expand(2, 4)),
        table.take(rows[:, None] * 4 + torch.arange(4, device="npu")),
        table.masked_select(mask[:, None]),
        torch.nn.functional.embedding_bag(rows[None], table, mode="sum"),
    ):
        assert picked.sum().item() == 8

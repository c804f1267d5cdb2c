"""The wheel's calls of libatb.so, against float64 on the CPU."""

from functools import partial

import pytest
import torch
import torch_npu
from torch.nn import functional

HEADS, KEY_HEADS, SIZE, BLOCK, SCALE = 4, 2, 32, 16, 0.3
TABLE = torch.tensor([[4, 1, 3], [0, 5, 2]], dtype=torch.int32)
KEYS, QUERIES = [37, 5], [3, 5]

atb = torch.ops.atb
close = partial(torch.testing.assert_close, check_dtype=False, check_device=False)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def randoms(*shapes, dtype=torch.half):
    return [(torch.rand(shape) * 2 - 1).to(dtype) for shape in shapes]


def npu(*tensors):
    return [x.npu() for x in tensors]


def ints(values):
    return torch.tensor(values, dtype=torch.int32)


def assert_near(actual, expected):
    step = torch.finfo(actual.dtype).eps
    close(actual.cpu().double(), expected.double(), rtol=2 * step, atol=max(step / 2, 1e-5))


def nans(*shape, dtype=torch.half):
    return torch.full(shape, torch.nan, dtype=dtype).npu()


def future(queries, keys):
    return torch.full((queries, keys), -torch.inf).triu(keys - queries + 1)


def attend(query, key, value, bias=0):
    """Of one sequence, as [tokens, heads, size]. Also gives the log-sum-exps."""
    key, value = (x.double().repeat_interleave(HEADS // x.shape[1], 1) for x in (key, value))
    scores = torch.einsum("qhd,khd->hqk", query.double(), key) * SCALE + bias
    return torch.einsum("hqk,khd->qhd", scores.softmax(-1), value), scores.logsumexp(-1)


def tokens(cache, sequence):
    return cache[TABLE[sequence].long()].flatten(0, 1)[: KEYS[sequence]]


def attend_paged(query, keys, values, queries, bias=lambda _: 0):
    parts = enumerate(query.split(queries))
    return torch.cat([attend(q, tokens(keys, i), tokens(values, i), bias(i))[0] for i, q in parts])


def paged(queries, dtype=torch.half):
    cache = (6, BLOCK, KEY_HEADS, SIZE)
    return randoms((queries, HEADS, SIZE), cache, cache, dtype=dtype)


@pytest.fixture
def as_nz():
    def cast(cache):
        runs = cache.flatten(2).unflatten(2, (-1, 16)).transpose(1, 2).contiguous()
        return torch_npu.npu_format_cast(runs.npu(), 29)

    torch.npu.config.allow_internal_format = True
    yield cast
    torch.npu.config.allow_internal_format = False


def test_linear_accumulates_in_float32():
    x, weight = randoms((9, 5), (9, 7))
    start = torch.rand(5, 7)
    total = start.npu()
    torch_npu._npu_matmul_add_fp32(x.npu(), weight.npu(), total)
    assert_near(total, start + x.double().T @ weight.double())


def angles(width, base):
    turns = torch.arange(20.0).outer(base ** -torch.linspace(0, 1, width // 2))
    return torch.cat((turns.cos(), turns.sin()), -1)


def check_rope(table, halves):
    positions, width = torch.tensor([7, 0, 19]), table.shape[1]
    given = randoms((3, HEADS * SIZE), (3, KEY_HEADS * SIZE))
    results = npu(*given)
    torch_npu._npu_rotary_embedding(positions.npu(), *results, SIZE, table.npu(), halves)
    turn = torch.complex(*table[positions].double().chunk(2, -1)).unsqueeze(1)
    first = slice(0, width // 2) if halves else slice(0, width, 2)
    second = slice(width // 2, width) if halves else slice(1, width, 2)
    for x, result in zip(given, results, strict=True):
        heads = x.double().view(3, -1, SIZE)
        turned = torch.complex(heads[..., first], heads[..., second]) * turn
        heads[..., first], heads[..., second] = turned.real, turned.imag
        assert_near(result, heads.flatten(1))


@pytest.mark.parametrize("halves", [True, False])
def test_rope(halves):
    check_rope(angles(SIZE, 100), halves)


@pytest.mark.cure("atb-rope-cache")
def test_rope_with_later_tables():
    check_rope(angles(SIZE, 100), True)
    for halves in (True, False):
        check_rope(angles(SIZE, 7), halves)
        check_rope(angles(SIZE // 2, 100), halves)


@pytest.mark.parametrize("form", ["pair", "siso", "nz"])
def test_cache_writes(form, as_nz):
    _, *caches = paged(0)
    rows, slots = randoms(*[(3, KEY_HEADS, SIZE)] * 2), ints([40, -1, 3])
    place = as_nz if form == "nz" else torch.Tensor.npu
    results = [place(cache) for cache in caches]
    if form == "siso":
        for row, result in zip(rows, results, strict=True):
            torch_npu._npu_reshape_and_cache_siso(row.npu(), result, slots.npu())
    else:
        torch_npu._npu_reshape_and_cache(*npu(*rows), *results, slots.npu())
    for cache, row, result in zip(caches, rows, results, strict=True):
        cache.flatten(0, 1)[[40, 3]] = row[[0, 2]]
        assert torch.equal(result.cpu(), place(cache).cpu())


@pytest.mark.parametrize("step", [1, pytest.param(2, marks=pytest.mark.cure("atb-out"))])
def test_cache_load(step):
    _, *caches = paged(0)
    key, value = (nans(sum(KEYS), KEY_HEADS, SIZE * step)[..., ::step] for _ in caches)
    torch_npu.atb.npu_paged_cache_load(*npu(*caches, TABLE, ints(KEYS)), key=key, value=value)
    for cache, result in zip(caches, (key, value), strict=True):
        assert torch.equal(result.cpu(), torch.cat([tokens(cache, 0), tokens(cache, 1)]))


def test_quantize_adds_the_offset_after_rounding():
    x = torch.arange(-24, 24).view(2, 3, 8).half() * 4.5
    scale, offset = torch.tensor([0.5, 1, 3]).outer(torch.ones(8)).half(), torch.ones(3, 8).char()
    y = torch.zeros(x.shape, dtype=torch.int8).npu()
    torch_npu._npu_quantize_per_tensor(*npu(x, scale, offset), y)
    close(y, ((x.double() / scale).round() + offset).clamp(-128, 127).char())


def test_quantized_rms_norm():
    x, gamma, beta = randoms((2, 3, SIZE), (1, SIZE), (1, SIZE))
    y = torch.zeros(x.shape, dtype=torch.int8).npu()
    scale, offset = torch.tensor([1 / 64]).half(), torch.tensor([3]).char()
    torch_npu._npu_quant_rms_norm(*npu(x, gamma, beta, scale, offset), y, 0.1)
    normal = functional.rms_norm(x.double(), [SIZE], eps=0.1) * gamma + beta
    close(y, (normal * 64 + 3).round().clamp(-128, 127).char())


def best_groups(scores, summed):
    groups = scores.view(len(scores), 4, -1)
    best = groups.double().topk(summed).values.sum(-1).topk(2).indices
    return (groups * torch.zeros(len(scores), 4).scatter(1, best, 1).unsqueeze(2)).flatten(1)


@pytest.mark.parametrize("summed", [1, 3])
def test_group_topk(summed):
    [scores] = randoms((5, 24))
    result = scores.npu()
    torch_npu._npu_group_topk(result, k=2, group_num=4, n=summed)
    assert_near(result, best_groups(scores, summed))


def test_fused_add_topk_div():
    x, bias = randoms((5, 24), (24,), dtype=torch.float)
    y, chosen = torch_npu.atb.npu_fused_add_topk_div(
        x.npu(), bias.npu(), group_num=4, group_topk=2, n=2, k=3, scale=2.5
    )
    expected = best_groups(x.sigmoid() + bias, 2).topk(3).indices
    weights = x.double().sigmoid().gather(1, expected)
    close(chosen, expected)
    assert_near(y, weights / weights.sum(1, keepdim=True) * 2.5)


def decoding(query, keys, values, lengths, out):
    return *npu(query, keys, values), KEY_HEADS, HEADS, SCALE, TABLE.npu(), lengths, out


def test_paged_attention_in_a_graph_with_a_workspace_for_other_lengths():
    given, out = paged(3), nans(3, HEADS, SIZE)
    workspace = torch_npu._npu_paged_attention_get_workspace(*decoding(*given, ints([1, 1]), out))
    arguments, graph = decoding(*given, ints(KEYS), out), torch.npu.NPUGraph()
    with torch.npu.graph(graph):
        torch_npu._npu_paged_attention(*arguments, workspace=workspace)
    assert out.isnan().all()
    graph.replay()
    assert_near(out[:2], attend_paged(given[0][:2], *given[1:], 1))
    assert not out[2].any()


def test_paged_attention_with_alibi():
    given, out = paged(2), nans(2, HEADS, SIZE)
    [bias] = randoms((2, HEADS, 1, 40))
    query, keys, values, table, mask = npu(*given, TABLE, bias)
    options = {"num_kv_heads": KEY_HEADS, "num_heads": HEADS, "scale_value": SCALE, "mask_type": 2}
    atb._npu_paged_attention_v2(
        query, keys, table, KEYS, value_cache=values, mask=mask, out=out, **options
    )
    assert_near(out, attend_paged(*given, 1, lambda i: bias[i, ..., : KEYS[i]]))


def test_paged_attention_with_values_in_the_keys():
    (query, keys, _), out = paged(2), nans(2, HEADS, 24)
    torch_npu._npu_paged_attention_mla(
        *npu(query, keys), KEY_HEADS, HEADS, SCALE, TABLE.npu(), ints(KEYS), 24, out
    )
    assert_near(out, attend_paged(query, keys, keys[..., :24], 1))


def test_paged_attention_of_int8():
    (query, keys, values), out = ((x * 9).char() for x in paged(2)), nans(2, HEADS, SIZE)
    scales = [x / 9 for x in randoms((HEADS,), (HEADS,), dtype=torch.float)]
    *arguments, _ = decoding(query, keys, values, ints(KEYS), out)
    torch_npu._npu_paged_attention_quant(*arguments, 3, 1, *npu(*scales), out)
    assert_near(out, attend_paged(query * scales[0][:, None], keys, values, 1) * scales[1][:, None])


@pytest.mark.parametrize("form", ["splitfuse", "splitfuse_v2", "qlens", "prefix_encoder"])
def test_queries_after_a_cached_prefix(form):
    given, out = paged(8), nans(8, HEADS, SIZE)
    biases = [future(*lengths) for lengths in zip(QUERIES, KEYS, strict=True)]
    mask, operands = future(128, 128).half().npu(), npu(*given, TABLE)
    sizes = KEY_HEADS, HEADS, SCALE
    if form == "splitfuse":
        biases = [bias + randoms(bias.shape)[0] for bias in biases]
        mask = torch.cat([functional.pad(b, (0, 40 - b.shape[1])) for b in biases]).half().npu()
    if form == "qlens":
        atb._npu_flash_attention_qlens(*operands, mask, ints(QUERIES), ints(KEYS), *sizes, out)
    elif form == "prefix_encoder":
        out = atb.npu_self_attention_prefix_encoder(
            *operands, QUERIES, KEYS, HEADS, SCALE, KEY_HEADS
        )
    else:
        call = getattr(atb, f"_npu_paged_attention_{form}")
        call(*operands, ints(KEYS), mask, ints(QUERIES), *sizes, out=out)
    assert_near(out, attend_paged(*given, QUERIES, biases.__getitem__))


@pytest.mark.parametrize("form", ["unpad", "added", "hiding", "alibi", "compressed"])
def test_self_attention(form):
    dtype = torch.bfloat16 if form == "hiding" else torch.half
    given = randoms((8, HEADS, SIZE), (8, KEY_HEADS, SIZE), (8, KEY_HEADS, SIZE), dtype=dtype)
    operands, out = npu(*given), nans(8, HEADS, SIZE, dtype=dtype)
    rest = ints(QUERIES), SCALE, HEADS, KEY_HEADS
    bias = future(6, 6).half().repeat(2, 1, 1, 1)
    if form == "unpad":
        bias.zero_()
        atb._npu_flash_attention_unpad(*operands, *rest, out)
    elif form == "added":
        bias += randoms(bias.shape)[0]
        atb._npu_flash_attention(*operands, bias[:, 0].npu(), *rest, out)
    elif form == "hiding":
        atb._npu_flash_attention(*operands, bias[0, 0].isinf().to(dtype).npu(), *rest, out)
    elif form == "alibi":
        bias = bias + randoms((2, HEADS, 6, 6))[0]
        options = {"scale_value": SCALE, "num_heads": HEADS, "num_kv_heads": KEY_HEADS}
        atb._npu_flash_attention_v2(*operands, QUERIES, mask=bias.npu(), out=out, **options)
    else:
        atb._npu_flash_attention_v3(*operands, future(128, 128).half().npu(), *rest, out=out)
    sequences = zip(QUERIES, bias, *(x.split(QUERIES) for x in given), strict=True)
    assert_near(out, torch.cat([attend(*x, b[:, :n, :n])[0] for n, b, *x in sequences]))


@pytest.mark.parametrize("mode", ["krope_ctkv", "nzcache"])
def test_latent_attention(mode, as_nz):
    query, cache = randoms((2, HEADS, 48), (6, BLOCK, 1, 48))
    place = as_nz if mode == "nzcache" else torch.Tensor.npu
    operands = *npu(*query.split(32, -1)), *map(place, cache.split(32, -1)), TABLE.npu()
    out, lse = torch_npu.atb.npu_multi_head_latent_attention(
        *operands, KEYS, HEADS, SCALE, 1, True, calc_type="calc_type_ring", cache_mode=mode
    )
    for i in range(2):
        expected = attend(query[i : i + 1], tokens(cache, i), tokens(cache, i)[..., :32])
        assert_near(out[i], expected[0][0])
        assert_near(lse[i], expected[1])


def test_a_ring_continues_over_earlier_keys():
    query, key, value = randoms((5, HEADS, 48), (12, KEY_HEADS, 48), (12, KEY_HEADS, SIZE))

    def ring(rows, lengths, **options):
        operands = *query.split(32, -1), *key[rows].split(32, -1), value[rows]
        mask = future(512, 512).half()
        return torch_npu.atb.npu_ring_mla(
            *npu(*operands, mask), ints(lengths), HEADS, KEY_HEADS, qk_scale=SCALE, **options
        )

    out, lse = ring(slice(7, 12), [5], mask_type="mask_type_triu")
    earlier = {"pre_out": out, "prev_lse": lse, "output": out, "softmax_lse": lse}
    ring(slice(7), [[5], [7]], calc_type="calc_type_default", **earlier)
    expected = attend(query, key, value, future(5, 12))
    assert_near(out, expected[0])
    assert_near(lse, expected[1])
    out, _ = ring(slice(7), [[5], [7]], mask_type="mask_type_triu")
    assert_near(out, attend(query, key[:5], value[:5], future(5, 5))[0])


def test_refusals_reach_the_user(capfd):
    given, out = paged(2), nans(2, HEADS, SIZE)
    with pytest.raises(RuntimeError, match="contextLens is 49 for sequence 0"):
        torch_npu._npu_paged_attention(*decoding(*given, ints([49, 1]), out))
    with pytest.raises(RuntimeError, match="contextLens is not on the host"):
        torch_npu._npu_paged_attention(*decoding(*given, ints(KEYS).npu(), out))
    *arguments, _ = decoding(*given, ints(KEYS), out)
    with pytest.raises(RuntimeError, match=r"quantType is 1, .*not implemented"):
        torch_npu._npu_paged_attention_quant(*arguments, 1, 1, out, out, out)
    with pytest.raises(RuntimeError, match="AtbFusedAddTopkDiv"):
        atb.npu_fused_add_topk_div(out[0], out[0, 0], enable_expert_mapping=True)
    assert "enableExpertMapping is 1" in capfd.readouterr().err
    assert out.isnan().all()

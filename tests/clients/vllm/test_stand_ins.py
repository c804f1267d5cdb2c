"""Stand-ins, called as vllm-ascend calls them, against plain PyTorch and Python on the CPU."""

from itertools import accumulate

import pytest
import torch
import vllm_ascend.ops  # noqa: F401
from torch.nn.functional import rms_norm
from vllm.v1.worker.block_table import _compute_slot_mapping_kernel
from vllm_ascend.ops.triton import triton_utils
from vllm_ascend.ops.triton.muls_add import muls_add_triton

pytestmark = pytest.mark.long
OPERATORS = torch.ops._C_ascend
HALVES = pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])


@pytest.fixture(autouse=True)
def device():
    torch.manual_seed(0)
    triton_utils.init_device_properties_triton()


def on_device(*arguments):
    return [x.npu() if torch.is_tensor(x) else x for x in arguments]


def integers(values):
    return torch.tensor(values, dtype=torch.int32).npu()


def assert_rounded(actual, expected, dtype, roundings=1):
    """No further from `expected` than so many roundings of its largest element."""
    assert actual.dtype == dtype
    limit = roundings * torch.finfo(dtype).eps / 2 * expected.abs().max().item()
    torch.testing.assert_close(actual.cpu().double(), expected.double(), rtol=0, atol=limit)


@pytest.mark.parametrize("padding", [0, 3])
def test_slot_mapping(padding):
    positions = [[5, 6, 7, 8, 9], [], [31], [0, 1], []]
    table = torch.randperm(48, dtype=torch.int32).view(6, 8)
    expected = [table[r, p // 4].item() * 4 + p % 4 for r, row in enumerate(positions) for p in row]
    slots = integers([77] * 16)
    _compute_slot_mapping_kernel[(len(positions) + 1,)](
        8 + padding,
        14,
        integers([0, *accumulate(map(len, positions)), -1]),
        integers([p for row in positions for p in row] + [9999] * padding).long(),
        table.npu(),
        8,
        4,
        slots,
        TOTAL_CP_WORLD_SIZE=1,
        TOTAL_CP_RANK=0,
        CP_KV_CACHE_INTERLEAVE_SIZE=1,
        PAD_ID=-1,
        BLOCK_SIZE=1024,
    )
    assert slots.tolist() == expected + [77] * padding + [-1] * (6 - padding) + [77] * 2


@HALVES
@pytest.mark.parametrize("has_bias", [False, True])
@pytest.mark.parametrize("turned", [128, 32])
def test_qkv_norm_and_rope(dtype, has_bias, turned):
    qkv, positions = torch.randn(5, 8 * 128).to(dtype), torch.tensor([3, 0, 19, 7, 3])
    angles = torch.rand(20, turned // 2) * 6
    cache = torch.cat([angles.cos(), angles.sin()], 1).to(dtype)
    weights, biases = torch.randn(2, 2, 128).to(dtype)
    arguments = qkv, cache, positions, *weights, 512, 256, 128, 0.1, *(biases if has_bias else ())
    *results, v = torch.ops.vllm.qkv_rmsnorm_rope(*on_device(*arguments))
    assert torch.equal(v.cpu(), qkv[:, 768:])
    turns = torch.complex(*cache[positions, None].double().chunk(2, -1))
    for i, x in enumerate(qkv[:, :768].double().view(5, 6, 128).split(4, 1)):
        heads = rms_norm(x, [128], weights[i].double(), 0.1) + biases[i] * has_bias
        pairs = torch.complex(*heads[..., :turned].chunk(2, -1)) * turns
        expected = torch.cat([pairs.real, pairs.imag, heads[..., turned:]], -1)
        assert_rounded(results[i], expected.flatten(1), dtype, roundings=3)


@HALVES
@pytest.mark.parametrize("pairs_halves", [False, True])
@pytest.mark.parametrize("turned", [64, 16])
def test_rope(dtype, pairs_halves, turned):
    qk, positions = torch.randn(5, 6 * 64).to(dtype), torch.tensor([3, 0, 19, 7, 3])
    angles = torch.rand(20, turned // 2) * 6
    cache = torch.cat([angles.cos(), angles.sin()], 1).to(dtype)
    arguments = positions, *qk.npu().split(256, 1), cache, 64, turned, pairs_halves
    result = torch.cat(torch.ops.vllm.npu_rotary_embedding(*on_device(*arguments)), 1)
    expected = qk.double().view(5, 6, 64)
    pairs = expected[..., :turned].unflatten(-1, (2, -1) if pairs_halves else (-1, 2))
    a, b = pairs.unbind(-2 if pairs_halves else -1)
    product = torch.complex(a, b) * torch.complex(*cache[positions, None].double().chunk(2, -1))
    a.copy_(product.real), b.copy_(product.imag)
    assert_rounded(result, expected.flatten(1), dtype)


@HALVES
def test_muls_add(dtype):
    x, y = torch.randn(2, 7, 33).to(dtype)
    assert_rounded(muls_add_triton(*on_device(x, y, 0.3)), x.double() * 0.3 + y, dtype)


@HALVES
@pytest.mark.parametrize("has_bias", [False, True])
def test_add_rms_norm_bias(dtype, has_bias):
    (x1, x2), (gamma, beta) = torch.randn(2, 2, 3, 72).to(dtype), torch.randn(2, 72).to(dtype)
    arguments = on_device(x1, x2, gamma, beta if has_bias else None, 0.1)
    y, rstd, total = OPERATORS.npu_add_rms_norm_bias(*arguments)
    exact = x1.double() + x2
    assert_rounded(total, exact, dtype)
    assert_rounded(y, rms_norm(exact, [72], gamma.double(), 0.1) + beta * has_bias, dtype, 3)
    expected = (exact.square().mean(-1, keepdim=True) + 0.1).rsqrt().float()
    torch.testing.assert_close(rstd.cpu(), expected, rtol=torch.finfo(dtype).eps / 2, atol=0)


@HALVES
def test_gemma_rms_norm(dtype):
    x, gamma = torch.randn(2, 3, 72).to(dtype), torch.randn(72).to(dtype)
    y, rstd = OPERATORS.npu_gemma_rms_norm(*on_device(x, gamma, 0.1))
    assert_rounded(y, rms_norm(x.double(), [72], 1 + gamma.double(), 0.1), dtype)
    expected = (x.float().square().mean(-1, keepdim=True) + 0.1).rsqrt()
    torch.testing.assert_close(rstd.cpu(), expected)


@HALVES
@pytest.mark.parametrize("kind", ["bgmv", "sgmv"])
def test_lora_products(dtype, kind):
    rows = [2, 2, -1, 0, 0, 0, 2, -1, -1]  # the last two are after every run
    choice = [rows] if kind == "bgmv" else [[2, -1, 0, 2], [2, 1, 3, 1]]
    choice = [torch.tensor(values) for values in choice]
    x, y = torch.randn(9, 40).to(dtype), torch.randn(9, 50).to(dtype)
    a, b = torch.randn(4, 1, 8, 40).to(dtype), torch.randn(4, 1, 24, 8).to(dtype)
    low, result = torch.zeros(9, 8).npu(), y.npu()
    getattr(OPERATORS, f"{kind}_shrink")(*on_device(x, a, *choice, low, 0.5))
    returned = getattr(OPERATORS, f"{kind}_expand")(*on_device(low, b, *choice, result, 16, 24))
    expected_low, expected = torch.zeros(9, 8).double(), y.double()
    for row, adapter in enumerate(rows):
        if adapter >= 0:
            expected_low[row] = 0.5 * a[adapter, 0].double() @ x[row].double()
            expected[row, 16:40] += b[adapter, 0].double() @ expected_low[row]
    assert_rounded(low, expected_low, torch.float32, roundings=8)
    assert_rounded(result, expected, dtype)
    assert torch.equal(returned, result)


@pytest.mark.parametrize(
    ("shift", "new", "tokens", "positions", "new_slots", "states"),
    [
        (False, 1, "10 11 12 70 13 71 P P 16 72", "0 1 2 3 8 9 0 0 4 5", "3 5 9", "0 0 0 0 0 0 0"),
        (
            True,
            2,
            "11 12 70 M 71 M P P 72 M",
            "0 1 2 3 8 9 0 0 4 5",
            "2 3 4 5 8 9",
            "0 1 2 4 5 6 8",
        ),
    ],
)
def test_a_draft_models_inputs(shift, new, tokens, positions, new_slots, states):
    """Three requests, of which the second had two tokens rejected."""
    given = range(10, 17), [0, 1, 2, 8, 9, 10, 4], [70, 71, 72], [0, 3, 6, 7], [2, 3, 6]
    results = OPERATORS.npu_copy_and_expand_eagle_inputs(
        *map(integers, given), 1, 2, new, shift, 10
    )
    assert [result.tolist() for result in results] == [
        [int({"P": 1, "M": 2}.get(token, token)) for token in tokens.split()],
        [*map(int, positions.split())],
        [token == "P" for token in tokens.split()],
        [token == "M" for token in tokens.split()],
        [*map(int, new_slots.split())],
        [*map(int, states.split())],
    ]


def test_ngram_guesses():
    rows = torch.randint(3, (64, 12), dtype=torch.int32).tolist()
    known, is_discarded = torch.randint(1, 13, (64,)).tolist(), [i % 9 == 0 for i in range(64)]
    sampled = [[*torch.randint(3, (i % 4,)).tolist(), 3, -1, -1][:3] for i in range(64)]
    written = integers(rows)
    arguments = written, *map(integers, (known, sampled, is_discarded)), 3, 2, 4, 3
    _, lasts, guesses, counts = (x.tolist() for x in OPERATORS.npu_ngram_spec_decode(*arguments))
    for i, row in enumerate(rows):
        text = (row[: known[i]] + [t for t in sampled[i] if 0 <= t < 3 and not is_discarded[i]])[
            :12
        ]
        found = [text[p : p + 3] for p in range(2, len(text)) if text[p - 2 : p] == text[-2:]]
        guess = found[0] if found and len(text) > known[i] else []
        assert written[i].tolist() == text + row[len(text) :]
        assert (lasts[i], guesses[i], counts[i]) == (text[-1], [*guess, -1, -1, -1][:3], len(guess))
    assert set(counts) == {0, 1, 2, 3}


@pytest.mark.parametrize(("is_sigmoid", "renorm"), [(0, 0), (0, 1), (1, 1)])
@pytest.mark.parametrize("groups", [1, 4])
def test_gating(is_sigmoid, renorm, groups):
    x, bias, kept = torch.randn(9, 16), torch.randn(16) / 8, min(groups, 2)
    scores = x.double().sigmoid() if is_sigmoid else x.double().softmax(1)
    keys = (scores + bias).view(9, groups, -1)
    worst = keys.topk(2).values.sum(2).topk(groups - kept, largest=False).indices
    keys[torch.arange(9)[:, None], worst] = -torch.inf
    chosen = keys.flatten(1).topk(3).indices
    expected = scores.gather(1, chosen)
    expected *= 2.5 / (expected.sum(1, keepdim=True) if renorm else 1)
    weights, experts, _ = OPERATORS.moe_gating_top_k(
        x.npu(),
        k=3,
        k_group=kept,
        group_count=groups,
        group_select_mode=1,
        renorm=renorm,
        norm_type=is_sigmoid,
        routed_scaling_factor=2.5,
        bias_opt=bias.npu(),
    )
    assert experts.tolist() == chosen.tolist()
    assert_rounded(weights, expected, torch.float32, roundings=8)


@pytest.mark.parametrize("quant_mode", [-1, 1])
def test_routing_keeps_only_this_devices_experts(quant_mode):
    x, experts = torch.randn(9, 32).bfloat16(), torch.rand(9, 8).topk(2).indices.int()
    ids = experts.flatten().tolist()
    routes = sorted((r for r in range(18) if 4 <= ids[r] < 8), key=ids.__getitem__)
    rows, places, counts, scales = OPERATORS.npu_moe_init_routing_custom(
        *on_device(x, experts),
        active_num=18,
        expert_num=8,
        expert_tokens_num_type=1,
        expert_tokens_num_flag=True,
        active_expert_range=[4, 8],
        quant_mode=quant_mode,
    )
    assert counts.tolist() == [ids.count(expert) for expert in range(4, 8)]
    assert places.tolist() == [routes.index(r) if r in routes else -1 for r in range(18)]
    rows, expected = rows[: len(routes)].cpu(), x[[r // 2 for r in routes]]
    if quant_mode == -1:
        assert torch.equal(rows, expected)
    else:
        steps = expected.float().abs().amax(1) / 127
        torch.testing.assert_close(scales[: len(routes)].cpu(), steps)
        assert (rows - expected / steps[:, None]).abs().max() < 0.501

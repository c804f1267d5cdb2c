"""The wheel's fused operators and their gradients, against plain PyTorch on the CPU."""

from functools import partial

import pytest
import torch
import torch_npu
from torch.nn import functional

FUTURE = torch.ones(21, 21, dtype=torch.bool).triu(1)


def randoms(*shapes):
    generator = torch.Generator().manual_seed(0)
    return [torch.rand(shape, generator=generator) * 2 - 1 for shape in shapes]


def with_gradients(function, inputs, wanted):
    leaves = [x.requires_grad_() for x in inputs[:wanted]]
    out = function(*inputs)
    gradients = torch.autograd.grad(out, leaves, randoms(out.shape)[0].to(out))
    return [x.detach().cpu().float() for x in (out, *gradients)]


def compare(fused, plain, *shapes, wanted=None):
    """`wanted` is how many of the inputs need a gradient, if not all."""
    inputs = randoms(*shapes)
    actual = with_gradients(fused, [x.npu() for x in inputs], wanted)
    expected = with_gradients(plain, [x.double() for x in inputs], wanted)
    torch.testing.assert_close(actual, expected)


@pytest.mark.parametrize("wanted", [1, 3])
@pytest.mark.parametrize("mode", ["half", "interleave"])
def test_rotary_mul(mode, wanted):
    def plain(x, cos, sin):
        pairs, axis = ((2, -1), -2) if mode == "half" else ((-1, 2), -1)
        a, b = x.unflatten(-1, pairs).unbind(axis)
        return x * cos + torch.stack((-b, a), axis).flatten(-2) * sin

    def fused(x, cos, sin):
        return torch_npu.npu_rotary_mul(x, cos, sin, mode)

    compare(fused, plain, (2, 7, 3, 64), (1, 7, 1, 64), (1, 7, 1, 64), wanted=wanted)


def test_swiglu():
    compare(torch_npu.npu_swiglu, lambda x: functional.silu(x[:, :35]) * x[:, 35:], (5, 70))


def test_rms_norm():
    compare(
        lambda x, gamma: torch_npu.npu_rms_norm(x, gamma, 1e-5)[0],
        lambda x, gamma: functional.rms_norm(x, [70], gamma, 1e-5),
        (2, 5, 70),
        (70,),
    )


def test_add_rms_norm():
    a, b, gamma = randoms((5, 70), (5, 70), (70,))
    y, _, total = torch_npu.npu_add_rms_norm(a.npu(), b.npu(), gamma.npu(), 1e-5)
    torch.testing.assert_close(total.cpu(), a + b)
    torch.testing.assert_close(y.cpu(), functional.rms_norm(a + b, [70], gamma, 1e-5))


@pytest.mark.parametrize(("options", "form"), [((), "tanh"), ((-1, 1), "tanh"), ((-1, 0), "none")])
def test_geglu(options, form):
    def plain(x):
        other, gate = x.chunk(2, -1)
        return other * functional.gelu(gate, approximate=form)

    compare(lambda x: torch_npu.npu_geglu(x, *options)[0], plain, (3, 5, 38))


def causal_attention(*qkv):
    return functional.scaled_dot_product_attention(*qkv, ~FUTURE, scale=0.3, enable_gqa=True)


def test_fusion_attention():
    def fused(*qkv):
        options = {"atten_mask": FUTURE.npu(), "scale": 0.3}
        return torch_npu.npu_fusion_attention(*qkv, 4, "BNSD", **options)[0]

    compare(fused, causal_attention, (2, 4, 21, 16), (2, 2, 21, 16), (2, 2, 21, 16))


@pytest.mark.parametrize("causal", [False, True])
def test_attention_to_keys_that_the_batch_shares(causal):
    attention = partial(functional.scaled_dot_product_attention, is_causal=causal)
    compare(attention, attention, (3, 4, 21, 16), (1, 4, 9, 16), (1, 4, 9, 16))


@pytest.mark.parametrize("order", ["", "TND"])
def test_the_order_of_the_sequences_statistics(order):
    qkv = randoms((7, 4, 16), (7, 4, 16), (7, 4, 16))
    options = {"actual_seq_qlen": (2, 7), "actual_seq_kvlen": (2, 7), "softmax_layout": order}
    _, maxima, sums, *_ = torch_npu.npu_fusion_attention(
        *(x.npu() for x in qkv), 4, "TND", **options
    )
    pairs = zip(qkv[0].split([2, 5]), qkv[1].split([2, 5]), strict=True)
    scores = (torch.einsum("qnd,knd->" + ("qnk" if order else "nqk"), *pair) for pair in pairs)
    expected = torch.cat([x.logsumexp(-1).flatten() for x in scores])
    torch.testing.assert_close((maxima + sums.log()).cpu(), expected.view(7, 4, 1).expand(7, 4, 8))


@pytest.mark.parametrize("order", ["", "TND"])
def test_fusion_attention_on_sequences_end_to_end(order):
    def fused(*qkv):
        ends = {"actual_seq_qlen": (21, 42), "actual_seq_kvlen": (21, 42), "softmax_layout": order}
        mask = {"atten_mask": torch.ones(2048, 2048).triu(1).bool().npu(), "sparse_mode": 3}
        return torch_npu.npu_fusion_attention(*qkv, 4, "TND", scale=0.3, **ends, **mask)[0]

    def plain(*qkv):
        out = causal_attention(*(x.unflatten(0, (2, 21)).transpose(1, 2) for x in qkv))
        return out.transpose(1, 2).flatten(0, 1)

    compare(fused, plain, (42, 4, 16), (42, 2, 16), (42, 2, 16))


def test_fused_infer_attention_score():
    qkv = randoms((2, 4, 21, 16), (2, 2, 21, 16), (2, 2, 21, 16))
    out, _ = torch_npu.npu_fused_infer_attention_score(
        *(x.npu() for x in qkv),
        atten_mask=FUTURE.npu(),
        num_heads=4,
        num_key_value_heads=2,
        scale=0.3,
        input_layout="BNSD",
    )
    torch.testing.assert_close(out.cpu(), causal_attention(*qkv))


def test_paged_decoding_into_kept_outputs_with_the_largest_workspace():
    query, caches = randoms((2, 4, 8), (2, 3, 16, 2 * 8))
    table, lengths = torch.tensor([[2, 0], [1, 0]], dtype=torch.int32), [20, 5]
    operands = query.npu(), *caches.npu()
    options = {
        "atten_mask": torch.ones(2048, 2048, dtype=torch.int8).triu(1).npu(),
        "block_table": table.npu(),
        "actual_seq_lengths": [1, 2],
        "num_heads": 4,
        "num_key_value_heads": 2,
        "input_layout": "TND",
        "sparse_mode": 3,
    }
    workspace = torch_npu._npu_fused_infer_attention_score_get_max_workspace(
        *operands, actual_seq_lengths_kv=[1, 1], **options
    )
    outs = [torch.empty(2, 4, 8, device="npu"), torch.empty(1, device="npu")]
    torch_npu.npu_fused_infer_attention_score.out(
        *operands, actual_seq_lengths_kv=lengths, workspace=workspace, out=outs, **options
    )
    for i, length in enumerate(lengths):
        key, value = caches[:, table[i]].view(2, -1, 2, 8)[:, :length].transpose(1, 2)
        expected = (query[i].view(2, 2, 8) @ key.mT).softmax(-1) @ value
        torch.testing.assert_close(outs[0][i].cpu(), expected.view(4, 8))

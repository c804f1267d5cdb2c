"""The rope of models that see, whose tokens each have a time, a row and a column."""

import pytest
import torch
import vllm_ascend.ops  # noqa: F401
from torch.nn.functional import rms_norm
from vllm_ascend.ops.triton import triton_utils

TOKENS, HEADS, KEY_HEADS, SIZE = 5, 4, 2, 32


@pytest.mark.long
@pytest.mark.parametrize(
    ("axes", "is_interleaved", "has_extras"),
    [("thwthwthwthttttt", True, False), ("tthhhwww", False, True)],
)
def test_each_frequency_turns_with_its_own_axis(axes, is_interleaved, has_extras):
    """The extras are a gate after each query, and biases."""
    torch.manual_seed(0)
    triton_utils.init_device_properties_triton()
    half = len(axes)
    q, gate = torch.randn(2, TOKENS, HEADS, SIZE).half()
    k, v = torch.randn(2, TOKENS, KEY_HEADS, SIZE).half()
    weights, biases = torch.randn(2, 2, SIZE).half()
    angles = torch.randn(3, TOKENS, half) * 3
    parts = torch.cat([q, gate], 2) if has_extras else q, k, v
    actual = torch.ops.vllm.triton_split_qkv_rmsnorm_mrope(
        torch.cat([part.flatten(1) for part in parts], 1).npu(),
        *weights.npu(),
        torch.cat([angles.cos(), angles.sin()], 2).half().npu(),
        HEADS,
        KEY_HEADS,
        SIZE,
        1e-6,
        [axes.count(axis) for axis in "thw"],
        is_interleaved,
        2 * half,
        *(biases.npu() if has_extras else (None, None)),
        has_extras,
    )
    chosen = torch.stack([angles["thw".index(axis), :, i] for i, axis in enumerate(axes)], 1)
    turns = torch.exp(1j * chosen)[:, None]
    for given, weight, bias, result in zip((q, k), weights, biases, actual, strict=False):
        x = rms_norm(given.float(), [SIZE], weight.float(), 1e-6) + bias * has_extras
        turned = torch.complex(x[..., :half], x[..., half : 2 * half]) * turns
        expected = torch.cat([turned.real, turned.imag, x[..., 2 * half :]], 2).flatten(1)
        torch.testing.assert_close(result.cpu().float(), expected, rtol=0, atol=0.01)
    assert torch.equal(actual[2].cpu(), v.flatten(1))
    assert torch.equal(actual[3].cpu(), gate.flatten(1)[:, : HEADS * SIZE * has_extras])

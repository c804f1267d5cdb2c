"""What activations, losses and pools refuse."""

import pytest
import torch

from operators.device import run
from pyacl import AclError, api

X, ONE, TARGET = torch.zeros(2, 3), torch.ones(()), torch.tensor([0, 1])


@pytest.mark.parametrize("bad", [3, -1, 1 << 40])
def test_a_target_out_of_range_is_a_fault(bad):
    target = torch.tensor([0, bad])
    for call in [
        ("NLLLoss", X, target, None, 1, -100, ONE, ONE),
        ("NLLLossBackward", ONE, X, target, None, 1, -100, ONE, X),
    ]:
        with pytest.raises(AclError, match=f"target holds {bad} at position 1") as fault:
            run(*call)
        assert fault.value.code == api.ACL_ERROR_RT_VECTOR_CORE_EXCEPTION


IMAGE, POOLED = torch.zeros(1, 2, 2), torch.zeros(1, 1, 1)


def test_a_pool_index_out_of_range_is_a_fault():
    indices = torch.full((1, 1, 1), 4)
    with pytest.raises(AclError, match="indices holds 4"):
        run("AdaptiveMaxPool2dBackward", POOLED, IMAGE, indices, IMAGE)


@pytest.mark.parametrize("bytes_each", [5, 8, 9, 18])
def test_a_mask_of_a_chips_size_carries_the_positions(bytes_each):
    x = torch.randn(2, 3, 9, 12, generator=torch.Generator().manual_seed(0)).requires_grad_()
    window = [3], [2], [1], [1], False
    pooled = torch.max_pool2d(x, *window)
    grad = torch.arange(1.0 * pooled.numel()).reshape(pooled.shape)
    pooled.backward(grad)
    blank, other = torch.zeros(pooled.numel() * bytes_each, dtype=torch.int8), -x.detach()
    out, mask = run("MaxPool2dWithMask", x.detach(), *window, grad, blank)
    assert torch.equal(out, pooled)
    (gradient,) = run("MaxPool2dWithMaskBackward", grad, other, mask, *window, other)
    assert torch.equal(gradient, x.grad)
    with pytest.raises(AclError, match="mask holds no positions"):
        run("MaxPool2dWithMaskBackward", grad, other, blank, *window, other)


def max_pool(*window):
    return "MaxPool2dWithIndices", IMAGE, *window, False, POOLED, POOLED.int()


REFUSALS = {
    r"kernelSize is \[0\]": max_pool([0], [1], [0], [1]),
    r"stride is \[1, 1, 1\]": max_pool([2], [1, 1, 1], [0], [1]),
    "padding is 2": max_pool([2], [1], [2], [1]),
    "kernelSize is 3 and dilation is 1": max_pool([3], [2], [0], [1]),
    "kernelSize is 2 and dilation is 3": max_pool([2], [1], [1], [3]),
    r"outputSize is \[1, -1\]": ("AdaptiveAvgPool2d", IMAGE, [1, -1], POOLED),
    "at least one element": ("AdaptiveAvgPool2d", IMAGE[:, :0], [1, 1], POOLED),
    "approximate is 2": ("GeluV2", X, 2, X),
    'approximate is "erf"': ("GeluBackwardV2", X, X, "erf", X),
    "negativeSlope is -1": ("LeakyReluBackward", X, X, -1.0, True, X),
    "beta is -1": ("SmoothL1Loss", X, X, 1, -1.0, ONE),
    "give one of them a floating-point type": ("MseLoss", TARGET, TARGET, 1, ONE),
    "reduction is 3": ("MseLoss", X, X, 3, ONE),
    "weight has the shape": ("NLLLoss", X, TARGET, torch.ones(2), 1, -100, ONE, ONE),
    "target has the shape": ("NLLLoss", X, TARGET[:1], None, 1, -100, ONE, ONE),
    "gradOutput has the shape": ("NLLLossBackward", X, X, TARGET, None, 1, -100, ONE, X),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_refusals_name_the_argument(message):
    with pytest.raises(AclError, match=message) as refusal:
        run(*REFUSALS[message])
    assert refusal.value.code == api.ACLNN_ERR_PARAM_INVALID

"""The wheel's fused losses, norms and sampling, against plain PyTorch on the CPU."""

import pytest
import torch
import torch_npu
from on_both import assert_as_on_cpu, derivatives, spread
from torch.nn import functional

CLOSE = {"rtol": 1e-4, "atol": 1e-5}


def cross_entropy(x, _other, weight, _bias):
    target = torch.tensor([1, 5, 2], device=x.device)
    given = {"weight": weight.detach().abs(), "ignore_index": 2, "label_smoothing": 0.1}
    if x.is_npu:
        return torch_npu.npu_cross_entropy_loss(x, target, **given)[0][0]
    return functional.cross_entropy(x, target, **given)


def add_layer_norm(x, other, weight, bias):
    if x.is_npu:
        y, _, _, total = torch_npu.npu_add_layer_norm(x, other, weight, bias, 1e-5, True)
        return y * total
    return functional.layer_norm(x + other, [6], weight, bias) * (x + other)


def deep_norm(x, other, weight, bias):
    if x.is_npu:
        return torch_npu.npu_deep_norm(x, other, bias, weight, 0.5, 1e-5)[2]
    return functional.layer_norm(x / 2 + other, [6], weight, bias)


def group_norm_swish(x, _other, weight, bias):
    if x.is_npu:
        return torch_npu.npu_group_norm_swish(x, 2, weight, bias, swish_scale=2.0)[0]
    return functional.silu(2 * functional.group_norm(x, 2, weight, bias)) / 2


@pytest.mark.parametrize("function", [cross_entropy, add_layer_norm, deep_norm, group_norm_swish])
def test_results_and_gradients(function):
    def using_every_leaf(*leaves):
        return function(*leaves) + sum(leaf.mean() for leaf in leaves)

    inputs = spread(3, 6), spread(3, 6).cos(), spread(6) / 3, spread(6).sin()
    leaves = (x.requires_grad_() for x in inputs)
    assert_as_on_cpu(derivatives(using_every_leaf, 1), *leaves, **CLOSE)


def test_a_loss_in_three_calls_is_the_layers_cross_entropy():
    def step(x, weight, target):
        if not x.is_npu:
            loss = functional.cross_entropy(x @ weight.T, target, reduction="none")
            return loss, *torch.autograd.grad(loss.sum(), (x, weight))
        x, weight = x.detach(), weight.detach()
        *sums, mask, local, _ = torch_npu.npu_fused_linear_online_max_sum(x, weight, target, 0, 6)
        loss, _ = torch_npu.npu_fused_cross_entropy_loss_with_max_sum(*sums)
        backward = torch_npu.npu_fused_linear_cross_entropy_loss_with_max_sum_backward
        return loss, *backward(torch.ones_like(loss), x, weight, mask, local, 0.0, *sums[:2])

    leaves = spread(9, 4).requires_grad_(), spread(7, 4).requires_grad_()
    assert_as_on_cpu(step, *leaves, torch.arange(9) % 7, **CLOSE)


def test_top_p_counts_within_the_top_k():
    logits = torch.tensor([[0.1, 0.4, 0.2, 0.3]] * 2).log().npu()
    p, k = torch.tensor([0.75, 0.75]).npu(), torch.tensor([4, 3], dtype=torch.int32).npu()
    kept = torch_npu.npu_top_k_top_p(logits, p, k).cpu().isfinite()
    assert kept.tolist() == [[False, True, True, True], [False, True, False, True]]

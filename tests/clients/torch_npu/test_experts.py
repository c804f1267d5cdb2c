"""Mixtures of experts made of the wheel's fused calls, against plain PyTorch on the CPU."""

import pytest
import torch
import torch_npu
from torch.nn.functional import mse_loss, silu

TOKENS, WIDTH, HIDDEN, EXPERTS, K = 24, 16, 12, 6, 2


def grouped(x, weights, sizes, group_type=0):
    options = {"group_list": sizes, "group_list_type": 1, "split_item": 2}
    return torch_npu.npu_grouped_matmul([x], [weights], group_type=group_type, **options)[0]


class GroupedProduct(torch.autograd.Function):
    """The wheel gives npu_grouped_matmul no gradient."""

    @staticmethod
    def forward(context, x, weights, sizes):
        context.save_for_backward(x, weights, sizes)
        return grouped(x, weights, sizes)

    @staticmethod
    def backward(context, grad):
        x, weights, sizes = context.saved_tensors
        return grouped(grad, weights.mT, sizes), grouped(x.T, grad, sizes, group_type=2), None


def run_experts(rows, up, down, sizes):
    hidden = torch_npu.npu_swiglu(GroupedProduct.apply(rows, up, sizes))
    return GroupedProduct.apply(hidden, down, sizes)


def gate(logits, norm_type):
    weights, chosen, _ = torch_npu.npu_moe_gating_top_k(logits, K, norm_type=norm_type)
    marks = (chosen[..., None] == torch.arange(EXPERTS).npu()).float()
    return weights, chosen, marks, marks.sum((0, 1)).long()


def by_list(x, router, up, down, norm_type):
    weights, chosen, _, sizes = gate(x @ router, norm_type)
    rows, places = torch_npu.npu_moe_token_permute(x, chosen)
    return torch_npu.npu_moe_token_unpermute(run_experts(rows, up, down, sizes), places, weights)


def by_map(x, router, up, down, norm_type):
    weights, _, marks, sizes = gate(x @ router, norm_type)
    probs, marks = (marks * weights[..., None]).sum(1), marks.sum(1) > 0
    rows, _, places = torch_npu.npu_moe_token_permute_with_routing_map(
        x, marks, num_out_tokens=TOKENS * K
    )
    return torch_npu.npu_moe_token_unpermute_with_routing_map(
        run_experts(rows, up, down, sizes), places, x.shape, probs=probs, routing_map=marks
    )


def plain(x, router, up, down, norm_type):
    logits = x @ router
    weights, chosen = (logits.sigmoid() if norm_type else logits.softmax(1)).topk(K)
    weights = weights / weights.sum(1, True) if norm_type else weights
    gates, values = torch.einsum("tw,tkwh->tkh", x, up[chosen]).chunk(2, -1)
    return torch.einsum("tk,tkh,tkhw->tw", weights, silu(gates) * values, down[chosen])


def drawn():
    torch.manual_seed(0)
    shapes = (WIDTH, EXPERTS), (EXPERTS, WIDTH, 2 * HIDDEN), (EXPERTS, HIDDEN, WIDTH)
    return [torch.randn(TOKENS, WIDTH), *(torch.randn(shape) / 4 for shape in shapes)]


def train(layer, norm_type, device):
    parameters = [each.to(device).requires_grad_() for each in drawn()]
    target, losses = torch.randn(TOKENS, WIDTH).to(device), []
    optimizer = torch.optim.SGD(parameters, lr=1, foreach=False)
    for _ in range(12):
        optimizer.zero_grad()
        loss = mse_loss(layer(*parameters, norm_type), target)
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses, [each.detach().cpu() for each in parameters]


@pytest.mark.parametrize(("layer", "norm_type"), [(by_list, 1), (by_list, 0), (by_map, 1)])
def test_training_matches_the_plain_twin(layer, norm_type):
    expected = train(plain, norm_type, "cpu")
    assert expected[0][-1] < 0.75 * expected[0][0]
    torch.testing.assert_close(train(layer, norm_type, "npu"), expected, rtol=1e-4, atol=1e-5)


def test_the_gradient_of_unpermuting_needs_no_rows():
    """As autograd calls it from toolkit 9.1 on. The last row was dropped."""
    grad, places = torch.arange(12.0).view(4, 3), torch.tensor([2, 0, 3, 1], dtype=torch.int32)
    backward = torch.ops.npu.npu_moe_token_unpermute_grad_v2
    found, _ = backward(grad.npu(), places.npu(), 3, torch.float32)
    assert torch.equal(found.cpu(), grad[[1, 3, 0]])


def test_serving_by_columns():
    x, router, up, down = (each.npu() for each in drawn())
    weights, chosen, numbers = torch_npu.npu_moe_gating_top_k_softmax(x @ router, None, K)
    rows, places, experts = torch_npu.npu_moe_init_routing(x, numbers, chosen, TOKENS)
    ends = torch_npu.npu_moe_compute_expert_tokens(experts, EXPERTS).long()
    results = run_experts(rows, up, down, ends - torch.cat([ends[:1] * 0, ends[:-1]]))
    found = torch_npu.npu_moe_finalize_routing(results, x, None, None, weights, places, chosen)
    torch.testing.assert_close(found.cpu(), drawn()[0] + plain(*drawn(), 0))


def route(x, chosen, count, **options):
    options |= {"expert_tokens_num_type": 1, "expert_tokens_num_flag": True}
    return torch_npu.npu_moe_init_routing_v2(x, chosen, expert_num=count, **options)


def test_serving_by_tokens():
    x, router, up, down = (each.npu() for each in drawn())
    weights, chosen, _ = torch_npu.npu_moe_gating_top_k_softmax_v2(x @ router, k=K)
    rows, places, sizes, _ = route(x, chosen, EXPERTS, active_expert_range=[0, EXPERTS])
    results = run_experts(rows, up, down, sizes)
    found = torch_npu.npu_moe_finalize_routing(results, None, None, None, weights, places, None, 2)
    torch.testing.assert_close(found.cpu(), plain(*drawn(), 0))


@pytest.mark.cure("routing-default-range")
def test_routing_among_all_the_experts():
    chosen = torch.tensor([[2, 0], [0, 1]], dtype=torch.int32).npu()
    for count in 3, 5, 128:
        sizes = route(torch.ones(2, 4).npu(), chosen, count, quant_mode=-1)[2]
        assert sizes.tolist() == [2, 1, 1] + [0] * (count - 3)


def test_routing_rows_of_2048_among_128_experts():
    chosen, scale = torch.tensor([[2, 0], [1, 0]], dtype=torch.int32), torch.tensor([3.0, 5.0])
    x = torch.randn(2, 2048)
    options = {"active_expert_range": [0, 128], "row_idx_type": 1, "scale": scale.npu()}
    rows, places, sizes, scales = route(x.npu(), chosen.npu(), 128, **options)
    order = chosen.flatten().argsort(stable=True)
    assert places.tolist() == order.tolist()
    assert sizes.tolist() == chosen.flatten().bincount(minlength=128).tolist()
    assert torch.equal(rows.cpu(), x[order // 2])
    assert torch.equal(scales.cpu(), scale[order // 2])


def weights_gradient():
    torch.manual_seed(0)
    x, grad = torch.randn(12, 8), torch.randn(12, 5)
    parts = zip(x.split([2, 4, 6]), grad.split([2, 4, 6]), strict=True)
    return x.npu(), grad.npu(), torch.stack([left.T @ right for left, right in parts])


@pytest.mark.cure("grouped-add-sizes")
def test_adding_groups_given_by_their_sizes():
    x, grad, expected = weights_gradient()
    sums, sizes = torch.ones(3, 8, 5).npu(), torch.tensor([2, 4, 6]).npu()
    torch_npu.npu_grouped_matmul_add_(sums, x, grad, sizes, group_list_type=1)
    torch.testing.assert_close(sums.cpu(), 1 + expected)


@pytest.mark.cure("grouped-add-input")
def test_adding_groups_out_of_place():
    x, grad, expected = weights_gradient()
    ones = torch.ones(3, 8, 5).npu()
    sums = torch.ops.npu.npu_grouped_matmul_add(ones, x, grad, torch.tensor([2, 6, 12]).npu())
    torch.testing.assert_close(sums.cpu(), 1 + expected)
    assert ones.cpu().eq(1).all()

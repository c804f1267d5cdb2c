"""Derivatives that the wheel replaces with its own."""

import pytest
import torch
import torch_npu
from on_both import assert_as_on_cpu, derivatives, spread
from torch.nn import functional

logits_loss = functional.binary_cross_entropy_with_logits


def own_gelu(x):
    return (torch_npu.npu_gelu if x.is_npu else functional.gelu)(x)


FUNCTIONS = {
    "logits": lambda x: logits_loss(x, x.detach().cos().abs(), pos_weight=x.detach()[0].exp()),
    "kl_div": lambda x: functional.kl_div(x, x.softmax(0), reduction="none"),
    "kl_div with itself": lambda x: functional.kl_div(x, x, reduction="none", log_target=True) + x,
    "l1_loss": lambda x: functional.l1_loss(x.detach().cos(), x, reduction="none"),
    "renorm": lambda x: x.renorm(2, 0, 1.5),
    "repeat": lambda x: x.repeat_interleave(2, 1),
    "repeat each": lambda x: x.repeat_interleave(torch.tensor([2, 0, 1], device=x.device), 0),
    "npu_gelu": own_gelu,
}
CLOSE = {"rtol": 1e-5, "atol": 1e-5}


@pytest.mark.cpu_fallback("aten::_efficientzerotensor")  # PyTorch's derivative of a sign
@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize("order", [1, pytest.param(2, marks=pytest.mark.cure("second-gradients"))])
def test_gradients(function, order):
    x = spread(3, 4).requires_grad_()
    assert_as_on_cpu(derivatives(FUNCTIONS[function], order), x, **CLOSE)


@pytest.mark.cure("second-gradients")
@pytest.mark.parametrize("fused", [torch_npu.npu_swiglu, lambda x: torch_npu.npu_geglu(x)[0]])
def test_a_second_gradient_that_the_wheel_lacks_is_refused(fused):
    with pytest.raises(RuntimeError, match=r"npu_\w+glu_\w+ has no derivative"):
        derivatives(lambda x: fused(x) * x[:, :2], 2)(spread(3, 4).npu().requires_grad_())


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.gather(0, (x > 0).long()),
        lambda x: torch.linalg.cholesky(x @ x.T + x.new_ones(3).diag()),
    ],
)
def test_a_second_gradient_that_the_wheel_has_is_kept(function):
    assert_as_on_cpu(derivatives(function, 2), spread(3, 4).requires_grad_(), rtol=1e-4, atol=1e-4)


@pytest.mark.cure("target-gradient")
@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("reduction", ["none", "mean"])
def test_a_soft_target_has_a_gradient(order, reduction):
    def loss(x, target, weight):
        return logits_loss(x, target, weight, reduction=reduction, pos_weight=weight + 1)

    x, target = spread(3, 4), spread(4, 3).T.sigmoid()
    inputs = x.requires_grad_(), target.requires_grad_(), spread(4).abs()
    assert_as_on_cpu(derivatives(loss, order), *inputs, **CLOSE)

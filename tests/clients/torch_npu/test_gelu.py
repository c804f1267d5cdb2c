"""Each form of GELU has its own value. They are up to 5e-4 apart."""

import contextlib
from functools import partial

import pytest
import torch
import torch_npu
from on_both import assert_as_on_cpu, derivatives, spread
from torch.nn import functional

FORMS = ["none", pytest.param("tanh", marks=pytest.mark.cure("gelu-tanh"))]
X = spread(6, 40)
CALLS = {
    "function": functional.gelu,
    "module": lambda x, approximate: torch.nn.GELU(approximate)(x),
    "strided": lambda x, **form: functional.gelu(x.T[::2], **form),
    "strides": lambda x, **form: functional.gelu(x.T, **form).T.view(-1),
    "in place": lambda x, **form: (torch.ops.aten.gelu_(x[:, ::3], **form), x),
    "out": lambda x, **form: functional.gelu(x, out=torch.empty_like(x), **form),
    "resized out": lambda x, **form: functional.gelu(x, out=x.new_empty(0), **form),
    "mapped": lambda x, **form: torch.vmap(partial(functional.gelu, **form))(x),
    "backward": lambda x, **form: torch.ops.aten.gelu_backward(x.cos(), x, **form),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize(
    "mode",
    [contextlib.nullcontext, torch.no_grad, torch.inference_mode, partial(torch.autocast, "npu")],
)
def test_values(form, call, mode):
    with mode():
        assert_as_on_cpu(partial(CALLS[call], approximate=form), X)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("order", [1, 2])
def test_gradients(form, order):
    gelu = partial(functional.gelu, approximate=form)
    assert_as_on_cpu(derivatives(gelu, order), X.clone().requires_grad_())


def test_an_unknown_form_is_refused():
    with pytest.raises(RuntimeError, match="either none or tanh"):
        functional.gelu(X.npu(), approximate="Tanh")


def either_gelu(form, x):
    return (torch_npu.npu_gelu if x.is_npu else functional.gelu)(x, approximate=form)


@pytest.mark.parametrize("form", ["none", "tanh"])
def test_the_wheels_own_gelu(form):
    assert_as_on_cpu(derivatives(partial(either_gelu, form), 1), X.clone().requires_grad_())

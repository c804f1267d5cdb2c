"""torch.compile, with the backends that call the ordinary operators."""

import pytest
import torch
from torch.nn import functional
from torch.testing import assert_close


def assert_compiled_matches_cpu(function, backend, **options):
    torch.compiler.reset()
    compiled = torch.compile(function, backend=backend, **options)
    torch.manual_seed(0)
    for x in torch.randn(3, 8, 8):  # npugraphs warms up, captures, and then replays
        on_cpu, on_npu = x.clone().requires_grad_(), x.npu().requires_grad_()
        expected, found = function(on_cpu), compiled(on_npu)
        expected.backward()
        found.backward()
        assert_close((found.cpu(), on_npu.grad.cpu()), (expected, on_cpu.grad))


@pytest.mark.parametrize("backend", ["aot_eager", "npugraphs"])
def test_values_and_gradients(backend):
    def loss(x):
        return functional.gelu(x @ x).softmax(-1).square().sum()

    assert_compiled_matches_cpu(loss, backend, fullgraph=True)


def test_an_operator_that_two_cures_override():
    def loss(x):
        return functional.binary_cross_entropy_with_logits(x, torch.ones_like(x))

    assert_compiled_matches_cpu(loss, "aot_eager")

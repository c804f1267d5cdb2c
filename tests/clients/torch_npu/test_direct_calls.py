"""Results that a layer drops, and that a program which calls the operator itself can see."""

import pytest
import torch
from on_both import assert_as_on_cpu, derivatives, spread
from torch.nn import functional
from torch.utils.flop_counter import FlopCounterMode

aten = torch.ops.aten
statistics = pytest.mark.cure("saved-statistics")
dropout = pytest.mark.cure("dropout-mask")
HALF = {"rtol": 2e-2, "atol": 2e-2}


@statistics
@pytest.mark.parametrize(
    "norm", [torch.native_layer_norm, aten.native_layer_norm, aten.native_layer_norm.default]
)
def test_layer_norm_statistics(norm):
    x, weight = spread(4, 8, dtype=torch.bfloat16), spread(8)
    assert_as_on_cpu(lambda x, w: norm(x, [8], w, w, 1e-5), x, weight.bfloat16(), **HALF)
    assert_as_on_cpu(lambda x, w: norm(x, [8], w, w, 1e-5), x, weight, **HALF)
    assert_as_on_cpu(lambda x: norm(x, [8], None, None, 1e-5), torch.zeros(3, 0, 8))


@statistics
@pytest.mark.parametrize("norm", [torch.native_batch_norm, aten._native_batch_norm_legit])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_batch_norm_statistics(norm, dtype):
    def both_modes(x, w):
        return [norm(x, w, w, w / 2, w.exp(), training, 0.1, 1e-5) for training in (True, False)]

    x = spread(4, 3, 5, dtype=torch.bfloat16)
    assert_as_on_cpu(both_modes, x, spread(3, dtype=dtype), **HALF)


def test_layers_need_no_cure_even_under_a_dispatch_mode():
    x = spread(4, 8, dtype=torch.bfloat16).npu().requires_grad_()
    layers = torch.nn.Sequential(
        torch.nn.LayerNorm(8), torch.nn.BatchNorm1d(8), torch.nn.Dropout(), torch.nn.Linear(8, 2)
    ).to(x)
    layers(x).sum().backward()
    with FlopCounterMode(display=False) as counter:
        layers(x).sum().backward()
    assert counter.get_total_flops() == 3 * 2 * 4 * 8 * 2


@pytest.mark.filterwarnings("ignore:.*torch.jit.script.* is deprecated")
def test_torchscript_still_knows_the_names():
    def both(x):
        y = torch.native_layer_norm(x, [8], None, None, 1e-5)[0]
        return torch.ops.aten.native_layer_norm(y, [8], None, None, 1e-5)

    assert_as_on_cpu(torch.jit.script(both), spread(4, 8))


@dropout
def test_the_mask_is_what_was_kept():
    x = spread(7, 30).npu().T
    out, mask = torch.native_dropout(x, 0.25, True)
    torch.testing.assert_close(mask, out != 0)
    torch.testing.assert_close(aten.native_dropout_backward(x, mask, 1 / 0.75), out)


@dropout
@pytest.mark.parametrize("dtype", [torch.float32, torch.int64, torch.bool])
def test_a_mask_counts_at_every_scale(dtype):
    def backward(x):
        return [aten.native_dropout_backward(x.to(dtype), x > 1, s) for s in (0, 0.5, 1, 2)]

    assert_as_on_cpu(backward, spread(5, 6))


@dropout
@pytest.mark.parametrize("shape", [(8, 16), (5, 7)])  # the first broadcasts with its packed mask
def test_second_gradients_of_dropout(shape):
    x = spread(*shape).requires_grad_()
    actual = derivatives(functional.dropout, 2)(x.npu())
    kept = actual[0].cpu() != 0
    expected = derivatives(lambda x: x * kept * 2, 2)(x)
    torch.testing.assert_close(actual, expected, check_device=False, rtol=1e-5, atol=1e-5)

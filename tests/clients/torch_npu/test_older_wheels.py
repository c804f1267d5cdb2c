"""Calls that only older wheels get wrong. `./dev test-wheels` runs these with each."""

import copy

import pytest
import torch
from on_both import assert_as_on_cpu, derivatives, spread

pytestmark = pytest.mark.every_release


@pytest.mark.parametrize("batch_first", [False, True])
def test_an_lstm_takes_no_batch_and_other_weights(batch_first):
    torch.manual_seed(0)
    layer = torch.nn.LSTM(4, 3, batch_first=batch_first)

    def call(x, h, weight):
        own = copy.deepcopy(layer).to(x.device)
        return own(x), torch.func.functional_call(own, {"weight_ih_l0": weight}, (x, (h, -h)))

    assert_as_on_cpu(call, spread(5, 4), spread(1, 3), spread(12, 4), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("order", [1.5, 5, -2])
def test_float64_norms(order):
    def norms(x):
        norm, out = torch.linalg.vector_norm, x.new_empty(0)
        wide = norm(x.float(), order, 0, dtype=torch.float64)
        return norm(x, order), norm(x, order, 1, True, out=out), torch.ops.aten.norm(x, order), wide

    assert_as_on_cpu(norms, spread(3, 5, dtype=torch.float64), rtol=1e-12, atol=0)


def test_the_target_of_kl_div_has_a_gradient():
    def loss(x, target):
        return torch.nn.functional.kl_div(x, target, reduction="none")

    inputs = spread(3, 4).requires_grad_(), spread(4, 3).T.sigmoid().requires_grad_()
    assert_as_on_cpu(derivatives(loss, 1), *inputs, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("sizes", [[1, 3], [2000] * 33], ids=["few", "many"])
def test_pieces_are_copied_into_tensors_without_a_size(sizes):
    def split(x):
        outs = [x.new_empty(0) for _ in sizes]
        torch.split_with_sizes_copy(x, sizes, 1, out=outs)
        return outs

    assert_as_on_cpu(split, spread(2, sum(sizes)))


def test_a_cast_to_the_same_type_copies_if_asked():
    x = torch.ones(2).npu()
    x.to(x.dtype, copy=True).zero_()
    assert x.to(x.dtype) is x
    assert x.tolist() == [1, 1]

"""PyTorch's recurrent modules, against the CPU."""

import copy

import pytest
import torch
from test_models import TOLERANCE
from torch import nn
from torch.nn.utils import rnn


def flattened(results):
    return [results] if torch.is_tensor(results) else [t for r in results for t in flattened(r)]


def results_and_gradients(module, x, call):
    torch.manual_seed(1)
    x = x.clone().requires_grad_()
    results = flattened(call(module, x))
    torch.autograd.backward(results, [torch.randn(r.shape).to(r) for r in results])
    gradients = [tensor.grad for tensor in module.parameters()]
    gradients += [] if x.grad is None else [x.grad]
    return [tensor.detach().float().cpu() for tensor in results + gradients]


def compare(build, shape, call=nn.Module.__call__, dtype=torch.float32, tolerance=TOLERANCE):
    torch.manual_seed(0)
    module, x = build().to(dtype), torch.randn(shape).to(dtype)
    actual = results_and_gradients(copy.deepcopy(module).npu(), x.npu(), call)
    expected = results_and_gradients(module.float(), x.float(), call)
    torch.testing.assert_close(actual, expected, **tolerance)


@pytest.mark.parametrize("kind", [nn.RNN, nn.GRU, nn.LSTM])
@pytest.mark.parametrize(
    "options",
    [{}, {"bias": False}, {"num_layers": 3, "bidirectional": True, "batch_first": True}],
    ids=str,
)
def test_layers(kind, options):
    compare(lambda: kind(8, 21, **options), (7, 30, 8))


@pytest.mark.parametrize("kind", [nn.GRU, nn.LSTM])
@pytest.mark.parametrize(("dtype", "limit"), [(torch.float16, 5e-3), (torch.bfloat16, 4e-2)])
def test_half_types(kind, dtype, limit):
    compare(lambda: kind(8, 21), (5, 3, 8), dtype=dtype, tolerance={"rtol": limit, "atol": limit})


@pytest.mark.parametrize("kind", [nn.RNNCell, nn.GRUCell, nn.LSTMCell])
def test_cells(kind):
    compare(lambda: kind(8, 21), (2, 3, 8), lambda cell, x: cell(x[1], cell(x[0])))


@pytest.mark.parametrize("bidirectional", [False, True])
def test_packed_sequences(bidirectional):
    """The wheel's packing gives its own input a wrong gradient, with or without an LSTM."""

    def call(lstm, x):
        packed, state = lstm(rnn.pack_padded_sequence(x.detach(), [3, 5, 2], enforce_sorted=False))
        return rnn.pad_packed_sequence(packed)[0], [part[0] for part in state]

    compare(lambda: nn.LSTM(8, 21, 2, bidirectional=bidirectional), (5, 3, 8), call)

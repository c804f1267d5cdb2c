"""PyTorch's recurrent modules, against the CPU."""

# ruff: noqa: B023 (compare calls each function at once)

import copy
import itertools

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
    gradients = [tensor.grad for tensor in (x, *module.parameters())]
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


@pytest.mark.parametrize("bias", [False, True])
@pytest.mark.parametrize("used", [0, 1, slice(2)], ids=["h", "c", "both"])
def test_fused_lstm_cell(bias, used):
    def call(cell, x):
        h, c = x.cos(), x.sin()
        if not x.is_npu:
            return cell(x, (h, c))[used]
        products = x @ cell.weight_ih.T, h @ cell.weight_hh.T
        return torch.ops.aten._thnn_fused_lstm_cell(*products, c, cell.bias_ih, cell.bias_hh)[used]

    compare(lambda: nn.LSTMCell(5, 5, bias), (3, 5), call)


DEEP = {"num_layers": 3, "bidirectional": True, "batch_first": True}
OPTIONS = [{}, {"bias": False, "bidirectional": True}, {"num_layers": 2}, DEEP]
HALVES = [(torch.float16, 1e-2), (torch.bfloat16, 6e-2)]
LENGTHS = [3, 5, 1, 3]  # in a batch of [6, 4, 8], or [4, 6, 8] with batch_first


def shape_for(options):
    return (4, 6, 8) if options.get("batch_first") else (6, 4, 8)


def initial_state(module, x, *batch):
    """Made from x, whose gradient then shows the state's."""
    rows = module.num_layers * (1 + module.bidirectional)
    h, c = (
        torch.randn(rows, *batch, size).to(x) * x.flatten()[0]
        for size in (module.proj_size or module.hidden_size, module.hidden_size)
    )
    return (h, c) if isinstance(module, nn.LSTM) else h


def on_packed(module, x, lengths=LENGTHS):
    packed = rnn.pack_padded_sequence(x, lengths, module.batch_first, enforce_sorted=False)
    y, state = module(packed, initial_state(module, x, len(lengths)))
    return y.data, rnn.pad_packed_sequence(y, module.batch_first)[0], state


def on_packed_data(module, x):
    y, state = module(rnn.PackedSequence(x, torch.tensor([4, 3, 3, 1])))
    return y.data, state


def on_padded(module, x):
    return module(x, initial_state(module, x, x.size(0 if module.batch_first else 1)))


def on_unbatched(module, x):
    return module(x, initial_state(module, x))


@pytest.mark.parametrize("kind", [nn.RNN, nn.GRU, nn.LSTM])
def test_initial_states_and_unbatched_input(kind):
    for options in OPTIONS:
        compare(lambda: kind(8, 5, **options), shape_for(options), on_padded)
        compare(lambda: kind(8, 5, **options), (3, 8), on_unbatched)
        compare(lambda: kind(8, 5, **options).eval(), (1, 1, 8), lambda m, x: m(x)[1])


@pytest.mark.parametrize("kind", [nn.RNNCell, nn.GRUCell, nn.LSTMCell])
def test_cells_unbatched_and_without_bias(kind):
    compare(lambda: kind(8, 5, bias=False), (2, 8), lambda cell, x: cell(x[1], cell(x[0])))


@pytest.mark.cure("packed-sequences")
@pytest.mark.parametrize("batch_first", [False, True])
def test_packing_and_padding(batch_first):
    def call(_, x):
        results = []
        for lengths, is_sorted in ((LENGTHS, False), ([6, 4, 4, 1], True), ([2] * 4, True)):
            packed = rnn.pack_padded_sequence(x, lengths, batch_first, is_sorted)
            padded, found = rnn.pad_packed_sequence(packed, batch_first, -7.0, total_length=9)
            assert found.tolist() == lengths
            results += [packed.data, padded, rnn.unpack_sequence(packed)]
        return results, rnn.pack_sequence([x[0], x[1, :1], x[2, :3]], enforce_sorted=False).data

    compare(nn.Identity, shape_for({"batch_first": batch_first}), call)


@pytest.mark.cure("packed-sequences")
def test_lengths_that_should_be_sorted_are_checked():
    with pytest.raises(RuntimeError, match="must be sorted"):
        rnn.pack_padded_sequence(torch.ones(6, 4, 8).npu(), LENGTHS)


@pytest.mark.cure("packed-sequences")
@pytest.mark.parametrize("kind", [nn.RNN, nn.GRU, nn.LSTM])
@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_packed_sequences(kind, options):
    compare(lambda: kind(8, 21, **options), shape_for(options), on_packed)


@pytest.mark.cure("packed-sequences")
@pytest.mark.parametrize("options", [{"num_layers": 3}, {"bidirectional": True}], ids=str)
def test_equal_lengths_that_the_wheel_gets_wrong(options):
    compare(lambda: nn.LSTM(8, 5, **options), (6, 4, 8), lambda m, x: on_packed(m, x, [5] * 4))


@pytest.mark.parametrize("kind", [nn.RNN, nn.GRU, nn.LSTM])
def test_equal_lengths_need_no_cure(kind):
    compare(lambda: kind(8, 5, 2), (6, 4, 8), lambda m, x: on_packed(m, x, [5] * 4))


@pytest.mark.cure("packed-sequences")
@pytest.mark.parametrize("kind", [nn.RNN, nn.GRU, nn.LSTM])
@pytest.mark.parametrize(("dtype", "limit"), HALVES)
def test_packed_half_types_and_autocast(kind, dtype, limit):
    def under_autocast(module, x):
        with torch.autocast("npu", dtype):
            return on_packed(module, x.to(dtype) if x.is_npu else x)

    def build():
        return kind(8, 5, 2, bidirectional=True)

    tolerance = {"rtol": limit, "atol": limit}
    compare(build, (6, 4, 8), on_packed, dtype, tolerance)
    compare(build, (6, 4, 8), under_autocast, tolerance=tolerance)


@pytest.mark.cure("packed-sequences")
@pytest.mark.parametrize("kind", [nn.RNN, nn.GRU, nn.LSTM])
def test_packed_on_the_cpu_and_run_in_inference_mode(kind):
    module = kind(8, 5, **DEEP)
    packed = rnn.pack_sequence([torch.randn(n, 8) for n in LENGTHS], enforce_sorted=False)
    results = []
    for device in ("npu", "cpu"):
        module.to(device)
        with torch.inference_mode():
            y, state = module(packed.to(device))
            results.append((rnn.pad_packed_sequence(y), state))
    torch.testing.assert_close(*results, check_device=False, **TOLERANCE)


@pytest.mark.cure("lstm-projection")
@pytest.mark.filterwarnings("ignore:LSTM with projections is not supported with oneDNN")
@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_projection(options):
    def build():
        return nn.LSTM(8, 7, proj_size=3, **options)

    compare(build, shape_for(options), on_padded)
    compare(build, (3, 8), on_unbatched)
    compare(build, (11, 8), on_packed_data)
    compare(build, (3, 2, 8), dtype=torch.float16, tolerance={"rtol": 1e-2, "atol": 1e-2})


def dropout_is_applied(kind, call, **options):
    """The reference runs one layer at a time on the CPU, with masks that the same seed draws."""
    module = kind(8, 5, 3, dropout=0.25, bidirectional=True, **options)
    width = 2 * options.get("proj_size", 5)
    layers = nn.ModuleList(kind(n, 5, bidirectional=True, **options) for n in (8, width, width))
    with torch.no_grad():
        for whole, part in zip(module.parameters(), layers.parameters(), strict=True):
            part.copy_(whole)

    def reference(_, x):
        for layer in layers:
            if layer is not layers[0]:
                x = x * torch.dropout(torch.ones(x.shape, device="npu"), 0.25, True).cpu()
            x = call(layer, x)
        return x

    x = torch.randn(11, 8)
    actual = results_and_gradients(module.npu(), x.npu(), call)
    torch.testing.assert_close(actual, results_and_gradients(layers, x, reference), **TOLERANCE)


def output(module, x):
    return module(x)[0]


def packed_output(module, x):
    return on_packed_data(module, x)[0]


@pytest.mark.cure("rnn-dropout")
@pytest.mark.parametrize("kind", [nn.GRU, nn.LSTM])
def test_dropout(kind):
    dropout_is_applied(kind, output)
    compare(lambda: kind(8, 5, dropout=1, **DEEP), shape_for(DEEP), on_padded)


@pytest.mark.cure("rnn-dropout", "packed-sequences", "lstm-projection")
@pytest.mark.filterwarnings("ignore:LSTM with projections is not supported with oneDNN")
def test_dropout_with_packing_and_projection():
    for call, size in itertools.product((output, packed_output), (0, 3)):
        dropout_is_applied(nn.LSTM, call, **({"proj_size": size} if size else {}))


def test_dropout_that_needs_no_cure():
    dropout_is_applied(nn.RNN, output)
    dropout_is_applied(nn.GRU, packed_output)
    for kind in (nn.GRU, nn.LSTM):
        compare(lambda: kind(8, 5, 2, dropout=0.5).eval(), (3, 2, 8))


def gradient_penalty(module, x):
    y = flattened(module(x))[0]
    (gradient,) = torch.autograd.grad(y.sum(), x, create_graph=True)
    return gradient.square() + y.sum()


@pytest.mark.parametrize("kind", [nn.RNN, nn.RNNCell, nn.GRUCell])
def test_second_derivatives(kind):
    compare(lambda: kind(8, 5), (3, 8), gradient_penalty)


@pytest.mark.cure("rnn-second-derivative")
@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU, nn.LSTMCell])
def test_second_derivatives_that_the_wheel_lacks_are_refused(kind):
    module, x = kind(8, 5), torch.randn(3, 8, requires_grad=True)
    expected = gradient_penalty(module, x)
    penalty = gradient_penalty(module.npu(), x.npu())
    torch.testing.assert_close(penalty.cpu(), expected, **TOLERANCE)
    with pytest.raises(NotImplementedError, match="no second derivative"):
        penalty.sum().backward()

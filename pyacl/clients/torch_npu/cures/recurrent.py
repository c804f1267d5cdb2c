"""Packed sequences, and what the wheel's LSTM and GRU leave out.

The cures are stacked in this order, so a later one's `wheel` includes the earlier ones.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NoReturn

import torch
from torch import Tensor
from torch.nn import functional

from ..cure import Kernel, Say, cure, override, override_composite, portable_kernel

WHEELS = ["2.13.0"]


class Network(NamedTuple):
    """The arguments that all recurrent operators share, with a GRU's state in a list too."""

    state: Sequence[Tensor]
    weights: Sequence[Tensor]
    has_biases: bool
    layers: int
    dropout: float
    is_training: bool
    is_bidirectional: bool

    def split(self, count: int, **changes: Any) -> list["Network"]:
        """Equal parts of one layer each, without dropout."""
        rows, each = len(self.state[0]) // count, len(self.weights) // count
        return [
            self._replace(
                state=[part.narrow(0, i * rows, rows) for part in self.state],
                weights=self.weights[i * each : (i + 1) * each],
                layers=1,
                dropout=0.0,
                **changes,
            )
            for i in range(count)
        ]


Results = tuple[Tensor, ...]  # the output, and then each part of the final state


def _joined(output: Tensor, states: Sequence[Sequence[Tensor]]) -> Results:
    return output, *(torch.cat(parts) for parts in zip(*states))


def _by_layers(run: Callable[[Tensor, Network], Results], x: Tensor, network: Network) -> Results:
    states: list[Sequence[Tensor]] = []
    for layer in network.split(network.layers):
        if states and network.dropout > 0:
            x = torch.dropout(x, network.dropout, network.is_training)
        x, *state = run(x, layer)
        states.append(state)
    return _joined(x, states)


def _by_directions(
    forwards: Callable[[Tensor, Network], Results],
    data: Tensor,
    batch_sizes: Tensor,
    network: Network,
) -> Results:
    """Runs a network on packed data. `forwards` runs one direction of a layer on [steps, batch,
    inputs], with the padding last. For the other direction, each sequence is turned round."""
    steps, batch = len(batch_sizes), int(batch_sizes[0])
    is_live = torch.arange(batch, device="cpu") < batch_sizes.cpu()[:, None]
    step, member = is_live.nonzero(as_tuple=True)
    times = [step, is_live.sum(0)[member] - 1 - step][: 1 + network.is_bidirectional]
    orders = [(time * batch + member).to(data.device) for time in times]

    def run(x: Tensor, layer: Network) -> Results:
        outputs, states = [], []
        directions = layer.split(len(orders), is_bidirectional=False)
        for rows, direction in zip(orders, directions):
            padded = x.new_zeros(steps * batch, x.size(1)).index_copy(0, rows, x)
            y, *state = forwards(padded.unflatten(0, (steps, batch)), direction)
            outputs.append(y.flatten(0, -2).index_select(0, rows))
            states.append(state)
        return _joined(torch.cat(outputs, 1), states)

    y, *state = _by_layers(run, data, network)
    # The nn.LSTM of torch-npu 2.10 moves the sizes to the device, and flattens the first two axes.
    return y if batch_sizes.is_cpu else y[None], *state


def _varies(counts: Tensor) -> bool:
    return counts.is_cpu and counts.dim() == 1 and len(set(counts.tolist())) > 1


@cure(
    "packed-sequences",
    wheels=WHEELS,
    fault="packed sequences keep their padding, total_length is ignored, and recurrent networks"
    " give wrong states and gradients for them",
)
def _packed_sequences(say: Say) -> None:
    pack, pad = portable_kernel("_pack_padded_sequence"), portable_kernel("_pad_packed_sequence")

    @override("_pack_padded_sequence")
    def _pack(wheel: Kernel, x: Tensor, lengths: Tensor, batch_first: bool) -> Any:
        if not _varies(lengths):
            return wheel(x, lengths, batch_first)
        say()
        return pack(x, lengths, batch_first)

    @override_composite("_pad_packed_sequence")
    def _pad(wheel: Kernel, data: Tensor, batch_sizes: Tensor, *options: Any) -> Any:
        total_length = options[-1]
        if not _varies(batch_sizes) and total_length <= batch_sizes.numel():
            return wheel(data, batch_sizes, *options)
        say()
        return pad(data, batch_sizes, *options)

    @override_composite("lstm.data")
    def _lstm(wheel: Kernel, data: Tensor, batch_sizes: Tensor, *arguments: Any) -> Any:
        network = Network(*arguments)
        # The wheel takes two layers, and loses the gradient of a reverse direction's final state.
        loses_gradient = network.is_bidirectional and torch.is_grad_enabled()
        if not (_varies(batch_sizes.cpu()) or network.layers > 2 or loses_gradient):
            return wheel(data, batch_sizes, *network)
        say()
        return _by_directions(
            lambda x, direction: wheel(x.flatten(0, 1), batch_sizes, *direction),
            data,
            batch_sizes,
            network,
        )


def _projected_lstm(x: Tensor, batch_sizes: Sequence[int], direction: Network) -> Results:
    """In float32, as the operators for other LSTMs compute."""
    input_weight, hidden_weight, *biases, projection = (w.float() for w in direction.weights)
    h, c = (part[0].float() for part in direction.state)
    members, outputs = torch.arange(len(h), device=x.device)[:, None], []
    with torch.autocast("npu", enabled=False):
        bias = biases[0] + biases[1] if biases else None
        from_inputs = functional.linear(x.float(), input_weight, bias)
        for from_input, live in zip(from_inputs, batch_sizes):
            i, f, g, o = torch.addmm(from_input, h, hidden_weight.T).chunk(4, 1)
            next_c = f.sigmoid() * c + i.sigmoid() * g.tanh()
            next_h = (o.sigmoid() * next_c.tanh()) @ projection.T
            if live < len(h):
                next_h, next_c = next_h.where(members < live, h), next_c.where(members < live, c)
            h, c = next_h, next_c
            outputs.append(h)
    return tuple(result.to(x.dtype) for result in (torch.stack(outputs), h[None], c[None]))


@cure("lstm-projection", wheels=WHEELS, fault="an LSTM with proj_size fails")
def _lstm_projection(say: Say) -> None:
    def projects(network: Network) -> bool:
        return bool(network.state[0].shape[-1:] != network.state[-1].shape[-1:])

    def run(data: Tensor, batch_sizes: Tensor, network: Network) -> Results:
        say()
        sizes = batch_sizes.tolist()
        return _by_directions(
            lambda x, direction: _projected_lstm(x, sizes, direction), data, batch_sizes, network
        )

    @override_composite("lstm.data")
    def _packed(wheel: Kernel, data: Tensor, batch_sizes: Tensor, *arguments: Any) -> Any:
        network = Network(*arguments)
        if not projects(network):
            return wheel(data, batch_sizes, *network)
        return run(data, batch_sizes, network)

    @override_composite("lstm.input")
    def _padded(wheel: Kernel, x: Tensor, *arguments: Any) -> Any:
        network, batch_first = Network(*arguments[:-1]), arguments[-1]
        if not projects(network):
            return wheel(x, *arguments)
        x = x.transpose(0, 1) if batch_first else x
        batch_sizes = torch.full(x.shape[:1], x.size(1), device="cpu")
        y, *state = run(x.flatten(0, 1), batch_sizes, network)
        y = y.unflatten(0, x.shape[:2])
        return y.transpose(0, 1) if batch_first else y, *state


@cure("rnn-dropout", wheels=WHEELS, fault="LSTM and GRU apply no dropout between their layers")
def _rnn_dropout(say: Say) -> None:
    def run(layer: Callable[[Tensor, Network], Results], x: Tensor, network: Network) -> Results:
        if not (network.is_training and network.dropout > 0 and network.layers > 1):
            return layer(x, network)
        say()
        return _by_layers(layer, x, network)

    @override_composite("lstm.data")
    def _packed(wheel: Kernel, data: Tensor, batch_sizes: Tensor, *arguments: Any) -> Any:
        network = Network(*arguments)
        return run(lambda x, layer: wheel(x.flatten(0, -2), batch_sizes, *layer), data, network)

    @override_composite("lstm.input")
    def _lstm(wheel: Kernel, x: Tensor, *arguments: Any) -> Any:
        *shared, batch_first = arguments
        return run(lambda x, layer: wheel(x, *layer, batch_first), x, Network(*shared))

    @override_composite("gru.input")
    def _gru(wheel: Kernel, x: Tensor, h: Tensor, *arguments: Any) -> Any:
        *shared, batch_first = arguments
        return run(
            lambda x, layer: wheel(x, layer.state[0], *layer[1:], batch_first),
            x,
            Network([h], *shared),
        )


class _FinalGradients(torch.autograd.Function):  # type: ignore[misc]
    """Gradients that can be part of a graph, as long as nothing is sent back through them."""

    @staticmethod
    def forward(context: Any, say: Say, wheel: Kernel, *arguments: Any) -> Any:
        context.say = say
        return wheel(*arguments)

    @staticmethod
    def backward(context: Any, *_: Tensor) -> NoReturn:
        context.say()
        raise NotImplementedError(
            "torch_npu has no second derivative of LSTM, GRU or LSTMCell; use GRUCell or RNN, or"
            " write the cell with Linear layers"
        )


@cure(
    "rnn-second-derivative",
    wheels=WHEELS,
    fault="second derivatives through LSTM, GRU and LSTMCell count as zero",
)
def _rnn_second_derivative(say: Say) -> None:
    def gradients(wheel: Kernel, *arguments: Any) -> Any:
        if not torch.is_grad_enabled():
            return wheel(*arguments)
        return _FinalGradients.apply(say, wheel, *arguments)

    for name in ("lstm", "lstm_data", "lstm_cell", "gru"):
        override(f"npu_{name}_backward", "AutogradPrivateUse1", "npu")(gradients)

"""Cases of the recurrent types, from each cell's equations and autograd in float64."""

import torch

STEPS, BATCH, INPUTS, HIDDEN = 4, 3, 5, 19


def lstm_step(from_input, from_hidden, h, c, live):
    i, f, j, o = (from_input + from_hidden).chunk(4, -1)
    i, f, j, o = i.sigmoid(), f.sigmoid(), j.tanh(), o.sigmoid()
    new_c = f * c + i * j
    y = o * new_c.tanh()
    return y * live, y.where(live, h), new_c.where(live, c), i, j, f, o, new_c.tanh()


def gru_step(from_input, from_hidden, h):
    reset, update, _ = (from_input + from_hidden).sigmoid().chunk(3, -1)
    hidden_new = from_hidden.chunk(3, -1)[2]
    new = (from_input.chunk(3, -1)[2] + reset * hidden_new).tanh()
    h = (1 - update) * new + update * h
    return h, h, update, reset, new, hidden_new


def case(name, dtype, is_masked, is_reversed):
    is_lstm = "RNN" in name
    width, states = HIDDEN * (3 + is_lstm), 1 + is_lstm

    def random(*shape):
        return (torch.rand(shape) - 0.5).to(dtype).double().requires_grad_()

    x, w_x, w_h = random(STEPS, BATCH, INPUTS), random(INPUTS, width), random(HIDDEN, width)
    biases = [random(width) for _ in range(2 - is_lstm)]
    initial = [random(BATCH, HIDDEN) for _ in range(states)]
    lengths = torch.tensor([STEPS, 1, 2] if is_masked else [STEPS] * BATCH)
    live = (torch.arange(STEPS)[:, None] < lengths)[..., None].expand(-1, -1, HIDDEN)
    mask = live.double() if is_masked else torch.zeros(())

    state, steps = initial, {}
    for time in sorted(range(STEPS), reverse=is_reversed):
        products = x[time] @ w_x + biases[0], state[0] @ w_h + sum(biases[1:])
        steps[time] = (
            lstm_step(*products, *state, live[time]) if is_lstm else gru_step(*products, *state)
        )
        state = steps[time][1 : 1 + states]
    records = [torch.stack(field) for field in zip(*map(steps.get, range(STEPS)), strict=True)]

    def as_passed(first, second):
        return [first, second] if "V2" in name else [torch.cat([first, second])]

    if name.endswith("Grad"):
        given = [random(*result.shape) for result in (records[0], *state)]
        by_x, *by_rest = torch.autograd.grad(
            [records[0], *state], [x, w_x, w_h, *biases, *initial], given
        )
        inputs = [x, *as_passed(w_x, w_h), *([] if "V2" in name else biases), records[0], *initial]
        inputs += [*records[1 : 1 + states], *given, *records[1 + states :], mask]
        outputs = [*as_passed(*by_rest[:2]), *by_rest[2:-states], by_x, *by_rest[-states:]]
    else:
        inputs = [x, *as_passed(w_x, w_h), *biases, mask, *(part[None] for part in initial)]
        outputs = records
    attributes = {
        "gate_order": "ifjo" if is_lstm else "rzh",
        "direction": "REDIRECTIONAL" if is_reversed else "UNIDIRECTIONAL",
    }
    inputs, outputs = ([t.detach().to(dtype) for t in group] for group in (inputs, outputs))
    return inputs, attributes, tuple(outputs)


def recurrent_cases(name, dtype):
    for is_masked in {False, "RNN" in name}:
        for is_reversed in (False, True):
            yield case(name, dtype, is_masked, is_reversed)

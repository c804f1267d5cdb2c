"""The gated delta rule, one token at a time, and the LSTM cell, in float64."""

import torch

from operators.record import HALVES, record

NARROW = (torch.float32, *HALVES)


def take_token(state, token, query, key, value, beta, g):
    """Gives the new state, and its product with the query."""
    q, k = (t[token].repeat_interleave(len(state) // t.shape[1], 0) for t in (query, key))
    state = state if g is None else state * g[token].exp()[:, None, None]
    error = value[token] - (state * k[:, None]).sum(2)
    error = error if beta is None else error * beta[token][:, None]
    state = state + error[..., None] * k[:, None]
    return state, (state * q[:, None]).sum(2)


def sequences(lengths):
    return enumerate(torch.arange(lengths.sum()).split(lengths.tolist()))


def recurrent(query, key, value, beta, states, lengths, slots, g, _gk, accepted, scale):
    out = torch.zeros_like(value)
    for i, tokens in sequences(lengths):
        if len(tokens):
            state = states[slots[tokens[0 if accepted is None else accepted[i] - 1]]]
        for token in tokens:
            state, out[token] = take_token(state, token, query, key, value, beta, g)
            states[slots[token]] = state
    return states, out * scale


@record("RecurrentGatedDeltaRule", recurrent, dtypes=NARROW, in_float64=True)
def samples(make):
    heads = make(6, 2, 19) / 16, make(6, 2, 19) / 16, make(6, 4, 11)
    lengths, slots = torch.tensor([3, 0, 2], dtype=torch.int32), torch.tensor([4, 0, 2, 1, 1, 3])
    beta, g, states = make(6, 4, low=0, high=1), make(6, 4, low=-1, high=0), make(5, 4, 11, 19)
    yield *heads, beta, states, lengths, slots, g, None, torch.tensor([2, 1, 1]), 0.5
    yield *heads, None, states, lengths, slots, None, None, None, 0.25


def chunked(query, key, value, beta, states, lengths, scale, g):
    out = torch.zeros_like(value)
    for i, tokens in sequences(lengths):
        for token in tokens:
            states[i], out[token] = take_token(states[i], token, query, key, value, beta, g)
    return out * scale, states


@record("ChunkGatedDeltaRule", chunked, dtypes=NARROW, in_float64=True)
def _(make):
    for *operands, states, lengths, _, g, _, _, scale in samples(make):
        yield *operands, states[:3], lengths, scale, g


def lstm_cell(from_input, from_hidden, cx, *biases):
    i, f, g, o = sum((b for b in biases if b is not None), from_input + from_hidden).chunk(4, 1)
    i, f, g, o = i.sigmoid(), f.sigmoid(), g.tanh(), o.sigmoid()
    cy = f * cx + i * g
    return o * cy.tanh(), cy, torch.cat([i, f, g, o], 1)


@record("ThnnFusedLstmCell", lstm_cell, dtypes=NARROW, in_float64=True)
def _(make):
    yield make(3, 76), make(3, 76), make(3, 19), make(76), make(76)
    yield make(2, 8), make(2, 8), make(2, 2), None, None
    yield make(0, 8), make(0, 8), make(0, 2), None, make(8)


def lstm_cell_backward(by_h, by_c, cx, cy, gates, has_bias):
    """By autograd, from the sums that give these gates. The given cy replaces the computed one."""
    i, f, g, o = gates.chunk(4, 1)
    sums = torch.cat([i.logit(), f.logit(), g.atanh(), o.logit()], 1).requires_grad_()
    _, c, gates = lstm_cell(sums, 0, cx.requires_grad_())
    h = gates.chunk(4, 1)[3] * (c - c.detach() + cy).tanh()
    loss = sum((y * by).sum() for y, by in ((h, by_h), (c, by_c)) if by is not None)
    by_sums, by_cx = torch.autograd.grad(loss, (sums, cx))
    return by_sums, by_cx, by_sums.sum(0) * has_bias


@record("ThnnFusedLstmCellBackward", lstm_cell_backward, dtypes=NARROW, in_float64=True)
def _(make):
    def saved(batch, size):
        return make(batch, size), make(batch, size), make(batch, 4 * size, low=0.1, high=0.9)

    yield make(3, 19), make(3, 19), *saved(3, 19), True
    yield make(2, 2), None, *saved(2, 2), False
    yield None, make(2, 2), *saved(2, 2), True
    yield make(0, 2), make(0, 2), *saved(0, 2), True

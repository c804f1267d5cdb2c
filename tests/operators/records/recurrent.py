"""The gated delta rule, one token at a time in float64."""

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

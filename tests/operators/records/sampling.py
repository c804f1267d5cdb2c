"""The references sort whole rows, and add up probabilities in float64."""

import math

import torch

from operators.record import HALVES, record

NARROW = (torch.float32, *HALVES)


def ints(*values):
    return torch.tensor(values, dtype=torch.int32)


def reaching(probabilities, p):
    """How many of the first it takes to reach p."""
    ahead = probabilities.cumsum(0) - probabilities
    return len(ahead) if p >= 1 else max(1, int((ahead < p).sum()))


def top_k_top_p(logits, p, k):
    out = torch.full_like(logits, -math.inf)
    for i, row in enumerate(logits):
        values, order = (t.flip(0) for t in row.double().sort(stable=True))
        if k is not None:
            values = values[values >= values[: k[i]][-1]]
        kept = order[: reaching(values.softmax(0), 1 if p is None else p[i].item())]
        out[i, kept] = row[kept]
    return out


@record("ApplyTopKTopP", top_k_top_p, dtypes=NARROW, exact=True)
def _(make):
    p, k = torch.tensor([0.9, 0.3, 1, 0, 0.97]), ints(40, 1, 7, 100, 701)
    yield make(5, 701), p, k
    masked = make(5, 300).round().masked_fill(make(5, 300, dtype=torch.bool), -math.inf)
    yield masked, p.to(make.dtype), None
    yield masked, None, ints(40, 1, 70, 299, 2000).long()
    yield make(5, 1), p, k
    yield make(0, 9), p[:0], k[:0]


def sample_row(row, k, p, q, min_p, eps, largest_k, is_logits):
    values, tokens = row.double().sort(descending=True, stable=True)
    if 1 <= k <= min(len(row), math.ceil(largest_k / 8) * 8):
        values, tokens = values[:k], tokens[:k]
    elif p >= 1 and min_p < 1:
        values, tokens = row.double(), torch.arange(len(row))
    if p <= 0 or min_p >= 1:
        values = values[:1]
    odds = values.softmax(0) if is_logits else values
    odds = odds[: reaching(odds, p)]
    kept = odds >= odds.max() * min(min_p, 1)
    odds, tokens = odds[kept], tokens[: len(kept)][kept]
    scores = odds if q is None else odds / (q[: len(odds)].abs() + eps)
    return tokens[scores.argmax()], tokens, odds


def sample(logits, k, p, q, min_p, eps, needs_logits, _guess, largest_k, is_logits, needs_lists):
    picked = torch.zeros(len(logits), dtype=torch.int64)
    masked = torch.full(logits.shape, -math.inf if is_logits else 0.0)
    listed, probabilities = torch.zeros(logits.shape, dtype=torch.int64), torch.zeros(logits.shape)
    for i, row in enumerate(logits):
        noise, least = None if q is None else q[i], 0 if min_p is None else min_p[i].item()
        picked[i], tokens, odds = sample_row(
            row, k[i].item(), p[i].item(), noise, least, eps, largest_k, is_logits
        )
        masked[i, tokens] = row[tokens].float()
        listed[i, : len(tokens)], probabilities[i, : len(tokens)] = tokens, odds
    lists = (listed, probabilities) if needs_lists else (None, None)
    return picked, masked if needs_logits else None, *lists


def first_version(logits, k, p, q, *options):
    return sample(logits, k, p, q, None, *options, 1024, True, False)[:2]


@record("TopKTopPSample", first_version, dtypes=NARROW)
def sampling_samples(make):
    k, p = ints(20, 0, 301, 60, 5), torch.tensor([0.8, 0.6, 1, 1, 0], dtype=make.dtype)
    yield make(5, 300), k, p, make(5, 300, dtype=torch.float32), 1e-8, True, 32
    yield make(5, 300), k, p, None, 1e-8, False, 32


@record("TopKTopPSampleV2", sample, dtypes=NARROW)
def _(make):
    logits, k, p, q, eps, *_ = next(sampling_samples(make))
    min_p = torch.tensor([0.5, 0, 0.1, 1, 0.2], dtype=make.dtype)
    yield logits, k, p, q, min_p, eps, True, 32, 17, True, True
    yield logits.softmax(1), k, p, None, min_p.flip(0), eps, True, 32, 1024, False, True

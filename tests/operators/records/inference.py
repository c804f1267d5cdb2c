"""The inference form of attention against the reference of the training form."""

import math

import torch

from operators.record import record
from operators.records.attention import COMPRESSED, TYPES, Call, attention, make_call

UNUSED = 19  # the arguments from actualSeqLengths to actualSharedPrefixLen


def arguments(call, key_heads=0, wants_sums=False):
    tensors = call.query, [call.key], [call.value], call.shift, call.mask, *[None] * UNUSED
    options = call.heads, call.scale, call.before, call.after, call.layout, key_heads, call.mode
    return *tensors, *options, 0, 0, 0, wants_sums, 0, 0


def inference(query, keys, values, bias, mask, *rest):
    heads, scale, before, after, layout, _, mode = rest[UNUSED : UNUSED + 7]
    shift = None if bias is None else bias / scale
    options = scale, 1.0, before, after, heads, layout, 0, mode
    call = Call(query, keys[0], values[0], shift, None, None, mask, None, *options)
    maxima, sums, _, out = attention(*call)
    return out, (maxima + sums.log())[..., :1].contiguous() if rest[-3] else torch.empty(0)


def window(make, queries, keys, first, end):
    """A bias under which query q sees the keys from first + q up to end + q."""
    ahead = torch.arange(keys) - torch.arange(queries)[:, None]
    return make(queries, keys).masked_fill((ahead < first) | (ahead >= end), -math.inf)


@record("FusedInferAttentionScoreV2", inference, dtypes=TYPES, in_float64=True)
def samples(make):
    def sample(*sizes, **options):
        return arguments(make_call(make, *sizes, **options), options.get("key_heads", 0))

    yield arguments(make_call(make, 2, 3, 5, 7), wants_sums=True)
    yield sample(2, 3, 5, 7, shift=make(2, 3, 5, 7))
    yield sample(2, 4, 13, 19, 20, key_heads=2, layout="BSH", mask=make(13, 19, dtype=torch.bool))
    yield sample(1, 2, 20, 30, mask=COMPRESSED[:20, :30].to(torch.int8), scale=-0.5)

    # Decoding from a padded cache, with each number of heads to a key.
    yield sample(1, 9, 1, 512, 64, key_heads=3, layout="BSND", shift=window(make, 1, 512, 0, 261))
    for group in (1, 2, 4, 7):
        yield sample(2, group, 1, 37, 83, key_heads=1, shift=make(2, group, 1, 37))

    # Hidden blocks on either side, and queries that see no key.
    yield sample(1, 2, 60, 790, layout="BSND", shift=window(make, 60, 790, 330, 470))
    yield sample(1, 1, 5, 600, shift=window(make, 5, 600, 597, 700))
    yield sample(1, 1, 50, 21, shift=window(make, 50, 21, -30, -3))
    yield sample(1, 2, 0, 3)
    yield sample(1, 2, 3, 0)


def inference_v3(*values):
    return inference(*values[:5], *values[8:])


@record("FusedInferAttentionScoreV3", inference_v3, dtypes=TYPES[:1], in_float64=True)
def v3_samples(make):
    return ((*values[:5], None, None, None, *values[5:]) for values in samples(make))

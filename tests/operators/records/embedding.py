import math

import torch

from operators.record import FLOATS, record


@record("EmbeddingRenorm", torch.embedding_renorm_, dtypes=FLOATS, in_float64=True)
def _(make):
    for limit, order in [(7.0, 2.0), (1.0, 1.0), (3.5, math.inf), (5.0, 3.0)]:
        yield make(12, 9), make.indices(12, 2, 5), limit, order
        yield make(12, 9), make.indices(7, 4, 5), limit, order
    yield make(3, 2), make.indices(3, 0, dtype=torch.int32), 1.0, 2.0


def embedding_bag(*sample):
    """PyTorch leaves some of the other results unset, depending on its path."""
    _, indices, offsets, _, mode, _, _, include_last, padding = sample
    output, _, _, winners = torch._embedding_bag(*sample)
    bags = len(offsets) - include_last
    owners = torch.bucketize(torch.arange(len(indices)), offsets.long(), right=True) - 1
    sizes = torch.bincount(owners[indices != padding], minlength=bags)
    return output, owners, sizes, winners.long() if mode == 2 else torch.zeros_like(sizes)


@record("EmbeddingBag", embedding_bag, dtypes=FLOATS, in_float64=True)
def _(make):
    offsets = torch.tensor([0, 4, 4, 5, 12])
    for mode in range(3):
        for last, padding in [(False, -1), (True, 2)]:
            yield make(6, 19), make.indices(6, 12), offsets, False, mode, False, None, last, padding
    yield make(6, 147), make.indices(6, 12), offsets, False, 0, False, None, False, -1  # wide rows
    indices = make.indices(6, 14, dtype=torch.int32)
    yield make(6, 3), indices, offsets.int(), False, 0, False, make(14), False, -1

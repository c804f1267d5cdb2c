import numpy as np
import torch

from operators.record import FLOATS, TESTED_ELSEWHERE, record

# In test_random.py.
TESTED_ELSEWHERE.update(
    ["InplaceUniform", "InplaceNormal", "InplaceRandom", "Randperm", "Multinomial"],
    ["NormalFloatFloat", "NormalFloatTensor", "NormalTensorFloat", "NormalTensorTensor"],
    ["InplaceBernoulli", "InplaceBernoulliTensor", "DropoutGenMask", "DropoutGenMaskV2"],
    ["InplaceUniformTensor", "InplaceNormalTensor", "InplaceRandomTensor", "MultinomialTensor"],
    ["DropoutGenMaskV2Tensor", "SimThreadExponential"],
)


def do_mask(x, mask, prob):
    if mask.dtype != torch.bool:
        mask = torch.from_numpy(np.unpackbits(mask.numpy(), count=x.numel(), bitorder="little"))
    return x * mask.view(x.shape) * (1 / (1 - prob) if prob < 1 else 0)


@record("DropoutDoMask", do_mask, dtypes=FLOATS, in_float64=True)
def _(make):
    for x, prob, padding in [
        (make(5, 67), 0.1, 6),
        (make(3, 7, 101), 0.75, 0),
        (make(), 0.0, 15),
        (make(0, 3), 0.5, 0),
        (make(9), 1.0, 0),
        (make.extremes(), 0.5, 0),
    ]:
        yield x, make.indices(256, (x.numel() + 7) // 8 + padding, dtype=torch.uint8), prob
        yield x, make(*x.shape, dtype=torch.bool), prob

"""Copies into CPU tensors that are not contiguous, which older wheels get wrong."""

import pytest
import torch

pytestmark = pytest.mark.every_release


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.int64])
@pytest.mark.parametrize("non_blocking", [False, True])
def test_elements_keep_their_places(dtype, non_blocking):
    x = torch.arange(24.0).view(2, 3, 4)
    permuted = torch.zeros(4, 2, 3, dtype=dtype).permute(1, 2, 0)
    spaced = torch.zeros(2, 3, 8, dtype=dtype)[..., ::2]
    both = torch.zeros(2, 8, 3, dtype=dtype).mT[..., ::2]
    for target in (permuted, spaced, both):
        for source in (x, x[1]):
            assert target.copy_(source.npu(), non_blocking=non_blocking) is target
            torch.npu.synchronize()
            assert torch.equal(target, source.to(dtype).expand_as(target))

"""Copies into CPU tensors that are not contiguous."""

import pytest
import torch
import torch_npu

IS_FAULTY = torch_npu.__version__.partition("+")[0] in ("2.7.1", "2.9.0")
pytestmark = [pytest.mark.cure("permuted-download")] if IS_FAULTY else []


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

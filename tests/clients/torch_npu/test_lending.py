"""Which workspaces come from PyTorch's allocator."""

import pytest
import torch

pytestmark = pytest.mark.every_release

MIB = 1 << 20


@pytest.mark.parametrize(("rows", "tensors"), [(1000, 1), (MIB - 64, 1), (MIB, 2)])
def test_a_small_workspace_takes_no_tensor(rows, tensors):
    """Here the workspace has a byte for each diagonal."""
    x = torch.arange(2.0 * rows).reshape(rows, 2)
    given = x.npu()
    before = torch.npu.memory_stats()["allocation.all.allocated"]
    result = given.triu(-rows // 2)
    assert torch.npu.memory_stats()["allocation.all.allocated"] - before == tensors
    assert torch.equal(result.cpu(), x.triu(-rows // 2))

"""Narrow types must not go through a workspace of a wide one, eight times their size."""

import pytest
import torch

from operators import device
from pyacl import api


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int8, torch.int32])
def test_none_is_needed(dtype):
    device.start()
    code, shape = device.ACL_DTYPES[dtype], [1 << 33]
    x = api.aclCreateTensor(shape, code, None, 0, api.ACL_FORMAT_ND, shape, None)
    plans = [
        api.aclnnCumsumGetWorkspaceSize(x, 0, code, x),
        api.aclnnInplaceRandomGetWorkspaceSize(x, 0, 100, 1, 0),
    ]
    for _, executor in plans:
        api.aclDestroyAclOpExecutor(executor)
    api.aclDestroyTensor(x)
    assert [size for size, _ in plans] == [0, 0]

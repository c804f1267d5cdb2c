"""Random strided views of one buffer: broadcasts, reversals, interleaving and overlap."""

import itertools

import numpy as np
import pytest
import torch

from operators.device import run
from pyacl import AclError, api

ELEMENTS = 4096


def random_view(random, shape, *, spread):
    """Strides of any sign and order, and an offset that keeps the view in the buffer."""
    strides = random.integers(-spread, spread + 1, len(shape))
    if random.random() < 0.7:
        step = int(random.integers(1, 3))
        for axis in random.permutation(len(shape)):
            strides[axis] = step * random.choice([1, 1, -1])
            step = step * shape[axis] + int(random.integers(0, 2))
    below = sum(-s * (n - 1) for n, s in zip(shape, strides, strict=True) if s < 0)
    return [int(s) for s in strides], int(below + random.integers(0, 40))


def positions(shape, strides, offset):
    indices = itertools.product(*map(range, shape))
    return np.array([offset + np.dot(index, strides) for index in indices], int).reshape(shape)


@pytest.mark.parametrize("seed", range(4))
def test_result_is_as_if_inputs_were_read_first(seed):
    random = np.random.default_rng(seed)
    memory = api.aclrtMalloc(ELEMENTS * 4, api.ACL_MEM_MALLOC_HUGE_FIRST)
    workspace = api.aclrtMalloc(1 << 16, api.ACL_MEM_MALLOC_HUGE_FIRST)
    outcomes = set()
    for _ in range(250):
        shape = [int(n) for n in random.integers(1, 6, random.integers(0, 5))]
        views = [random_view(random, shape, spread=12) for _ in "xyz"]
        if random.random() < 0.2:
            views[0] = views[2]
        x, y, z = (positions(shape, *view) for view in views)
        host = random.integers(-1000, 1000, ELEMENTS, np.int32)
        api.aclrtMemcpy(memory, host.nbytes, host, host.nbytes, api.ACL_MEMCPY_HOST_TO_DEVICE)
        tensors = [
            api.aclCreateTensor(shape, api.ACL_INT32, *view, api.ACL_FORMAT_ND, [ELEMENTS], memory)
            for view in views
        ]
        if len(np.unique(z)) < z.size:
            with pytest.raises(AclError, match=r"z is written.*one address"):
                api.aclnnAddCustomGetWorkspaceSize(*tensors)
            outcomes.add("refused")
        else:
            size, executor = api.aclnnAddCustomGetWorkspaceSize(*tensors)
            clashes = any(np.isin(p, z).any() and not np.array_equal(p, z) for p in (x, y))
            assert (size > 0) == clashes, (shape, views)
            outcomes.add("copied" if clashes else "direct")
            api.aclnnAddCustom(workspace, size, executor, None)
            api.aclrtSynchronizeStream(None)
            host[z] = host[x] + host[y]
        result = np.empty_like(host)
        api.aclrtMemcpy(result, host.nbytes, memory, host.nbytes, api.ACL_MEMCPY_DEVICE_TO_HOST)
        np.testing.assert_array_equal(result, host, err_msg=f"{shape} {views}")
        for tensor in tensors:
            api.aclDestroyTensor(tensor)
    assert outcomes == {"refused", "copied", "direct"}
    api.aclrtFree(memory)
    api.aclrtFree(workspace)


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int16, torch.int32, torch.int64], ids=str)
@pytest.mark.parametrize("shape", [(8, 8), (16, 9), (33, 8), (75, 101), (70, 256)], ids=str)
def test_transposes_with_ragged_edges_and_crowded_rows(shape, dtype):
    x = torch.randperm(shape[0] * shape[1], generator=torch.Generator().manual_seed(0))
    x = x.view(shape).to(dtype)
    assert torch.equal(run("Permute", x, [1, 0], x.T)[0], x.T)

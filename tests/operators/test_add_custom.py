"""Exact sums at every awkward length and address. test_settings_matrix.py repeats them for each
instruction set and thread count."""

import ml_dtypes
import numpy as np
import pytest

from pyacl import api

DTYPES = {
    "float32": (np.float32, api.ACL_FLOAT),
    "float16": (np.float16, api.ACL_FLOAT16),
    "bfloat16": (ml_dtypes.bfloat16, api.ACL_BF16),
    "int32": (np.int32, api.ACL_INT32),
}
WIDTHS = [4, 8, 16, 32, 64, 128, 1024]
SHORT = sorted({0, 1, 2, *(width + step for width in WIDTHS for step in (-1, 0, 1))})
GUARD = 64


def check_sums(dtype, acl_dtype, length, shift, in_place):
    """x, y and z start `shift` bytes past a cache line."""
    random = np.random.default_rng(length)
    x, y = ((random.random(length, np.float32) * 99 + 1).astype(dtype) for _ in "xy")
    size = GUARD + shift + x.nbytes + GUARD
    inside = slice(GUARD + shift, size - GUARD)
    image = np.full(size, 0xA5, np.uint8)
    buffers, tensors = [], []
    for values in (x, y, np.zeros_like(x)):
        image[inside] = values.view(np.uint8)
        buffers.append(api.aclrtMalloc(size, api.ACL_MEM_MALLOC_HUGE_FIRST))
        api.aclrtMemcpy(buffers[-1], size, image, size, api.ACL_MEMCPY_HOST_TO_DEVICE)
        view = [length], acl_dtype, None, 0, api.ACL_FORMAT_ND, [length]
        tensors.append(api.aclCreateTensor(*view, buffers[-1] + inside.start))
    out = 0 if in_place else 2
    workspace_size, executor = api.aclnnAddCustomGetWorkspaceSize(*tensors[:2], tensors[out])
    assert workspace_size == 0
    api.aclnnAddCustom(None, 0, executor, None)
    api.aclrtSynchronizeStream(None)
    result = np.empty_like(image)
    api.aclrtMemcpy(result, size, buffers[out], size, api.ACL_MEMCPY_DEVICE_TO_HOST)
    image[inside] = (x + y).view(np.uint8)
    assert np.array_equal(result, image), (length, shift, in_place)
    for buffer, tensor in zip(buffers, tensors, strict=True):
        api.aclDestroyTensor(tensor)
        api.aclrtFree(buffer)


@pytest.mark.parametrize("name", DTYPES)
def test_short(name):
    for length in SHORT:
        for shift in (0, 1, 4):
            for in_place in (False, True):
                check_sums(*DTYPES[name], length, shift, in_place)


@pytest.mark.parametrize("name", DTYPES)
@pytest.mark.parametrize(("length", "shift"), [(9_000_000, 0), (9_000_001, 4), (500_003, 1)])
def test_long(name, length, shift):
    check_sums(*DTYPES[name], length, shift, in_place=length < 9_000_000)

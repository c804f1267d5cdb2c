"""How much workspace plans ask for."""

import math

import pytest
import torch

from operators import device
from pyacl import api

MIB = 1 << 20


def tensor(*shape, dtype=api.ACL_FLOAT, step=1):
    """A descriptor with no memory, which is enough to plan with."""
    strides = [step * math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    storage = [step * math.prod(shape)]
    return api.aclCreateTensor(shape, dtype, strides, 0, api.ACL_FORMAT_ND, storage, None)


def tensors(count, *shape, **options):
    return api.aclCreateTensorList([tensor(*shape, **options) for _ in range(count)])


def workspace(name, *arguments):
    size, executor = getattr(api, f"aclnn{name}GetWorkspaceSize")(*arguments)
    api.aclDestroyAclOpExecutor(executor)
    return size


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int8, torch.int32])
def test_none_is_needed(dtype):
    """Narrow types must not go through a workspace of a wide one, eight times their size."""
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


@pytest.mark.parametrize("members", [1, 2000])
def test_a_list_needs_room_for_one_member(members):
    device.start()
    gradients = tensors(members, 512, 512, step=2)
    assert workspace("ForeachNonFiniteCheckAndUnscale", gradients, tensor(1), tensor(1)) == MIB


def test_a_chain_needs_room_for_its_widest_step():
    """Four indices become one offset by way of ten temporaries of 1 MiB, three at a time."""
    device.start()
    count = MIB // 8
    indices = tensors(4, count, dtype=api.ACL_INT64)
    assert workspace("Index", tensor(8, 8, 8, 8), indices, tensor(count)) < 4 * MIB


def test_gradients_take_turns_with_their_staged_images():
    device.start()
    images, filters = (8, 64, 56, 56), (64, 1, 3, 3)
    bias, ones, zeros = (api.aclCreateIntArray(values) for values in ([64], [1, 1], [0, 0]))
    inputs = tensor(*images), tensor(*images), tensor(*filters)
    options = bias, ones, ones, ones, False, zeros, 64, api.aclCreateBoolArray([True] * 3), 0
    outputs = tensor(*images), tensor(*filters), tensor(64)
    image_bytes = 4 * math.prod(images)
    assert workspace("ConvolutionBackward", *inputs, *options, *outputs) < 2.1 * image_bytes


def test_distances_between_a_few_points_need_less_than_their_batch():
    device.start()
    points = tensor(MIB // 64, 2, 8)
    assert workspace("Cdist", points, points, 2.0, 0, tensor(MIB // 64, 2, 2)) < MIB / 2

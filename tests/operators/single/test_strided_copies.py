"""AsStrided, Transpose and ViewCopy on random views, byte for byte against NumPy."""

import math

import numpy as np
import pytest
import torch

from pyacl import AclError

DTYPES = [torch.uint8, torch.bfloat16, torch.float32, torch.int64, torch.complex128]
each_size = pytest.mark.parametrize("dtype", DTYPES, ids=lambda dtype: f"{dtype.itemsize}-byte")


def random_storage(random, elements, dtype):
    return torch.from_numpy(random.integers(0, 256, elements * dtype.itemsize, np.uint8)).view(
        dtype
    )


def raw(tensor):
    """As opaque elements, so that a NaN equals itself."""
    flat = tensor.reshape(-1).view(torch.uint8).numpy()
    return flat.view(f"V{tensor.itemsize}").reshape(tensor.shape)


def numpy_view(storage, shape, strides, offset):
    steps = [stride * storage.itemsize for stride in strides]
    return np.lib.stride_tricks.as_strided(raw(storage)[offset:], shape, steps)


def random_shape(random, rank):
    """Some are empty, some of a few bytes, and some of several tiles."""
    longest = round(random.choice([4, 300, 30_000]) ** (1 / max(rank, 1))) + 1
    return [int(n) for n in random.integers(random.random() > 0.1, longest + 1, rank)]


def separate_strides(random, shape):
    """The axes in any order, some with gaps."""
    strides, step = [0] * len(shape), 1
    for axis in random.permutation(len(shape)):
        strides[axis] = step = step * int(random.choice([1, 1, 1, 2]))
        step = step * max(shape[axis], 1) + int(random.choice([0, 0, 3]))
    return strides


def source_strides(random, shape):
    """Also zero, overlapping and negative."""
    return [
        int(random.choice([stride, stride, stride, 0, 1, -stride]))
        for stride in separate_strides(random, shape)
    ]


def placed(random, shape, strides, dtype):
    """A storage that the view reaches the very end of, and the view's offset."""
    reaches = [max(n - 1, 0) * stride for n, stride in zip(shape, strides, strict=True)]
    offset = int(random.integers(0, 70)) - sum(min(reach, 0) for reach in reaches)
    end = offset + sum(max(reach, 0) for reach in reaches) + 1
    return random_storage(random, end, dtype), offset


def constants(call, *values):
    return [call.input(value, "host") for value in values]


def as_strided(call, storage, shape, strides, offset):
    inputs = [call.input(storage), *constants(call, shape, strides, offset)]
    return call.run("AsStrided", inputs, call.output(torch.empty(shape, dtype=storage.dtype)))


def transpose(call, x, order):
    inputs = [call.input(x), *constants(call, order)]
    return call.run("Transpose", inputs, call.output(x.permute(order)))


@each_size
def test_as_strided_and_the_route_through_transpose(call, dtype):
    random = np.random.default_rng(dtype.itemsize)
    for rank in [*range(9), *range(9), *[2] * 8]:
        shape = random_shape(random, rank)
        strides = source_strides(random, shape)
        storage, offset = placed(random, shape, strides, dtype)
        wanted = numpy_view(storage, shape, strides, offset).tobytes()
        direct = as_strided(call, storage, shape, strides, offset)
        assert raw(direct).tobytes() == wanted, (shape, strides, offset)

        order = sorted(range(rank), key=lambda axis: -strides[axis])
        ordered = [[values[axis] for axis in order] for values in (shape, strides)]
        gathered = as_strided(call, storage, *ordered, offset)
        restored = transpose(call, gathered, [order.index(axis) for axis in range(rank)])
        assert raw(restored).tobytes() == wanted, (shape, strides, offset)


@each_size
@pytest.mark.parametrize("one_storage", [False, True])
def test_view_copy_writes_its_view_and_nothing_else(call, dtype, one_storage):
    random = np.random.default_rng(dtype.itemsize)
    for rank in [*range(9), *range(4), *range(4)]:
        shape = random_shape(random, rank)
        to_strides, from_strides = separate_strides(random, shape), source_strides(random, shape)
        target, to_offset = placed(random, shape, to_strides, dtype)
        source, from_offset = placed(random, shape, from_strides, dtype)
        if one_storage:
            target = source = max(target, source, key=len)
        to_view, from_view = (shape, to_strides, to_offset), (shape, from_strides, from_offset)
        wanted = target.clone()
        numpy_view(wanted, *to_view)[...] = numpy_view(source, *from_view)

        dst = call.input(target)
        src = dst if one_storage else call.input(source)
        inputs = [dst, *constants(call, *to_view), src, *constants(call, *from_view)]
        got = call.run("ViewCopy", inputs, dst)
        assert raw(got).tobytes() == raw(wanted).tobytes(), (to_view, from_view)


@pytest.mark.parametrize(
    ("shape", "strides", "offset"),
    [([3, 4], [4, 1], 1), ([3], [-1], 1), ([], [], 12), ([2], [1], -1), ([3, 3], [2**62] * 2, 0)],
)
def test_a_view_that_leaves_its_storage_is_refused(call, shape, strides, offset):
    storage, view = torch.zeros(12), (shape, strides, offset)
    with pytest.raises(AclError, match="leaves x, which has 12 elements"):
        as_strided(call, storage, *view)
    dst, src = call.input(storage), call.input(torch.ones(math.prod(shape)))
    inputs = [dst, *constants(call, *view), src, *constants(call, shape, [0] * len(shape), 0)]
    with pytest.raises(AclError, match="which has 12 elements"):
        call.run("ViewCopy", inputs, dst)
    assert torch.equal(dst.read(), storage)

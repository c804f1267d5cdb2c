"""Quantised and prepared weights: what a record cannot describe, such as int4."""

import contextlib

import pytest
import torch

from operators.device import Buffer, run
from operators.record import Maker
from operators.records.matmul import SUMS, quantized_product
from pyacl import AclError, api


@pytest.fixture
def cleanup():
    with contextlib.ExitStack() as stack:
        yield stack


def upload(cleanup, value, layout="contiguous"):
    return Buffer(cleanup, value.shape, value.dtype, layout, value)


def own(cleanup, handle):
    cleanup.callback(api.aclDestroyTensor, handle)
    return handle


def describe(cleanup, address, shape, dtype, strides, offset=0, layout=api.ACL_FORMAT_ND):
    return own(cleanup, api.aclCreateTensor(shape, dtype, strides, offset, layout, [], address))


def launch(cleanup, name, *arguments):
    size, executor = getattr(api, f"aclnn{name}GetWorkspaceSize")(*arguments)
    workspace = api.aclrtMalloc(size + 1, api.ACL_MEM_MALLOC_HUGE_FIRST)
    cleanup.callback(api.aclrtFree, workspace)
    getattr(api, f"aclnn{name}")(workspace, size, executor, None)
    api.aclrtSynchronizeStream(None)


def multiply(cleanup, x, weight, scales):
    """With groups of 32, and a weight that is already described."""
    y = Buffer(cleanup, (len(x), scales.shape[1]), x.dtype, "contiguous")
    buffers = upload(cleanup, x), upload(cleanup, scales, "transposed"), y
    x, scales, out = (own(cleanup, buffer.describe()) for buffer in buffers)
    launch(cleanup, "WeightQuantBatchMatmulV2", x, weight, scales, *[None] * 4, 32, out)
    return y.read("y", written=True)


@pytest.mark.parametrize("by_columns", [True, False])
@pytest.mark.parametrize("rows", [1, 5, 30])
@pytest.mark.parametrize(("depth", "columns"), [(32, 2), (608, 38), (70, 18), (4160, 6)])
def test_int4_weights(cleanup, rows, depth, columns, by_columns):
    make = Maker(torch.float16, "int4")
    x = make(rows, depth, low=-1, high=1)
    values = make(depth, columns, low=-8, high=8, dtype=torch.int8)
    scales = make(-(-depth // 32), columns, low=-1 / 8, high=1 / 8)
    flat = (values.T if by_columns else values).flatten()
    packed = upload(cleanup, flat[::2] & 15 | flat[1::2] << 4)
    strides = (1, depth) if by_columns else (columns, 1)
    weight = describe(
        cleanup, packed.address, values.shape, api.ACL_INT4, strides, 2 * packed.offset
    )
    expected = quantized_product(x.double(), values, scales.double(), *[None] * 4, 32)
    rtol, atol = SUMS[torch.float16]
    actual = multiply(cleanup, x, weight, scales)
    torch.testing.assert_close(actual.double(), expected, rtol=rtol, atol=atol)


def allocate(cleanup, size):
    address = api.aclrtMalloc(size, api.ACL_MEM_MALLOC_HUGE_FIRST)
    cleanup.callback(api.aclrtFree, address)
    api.aclrtMemset(address, size, 0x11, size)
    return address


@pytest.mark.parametrize("by_columns", [True, False])
@pytest.mark.parametrize(("depth", "columns"), [(64, 18), (2, 18), (64, 2)])
def test_int4_weights_that_the_output_overwrites(cleanup, depth, columns, by_columns):
    make = Maker(torch.float32, "int4")
    x, values = make(17, depth).round(), make(depth, columns, low=-8, high=8, dtype=torch.int8)
    flat = (values.T if by_columns else values).flatten()
    packed, y = flat[::2] & 15 | flat[1::2] << 4, torch.empty(17, columns)
    address = allocate(cleanup, y.nbytes)
    api.aclrtMemcpy(address, y.nbytes, packed.numpy(), len(packed), api.ACL_MEMCPY_HOST_TO_DEVICE)
    strides = (1, depth) if by_columns else (columns, 1)
    weight = describe(cleanup, address, values.shape, api.ACL_INT4, strides)
    out = describe(cleanup, address, y.shape, api.ACL_FLOAT, y.stride())
    left, scales = (
        own(cleanup, upload(cleanup, each).describe())
        for each in (x, torch.ones(-(-depth // 32), columns))
    )
    launch(cleanup, "WeightQuantBatchMatmulV2", left, weight, scales, *[None] * 4, 32, out)
    api.aclrtMemcpy(y.numpy(), y.nbytes, address, y.nbytes, api.ACL_MEMCPY_DEVICE_TO_HOST)
    assert torch.equal(y, x @ values.float())


def test_int4_bounds_count_half_bytes(cleanup):
    address = allocate(cleanup, 64 * 64 // 2)
    x, scales = torch.ones(1, 64), torch.ones(2, 64)
    weight = describe(cleanup, address, (64, 64), api.ACL_INT4, (1, 64))
    assert torch.equal(multiply(cleanup, x, weight, scales), torch.full((1, 64), 64.0))
    too_far = describe(cleanup, address, (64, 64), api.ACL_INT4, (1, 64), offset=2)
    with pytest.raises(AclError, match=r"weight.*2,?048"):
        multiply(cleanup, x, too_far, scales)


@pytest.mark.parametrize(("strides", "offset"), [((1, 33), 0), ((2, 64), 0), ((1, 32), 1)])
def test_int4_views_that_split_bytes_are_refused(cleanup, strides, offset):
    weight = describe(cleanup, allocate(cleanup, 256), (32, 4), api.ACL_INT4, strides, offset)
    with pytest.raises(AclError, match=r"weight is int4.*split bytes"):
        multiply(cleanup, torch.ones(1, 32), weight, torch.ones(1, 4))


def test_other_operators_refuse_int4(cleanup):
    a, b = (describe(cleanup, allocate(cleanup, 4), (8,), api.ACL_INT4, (1,)) for _ in range(2))
    assert api.aclGetDataType(a) == api.ACL_INT4
    assert list(api.aclGetViewShape(a)) == [8]
    with pytest.raises(AclError, match="has dtype int4"):
        api.aclnnInplaceCopyGetWorkspaceSize(a, b)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({1: torch.ones(32, 3, dtype=torch.int8)}, "weight has the shape.*64 rows"),
        ({2: torch.ones(1, 3)}, r"antiquantScale has the shape.*\[2, 3\]"),
        ({3: torch.ones(2, 4)}, "antiquantOffset has the shape"),
        ({4: torch.ones(4)}, "quantScale has the shape"),
        ({5: torch.ones(3)}, "quantOffset is given"),
        ({6: torch.ones(4)}, "bias has the shape"),
        ({7: 48}, "antiquantGroupSize is 48"),
    ],
)
def test_refusals_name_the_argument(changes, message):
    weight = torch.ones(64, 3, dtype=torch.int8)
    good = [torch.ones(1, 64), weight, torch.ones(2, 3), *[None] * 4, 32, torch.ones(1, 3)]
    with pytest.raises(AclError, match=message):
        run("WeightQuantBatchMatmulV2", *(changes.get(i, value) for i, value in enumerate(good)))


def test_a_prepared_weight_multiplies_as_fractal_nz(cleanup):
    make = Maker(torch.float32, "nz")
    x, values = make(3, 20).round(), make(35, 20).round().half()
    shape = api.aclCreateIntArray([35, 20])
    cleanup.callback(api.aclDestroyIntArray, shape)
    assert api.aclnnCalculateMatmulWeightSizeV2(shape, api.ACL_FLOAT16) == values.nbytes
    stored, y = upload(cleanup, values), upload(cleanup, torch.zeros(3, 35))
    launch(cleanup, "TransMatmulWeight", own(cleanup, stored.describe()))
    view = (20, 35), api.ACL_FLOAT16, (1, 20), stored.offset, api.ACL_FORMAT_FRACTAL_NZ
    left, out = own(cleanup, upload(cleanup, x).describe()), own(cleanup, y.describe())
    launch(cleanup, "Mm", left, describe(cleanup, stored.address, *view), out, 2)
    assert torch.equal(y.read("out", written=True), x @ values.float().T)


@pytest.mark.parametrize("layout", ["contiguous", "transposed"])
def test_ffn_dequantises_in_float16(layout):
    """Both products are with the identity, so the result is the first weight."""
    generator = torch.manual_seed(0)
    weight = torch.randint(1, 128, (32, 32), dtype=torch.int8, generator=generator)
    scale, offset = torch.rand(2, 32, generator=generator).half()
    x, ones = torch.eye(32).half(), torch.ones(32).half()
    terms = *[None] * 7, scale, ones, offset, 0 * ones
    values = x, weight, x.to(torch.int8), *terms, "relu", 0, False, x
    (y,) = run("FFNV2", *values, layout=layout)
    assert torch.equal(y, (weight.half() + offset) * scale)
    assert not torch.equal(y, ((weight + offset.double()) * scale).half())

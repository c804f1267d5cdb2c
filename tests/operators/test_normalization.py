"""Softmax and the normalisations where accuracy is at risk, and their refusals."""

import contextlib
import math

import pytest
import torch
from torch.testing import assert_close

from operators.device import Buffer, run
from operators.record import HALVES, Maker
from pyacl import AclError, api


@pytest.fixture
def make():
    return Maker(torch.float32, "normalization")


@pytest.mark.parametrize("dtype", [torch.float32, *HALVES])
def test_softmax_of_a_vocabulary_is_accurate_in_float32(make, dtype):
    x = make(2, 50257, dtype=dtype)
    x[1, 100:] = -math.inf
    for name, reference in (("Softmax", torch.softmax), ("LogSoftmax", torch.log_softmax)):
        (y,) = run(name, x, 1, x.float())
        assert_close(y.double(), reference(x.double(), 1), rtol=1e-6, atol=0)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize(("dim", "repeats"), [(1, 1), (0, 1), (1, 80)])
def test_softmax_and_its_gradient_keep_subnormal_results(dtype, dim, repeats):
    x = torch.tensor([0, *[-math.inf, -1e4, *range(-110, -56)] * repeats], dtype=dtype)
    x = torch.stack([x, x.flip(0)], 1 - dim)
    info = torch.finfo(dtype)
    limits = {"rtol": 2 * info.eps, "atol": info.tiny * info.eps}
    assert_close(run("Softmax", x, dim, x)[0].double(), x.double().softmax(dim), **limits)
    grad = (x == 0).to(dtype)
    (found,) = run("LogSoftmaxBackward", grad, x, dim, x)
    assert_close(found.double(), grad - x.double().exp(), **limits)


@pytest.mark.parametrize("shape", [(16, 32, 784), (64, 32, 49), (256, 32, 3)])
@pytest.mark.parametrize("groups", [None, 8, 32])
def test_the_weights_gradient_is_about_as_accurate_as_pytorchs(make, shape, groups):
    """A gradient whose own mean is not zero magnifies the error of the saved mean."""
    x, grad, weight = make(*shape), make(*shape, low=0), torch.ones(32)

    def reference(dtype):
        own, wide = weight.to(dtype, copy=True).requires_grad_(), x.to(dtype)
        if groups:
            out = torch.group_norm(wide, groups, own, own.detach())
        else:
            out = torch.nn.functional.batch_norm(wide, None, None, own, training=True)
        return torch.autograd.grad(out, own, grad.to(dtype))[0]

    wanted = [False, True, False], None, weight, None
    if groups:
        room = torch.empty(shape[0], groups)
        saved = run("GroupNorm", x, None, None, *shape, groups, 1e-5, x, room, room)[1:]
        found = run("GroupNormBackward", grad, x, *saved, weight, *shape, groups, *wanted)[1]
    else:
        saved = run("BatchNorm", x, *[None] * 4, True, 0.1, 1e-5, x, weight, weight)[3:]
        found = run("BatchNormBackward", grad, x, weight, None, None, *saved, True, 1e-5, *wanted)[
            1
        ]
    exact = reference(torch.float64)
    assert (found - exact).norm() < 2 * (reference(torch.float32) - exact).norm()


def test_a_large_mean_does_not_cancel_the_variance(make):
    x = make(4, 3, 1000) + 1e4
    rows, channels = torch.empty(4, 3, 1), torch.empty(3)
    rstd = run("LayerNorm", x, [1000], None, None, 0.0, x, rows, rows)[2]
    assert_close(rstd, x.double().var(2, correction=0, keepdim=True).rsqrt().float())
    rstd = run("BatchNorm", x, None, None, None, None, True, 0.1, 0.0, x, channels, channels)[4]
    assert_close(rstd, x.double().var((0, 2), correction=0).rsqrt().float())


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, *HALVES])
@pytest.mark.parametrize("shape", [(3, 19, 131), (2, 1, 1100), (201, 19), (130, 300), (3, 5, 49)])
@pytest.mark.parametrize("training", [True, False])
def test_batch_norm_of_channels_in_parts(make, dtype, shape, training):
    x, grad = make(*shape), make(*shape)
    x[0] += 3  # so that the parts' means differ
    x[-1].view(-1)[:16] -= 50  # and one's first elements are far from its mean
    x, grad = x.to(dtype), grad.to(dtype)
    real = torch.promote_types(dtype, torch.float32)
    weight, bias, *running = (make(shape[1], low=0.5).to(real) for _ in range(4))
    wide = [each.double().clone() for each in (x, weight, bias, *running)]
    y, *saved = torch.native_batch_norm(
        *(t.requires_grad_() for t in wide[:3]), *wide[3:], training, 0.25, 1e-5
    )
    grads = torch.autograd.grad(y, wide[:3], grad.double())
    room = [bias, bias] if training else [None, None]
    found = run("BatchNorm", x, weight, bias, *running, training, 0.25, 1e-5, x, *room)
    expected = *wide[3:], y, *(saved if training else [])
    for got, value in zip(found, expected, strict=False):
        assert_close(got, value.detach().to(got.dtype))
    rest = *running, *found[3:], training, 1e-5, [True] * 3
    found = run("BatchNormBackward", grad, x, weight, *rest, x, weight, bias)
    assert_close(found[0], grads[0].to(dtype))
    for got, value in zip(found[1:], grads[1:], strict=True):
        assert (got - value).norm() < 8 * torch.finfo(real).eps * value.norm()


@pytest.mark.parametrize("shape", [(3, 2, 771), (3, 2, 49), (201, 2)])
def test_a_constant_channel_gives_zeros(shape):
    x = torch.full(shape, 1234.567)
    assert not run("BatchNorm", x, *[None] * 4, True, 0.1, 1e-12, x, None, None)[2].any()


def test_a_long_batch_of_short_runs_is_summed_accurately():
    make = Maker(torch.float32, "normalization")  # the same draw each time that it is run
    x, channels = make(300_000, 1, 2), torch.empty(1)
    rstd = run("BatchNorm", x, None, None, None, None, True, 0.1, 0.0, x, channels, channels)[4]
    assert_close(rstd, x.double().var((0, 2), correction=0).rsqrt().float(), rtol=3e-7, atol=0)


def test_a_constant_row_gives_zeros():
    x = torch.full((2, 771), 1234.567)
    assert not run("LayerNorm", x, [771], None, None, 1e-12, x, None, None)[0].any()


def test_an_empty_batch_leaves_the_running_statistics(make):
    x, running = make(0, 3, 4), [make(3), make(3)]
    results = run("BatchNorm", x, None, None, *running, True, 0.1, 1e-5, x, make(3), make(3))
    assert_close(results[:2], running, rtol=0, atol=0)


def group_norm_into_one_block(x, groups, distance, block_size, workspace_offset=None):
    """The output, and the block's bytes. The statistics begin it, `distance` bytes apart."""
    with contextlib.ExitStack() as cleanup:
        source = Buffer(cleanup, x.shape, x.dtype, "contiguous", x)
        out = Buffer(cleanup, x.shape, x.dtype, "contiguous")
        block = api.aclrtMalloc(block_size, api.ACL_MEM_MALLOC_HUGE_FIRST)
        cleanup.callback(api.aclrtFree, block)
        workspace = Buffer(cleanup, [1 << 13], torch.uint8, "contiguous").start
        shape = [len(x), groups]
        view = shape, api.ACL_FLOAT, None, 0, api.ACL_FORMAT_ND, shape
        tensors = [source.describe(), out.describe()]
        tensors += [api.aclCreateTensor(*view, block + offset) for offset in (0, distance)]
        for tensor in tensors:
            cleanup.callback(api.aclDestroyTensor, tensor)
        size, executor = api.aclnnGroupNormGetWorkspaceSize(
            tensors[0], None, None, *x.shape, groups, 1e-5, *tensors[1:]
        )
        workspace = workspace if workspace_offset is None else block + workspace_offset
        api.aclnnGroupNorm(workspace, size, executor, None)
        api.aclrtSynchronizeStream(None)
        image = torch.empty(block_size, dtype=torch.uint8)
        api.aclrtMemcpy(
            image.data_ptr(), block_size, block, block_size, api.ACL_MEMCPY_DEVICE_TO_HOST
        )
        return out.read("out", written=True), image


@pytest.mark.parametrize(
    ("block_size", "workspace_offset"), [(1 << 13, None), (1 << 13, 256), (256, None)]
)
def test_group_norm_writes_statistics_that_are_laid_out_as_by_llama_cpp(
    make, block_size, workspace_offset
):
    """Its pools put the workspace, or the allocation's end, two bytes on for each element."""
    x, count = make(2, 128, 5), 128
    out, image = group_norm_into_one_block(x, 64, count, block_size, workspace_offset)
    expected, mean, rstd = torch.native_group_norm(x, None, None, *x.shape, 64, 1e-5)
    assert_close(out, expected)
    both = torch.cat([mean.flatten()[: count // 4], rstd.flatten()])[: block_size // 4]
    assert_close(image.view(torch.float32)[: len(both)], both)


@pytest.mark.parametrize("distance", [0, 4, 256, 508])
def test_group_norm_refuses_statistics_that_overlap_otherwise(make, distance):
    with pytest.raises(AclError, match="meanOut and rstdOut overlap"):
        group_norm_into_one_block(make(2, 128, 5), 64, distance, 1 << 13)


def test_refusals_name_the_argument(make):
    x, s = make(2, 6), make(2, 1)
    backward = "LayerNormBackward", x, x, [6], s, s, None, None
    for message, *call in [
        ("normalizedShape is", "LayerNorm", x, [5], None, None, 0.1, x, s, s),
        ("weight has", "LayerNorm", x, [6], make(5), None, 0.1, x, s, s),
        ("outputMask has 1", *backward, [True], x, None, None),
        (r"outputMask\[1\]", *backward, [True] * 3, x, None, None),
        ("runningMean or", "BatchNorm", x, None, None, None, None, False, 0.1, 0.1, x, None, None),
        ("runningVar has", "BatchNorm", x, None, None, make(6), s, True, 0.1, 0.1, x, None, None),
        ("groups is 4", "GroupNorm", x, None, None, 2, 6, 1, 4, 0.1, x, None, None),
        ("as many elements", "GroupNorm", x, None, None, 2, 6, 9, 2, 0.1, x, None, None),
        ("output has", "SoftmaxBackward", x, s, 1, x),
        ("dim is 2", "Softmax", x, 2, x),
    ]:
        with pytest.raises(AclError, match=message):
            run(*call)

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


def test_a_large_mean_does_not_cancel_the_variance(make):
    x = make(4, 3, 1000) + 1e4
    rows, channels = torch.empty(4, 3, 1), torch.empty(3)
    rstd = run("LayerNorm", x, [1000], None, None, 0.0, x, rows, rows)[2]
    assert_close(rstd, x.double().var(2, correction=0, keepdim=True).rsqrt().float())
    rstd = run("BatchNorm", x, None, None, None, None, True, 0.1, 0.0, x, channels, channels)[4]
    assert_close(rstd, x.double().var((0, 2), correction=0).rsqrt().float())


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


def test_group_norm_leaves_overlapping_statistics_unwritten(make):
    """As llama.cpp passes them: the second also runs past the end of the allocation."""
    x, samples, groups = make(2, 64, 5), 2, 64
    with contextlib.ExitStack() as cleanup:
        source = Buffer(cleanup, x.shape, x.dtype, "contiguous", x)
        out, spare = (Buffer(cleanup, n, x.dtype, "contiguous") for n in (x.shape, [1 << 10]))
        workspace = Buffer(cleanup, [1 << 12], torch.uint8, "contiguous")
        shape, end = [samples, groups], spare.address + spare.size
        view = shape, api.ACL_FLOAT, None, 0, api.ACL_FORMAT_ND, shape
        tensors = [source.describe(), out.describe()]
        tensors += [api.aclCreateTensor(*view, end - n * samples * groups) for n in (4, 3)]
        for tensor in tensors:
            cleanup.callback(api.aclDestroyTensor, tensor)
        size, executor = api.aclnnGroupNormGetWorkspaceSize(
            tensors[0], None, None, *x.shape, groups, 1e-5, *tensors[1:]
        )
        api.aclnnGroupNorm(workspace.start, size, executor, None)
        api.aclrtSynchronizeStream(None)
        assert_close(out.read("out", written=True), torch.group_norm(x, groups))
        spare.read("the statistics", written=False)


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

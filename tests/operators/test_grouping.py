"""Operators whose results' lengths depend on the data, and the faults of those that count."""

import contextlib

import pytest
import torch

from operators.compare import assert_matches
from operators.device import LAYOUTS, Buffer, _launch, run
from operators.record import REALS, Maker
from pyacl import AclError, api


def run_unique(name, x, options, layout, inverse_shape, outputs=3):
    """The outputs, in the shapes that the launch gave them."""
    with contextlib.ExitStack() as cleanup:
        buffers = [
            Buffer(cleanup, x.shape, x.dtype, layout, x),
            Buffer(cleanup, [x.numel()], x.dtype, "contiguous"),
            Buffer(cleanup, inverse_shape, torch.int64, layout),
            Buffer(cleanup, [x.numel()], torch.int64, "contiguous"),
        ][: 1 + outputs]
        handles = [buffer.describe() for buffer in buffers]
        for handle in handles:
            cleanup.callback(api.aclDestroyTensor, handle)
        planned = getattr(api, f"aclnn{name}GetWorkspaceSize")(handles[0], *options, *handles[1:])
        _launch(name, *planned, cleanup)
        shapes = [torch.Size(api.aclGetViewShape(handle)) for handle in handles[1:]]
        return [
            buffer.read("an output", written=True).flatten()[: shape.numel()].reshape(shape)
            for buffer, shape in zip(buffers[1:], shapes, strict=True)
        ]


@pytest.mark.parametrize("dtype", REALS)
def test_unique_elements(dtype):
    make = Maker(dtype, "unique")
    extremes = make.extremes().repeat_interleave(2)
    samples = [make(), make(0, 3), make(9, 40), make(3, 70, dtype=torch.int8).to(dtype)]
    for turn, x in enumerate([*samples, extremes[extremes == extremes]]):
        layout = LAYOUTS[turn % len(LAYOUTS)]
        expected = list(torch.unique(x, return_inverse=True, return_counts=True))
        assert_matches(run_unique("Unique2", x, [True] * 3, layout, x.shape), expected)
        assert_matches(run_unique("Unique", x, [True] * 2, layout, x.shape, 2), expected[:2])
        found = run_unique("UniqueConsecutive", x, [True, True, 1000], layout, x.shape)
        runs = torch.unique_consecutive(x, True, True)
        assert_matches(found, list(runs))
        found = run_unique("UniqueConsecutive", x, [False, True, 1000], layout, [0])
        assert_matches(found[::2], list(runs[::2]))


@pytest.mark.parametrize("dtype", REALS)
def test_unique_slices(dtype):
    make = Maker(dtype, "slices")
    cases = [((70, 3), 0), ((2, 37, 2), 1), ((2, 9), -1), ((11,), 0), ((1, 4), 0), ((2, 0), 1)]
    for turn, (shape, dim) in enumerate(cases):
        x = make(*shape, low=-1, high=1, dtype=torch.int8).to(dtype)
        layout = LAYOUTS[turn % len(LAYOUTS)]
        found = run_unique("UniqueDim", x, [True, True, dim], layout, [shape[dim]])
        assert_matches(found, list(torch.unique(x, True, True, True, dim)))
        found = run_unique("UniqueConsecutive", x, [True, True, dim], layout, [shape[dim]])
        assert_matches(found, list(torch.unique_consecutive(x, True, True, dim)))


def test_each_nan_is_unique_and_unwanted_outputs_may_be_empty():
    x = torch.tensor([torch.nan, 1, torch.nan, 1])
    values, _ = run_unique("Unique", x, [True, False], "contiguous", [0], 2)
    assert_matches(values, torch.tensor([1, torch.nan, torch.nan]))


def test_bad_data_is_named():
    two = torch.tensor([0, 2])
    with pytest.raises(AclError, match="self holds 2 at position 1"):
        run("Bincount", two, None, 0, two)
    with pytest.raises(AclError, match="range is from 0 to inf"):
        run("Histc", torch.tensor([0, torch.inf]), 2, 0, 0, torch.ones(2))
    with pytest.raises(AclError, match="index has dtype uint8"):
        run("Gather", torch.ones(3), 0, two.byte(), torch.ones(2))
    options, outputs = [False, 0, False, None, False, -1], [torch.ones(2, 1), two, two, two]
    with pytest.raises(AclError, match="offsets holds 4 at position 1"):
        run("EmbeddingBag", torch.ones(3, 1), two, 2 * two, *options, *outputs)

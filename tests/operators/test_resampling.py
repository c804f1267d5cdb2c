"""Extreme coordinates and bad options, which the records do not reach."""

import math

import pytest
import torch

from operators.device import run
from pyacl import AclError

IMAGE = torch.arange(1.0, 13).reshape(1, 1, 3, 4)
GRID = torch.zeros(1, 3, 4, 2)


@pytest.mark.parametrize("mode", range(3))
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_points_far_outside_or_not_finite_sample_zeros(mode, dtype):
    far = torch.tensor([1e30, -1e30, math.inf, -math.inf, math.nan], dtype=dtype)
    grid = torch.stack([far, torch.zeros_like(far)], -1)[None, None]
    out = torch.ones(1, 1, 1, 5, dtype=dtype)
    (got,) = run("GridSampler2D", IMAGE.to(dtype), grid, mode, 0, False, out)
    assert got.flatten().tolist() == [0] * 5


@pytest.mark.parametrize(
    ("message", "name", "arguments"),
    [
        ("interpolationMode is 3", "GridSampler2D", (GRID, 3, 0, False)),
        ("paddingMode is -1", "GridSampler2D", (GRID, 0, -1, False)),
        ("grid has the shape", "GridSampler2D", (GRID[..., :1], 0, 0, False)),
        ("outputSize is", "UpsampleBilinear2d", ([0, 4], False, 0, 0)),
        ("gradOutput has", "UpsampleNearest2dBackward", ([3, 5], [1, 1, 3, 4], 0, 0)),
        ("inputSize has", "UpsampleNearest2dBackward", ([3, 4], [3, 4], 0, 0)),
        ("gradOutput has", "ReflectionPad2dBackward", (IMAGE, [1, 1, 1, 1])),
        ("groups is 0", "ChannelShuffle", (0,)),
    ],
)
def test_refusals_name_the_argument(message, name, arguments):
    with pytest.raises(AclError, match=message):
        run(name, IMAGE, *arguments, IMAGE.clone())

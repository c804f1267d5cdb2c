"""Refusals of the operators that pad, slice, resize and unfold."""

import pytest
import torch

from operators.device import run
from pyacl import AclError

X = torch.zeros(1, 2, 3, 4)
ONES = [1, 1]


@pytest.mark.parametrize(
    ("message", "call"),
    [
        ("at most 3", ("ReflectionPad2d", X, [4, 0, 0, 0], X)),
        ("at least one element", ("ReplicationPad2d", X, [-2, -2, 0, 0], X)),
        ("padding is", ("ReplicationPad2d", X, [2**63 - 1, 1, 0, 0], X)),
        ("give it 4 widths", ("ReflectionPad2d", X, ONES, X)),
        ("step is 0", ("Slice", X, 0, 0, 1, 0, X)),
        ("outputSize is", ("UpsampleNearest2d", X, [3, 0], X)),
        ("outputSize is", ("UpsampleNearest2d", X, [3], X)),
        ("each resized axis", ("UpsampleNearest2d", X[..., :0], [3, 4], X)),
        ("too wide", ("Im2col", X, [4, 1], ONES, [0, 0], ONES, X)),
        ("stride is", ("Im2col", X, ONES, ONES, ONES, [1, 0], X)),
        ("autoPad is 1", ("MaxPool", X, ONES, ONES, 1, [0], ONES, 0, X)),
        ("four equal widths", ("MaxPool", X, [3], ONES, 0, [0, 1, 0, 1], ONES, 0, X)),
        ("square matrices of 3 rows", ("TriangularSolve", X, X, True, False, False, X, X)),
        ("index", ("IndexFillTensor", X, 1, [2], 0, X)),
    ],
)
def test_a_refusal_names_the_argument(message, call):
    with pytest.raises(AclError, match=message):
        run(*call)

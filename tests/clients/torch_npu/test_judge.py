"""The OpInfo judge takes every right answer of an entry that has several, and no wrong one."""

import runpy
from pathlib import Path

import pytest
import torch

FORMS = runpy.run_path(Path(__file__).parents[1] / "opinfo/open_answers.py")["FORMS"]
TIES, MATRIX = torch.tensor([2, 1, 2, 0]), torch.tensor([[3.0, 1], [1, 2], [0, 4]])


def agree(name, first, second, *arguments, **options):
    forms = [FORMS[name](results, *arguments, **options) for results in (first, second)]
    try:
        torch.testing.assert_close(*forms)
    except AssertionError:
        return False
    return True


@pytest.mark.parametrize(
    ("indices", "is_right"),
    [([3, 1, 2, 0], True), ([3, 1, 0, 0], False), ([1, 3, 0, 2], False), ([3, 1, 0, -2], False)],
)
def test_ties(indices, is_right):
    values, stable = TIES.sort(stable=True)
    other = values, torch.tensor(indices)
    assert agree("sort", other, (values, stable), TIES) == is_right
    assert agree("topk", other, (values, stable), TIES, 4, largest=False) == is_right
    assert not agree("sort", other, (values, stable), TIES, stable=True)


def test_singular_vectors():
    right = u, s, v = torch.svd(MATRIX)
    signs = torch.tensor([1, -1])
    assert agree("svd", (u * signs, s, v * signs), right)
    for wrong in (u * signs, s, v), (u * 2, s, v / 2), (u.flip(1), s.flip(0), v.flip(1)):
        assert not agree("svd", wrong, right)

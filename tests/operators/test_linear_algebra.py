"""Singular vectors are not unique, so they are judged by what they must satisfy."""

import math

import pytest
import torch

from operators.device import LAYOUTS, run
from operators.record import Maker
from pyacl import AclError


def matrices(make):
    for shape in [(1, 1), (2, 2), (1, 6), (2, 3, 5, 9), (45, 19), (40, 40), (3, 0), (0, 2, 3)]:
        yield make(*shape)
    yield from (make(2, 75, 9), make(17, 70), make(60, 2) @ make(2, 21), torch.eye(50, 11))
    yield make(20, 3) @ make(3, 17)
    yield from (torch.zeros(4, 3), torch.ones(33, 33), -torch.eye(5), torch.ones(5).diag(1))
    yield make(12, 12) * torch.logspace(0, -30, 12)
    yield make(300, 5, 5, low=-1, high=2).floor() * make(300, 5, 5, dtype=torch.bool)
    yield make(6, 5) * (torch.finfo(make.dtype).max / 100)
    yield make(6, 5) * (torch.finfo(make.dtype).tiny * 100)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("full", [False, True])
def test_factors(dtype, full):
    def assert_close(actual, expected, scale=1):
        atol = 100 * torch.finfo(dtype).eps * scale
        torch.testing.assert_close(actual.double(), expected.double(), rtol=0, atol=atol)

    for turn, given in enumerate(matrices(Maker(dtype, "Svd"))):
        a = given.to(dtype)
        u, wanted, vh = (t.to(dtype) for t in torch.linalg.svd(a.double(), full))
        layout = LAYOUTS[turn % len(LAYOUTS)]
        s, u, v = run("Svd", a, full, True, wanted, u, vh.mT, layout=layout)
        scale, count = max(wanted.flatten().tolist(), default=0), s.shape[-1]
        assert_close(s, wanted, scale)
        assert_close(u[..., :count] * s[..., None, :] @ v[..., :count].mT, a, scale)
        for gram in (u.mT @ u, v.mT @ v):
            assert_close(gram, torch.eye(gram.shape[-1]).expand_as(gram))
        alone, _, _ = run("Svd", a, full, False, wanted, a.new_empty(0), a.new_empty(0))
        assert torch.equal(alone, s)


@pytest.mark.parametrize("value", [math.nan, math.inf])
def test_refuses_what_is_not_finite(value):
    a = torch.tensor([[1, value], [2, 3]])
    with pytest.raises(AclError, match=f"matrix 0 of self holds {value}"):
        run("Svd", a, False, True, a[0], a, a)


def test_reports_matrices_with_no_factor_or_inverse():
    a = torch.stack([torch.eye(2), torch.ones(2, 2)])
    with pytest.raises(AclError, match="minor of order 2 of matrix 1"):
        run("LinalgCholesky", a, False, a)
    with pytest.raises(AclError, match="matrix 1 of self is singular"):
        run("Inverse", a, a)

"""Result types for every pair of operand types, against PyTorch's."""

import itertools

import pytest
import torch

from operators.device import ACL_DTYPES, Pending, run
from operators.record import ALL


def inferred_dtype(name, left, right):
    ((_, dtype),) = run(name, left, right, Pending(), launch=False)
    return dtype


def torch_dtype(left, right):
    # Nothing computes in complex32, so its results are complex64.
    dtype = torch.result_type(left, right)
    return ACL_DTYPES[torch.complex64 if dtype == torch.complex32 else dtype]


@pytest.mark.parametrize("shapes", [((2,), (2,)), ((2,), ()), ((), ())])
def test_tensors(shapes):
    for dtypes in itertools.product(ALL, ALL):
        left, right = (torch.ones(s, dtype=d) for s, d in zip(shapes, dtypes, strict=True))
        assert inferred_dtype("Mul", left, right) == torch_dtype(left, right), dtypes


@pytest.mark.parametrize("shape", [(2,), ()])
def test_scalars(shape):
    for dtype, scalar in itertools.product(ALL, [True, 2, 2.5, 2j]):
        left = torch.ones(shape, dtype=dtype)
        assert inferred_dtype("Muls", left, scalar) == torch_dtype(left, scalar), (dtype, scalar)


@pytest.mark.filterwarnings("ignore:ComplexHalf")
@pytest.mark.parametrize("other", [torch.complex64, torch.float32])
def test_casts_to_and_from_complex32(other):
    x = torch.randn(3, 7, dtype=other, generator=torch.Generator().manual_seed(0))
    wanted = x.chalf()
    (narrowed,) = run("InplaceCopy", wanted, x, layout="spaced")
    assert torch.equal(torch.view_as_real(narrowed), torch.view_as_real(wanted))
    assert torch.equal(run("InplaceCopy", x.cfloat(), wanted)[0], wanted.cfloat())

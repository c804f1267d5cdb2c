"""The math functions on every half value, at their exact points, and beside unusual neighbours.
tests/operators/accuracy/test_accuracy.py has their float32 bounds."""

import math

import numpy as np
import pytest
import torch

from operators.compare import assert_matches
from operators.device import run
from operators.record import HALVES, Maker
from operators.records.math import UNARY
from pyacl import AclError, api

# PyTorch's own adds 1 to erf, which leaves nothing of the negative tail even in float64.
REFERENCES = UNARY | {"Gelu": lambda x: 0.5 * x * torch.erfc(-x / math.sqrt(2))}


def apply(name, *inputs):
    return run(name, *inputs, inputs[0])[0]


@pytest.mark.parametrize("dtype", HALVES, ids=str)
@pytest.mark.parametrize("name", UNARY)
def test_every_half_value_is_rounded_from_a_float32_result(name, dtype):
    x = torch.arange(-(2**15), 2**15, dtype=torch.int16).view(dtype)
    exact, actual = REFERENCES[name](x.double()), apply(name, x)
    assert torch.equal(actual.isnan(), exact.isnan())
    ends = [(exact * (1 + error)).to(dtype) for error in (-(2**-21), 2**-21)]
    bits = actual.view(torch.int16)
    right = (bits == ends[0].view(torch.int16)) | (bits == ends[1].view(torch.int16))
    assert x[~right & ~exact.isnan()].tolist() == []


@pytest.mark.parametrize("dtype", HALVES, ids=str)
@pytest.mark.parametrize("name", ["Gelu", "Silu", "InplaceSigmoid"])
def test_a_large_half_tensor_gets_the_results_of_a_small_one(name, dtype):
    """It is looked up in a table."""
    patterns = torch.arange(-(2**15), 2**15, dtype=torch.int16).view(dtype)
    chosen = torch.randperm(2**19 + 1029, generator=torch.Generator().manual_seed(0)) % 2**16
    count = 1 if name.startswith("Inplace") else 2
    small, large = (run(name, *[x] * count)[0] for x in (patterns, patterns[chosen]))
    assert_matches(large, small[chosen], exact=True)


@pytest.mark.parametrize(
    ("name", "points"),
    [
        ("Erfc", {-0.0: 1}),
        ("Erfc", {0.0: 1, math.inf: 0, -math.inf: 2, 11: 0, -5: 2}),
        ("Erf", {4: 1, math.inf: 1, -math.inf: -1}),
        ("Exp", {0: 1, -math.inf: 0, -105: 0, 89: math.inf}),
        ("Exp2", {n: 2.0**n for n in range(-149, 128)}),
        ("Log2", {2.0**n: n for n in range(-149, 128)}),
        ("Log10", {10.0**n: n for n in range(11)}),
        ("Sigmoid", {0: 0.5, 20: 1, math.inf: 1, -math.inf: 0}),
        ("Tanh", {10: 1, math.inf: 1, -math.inf: -1}),
        ("Cos", {0: 1}),
        ("Cosh", {0: 1}),
        ("Acos", {-1: math.pi, 0: math.pi / 2, 1: 0}),
        ("Asin", {1: math.pi / 2}),
        ("Atan", {math.inf: math.pi / 2}),
    ],
)
def test_exact_points(name, points):
    x, y = (torch.tensor(list(values), dtype=torch.float32) for values in (points, points.values()))
    assert_matches(apply(name, x), y, exact=True)


def test_gelus_slope_keeps_its_digits_in_the_tail():
    x = torch.linspace(-12.5, 12.5, 20001)
    wide = x.double()
    terms = torch.erfc(-wide / 2**0.5) / 2, wide * torch.exp(-wide * wide / 2) / math.tau**0.5
    error = (apply("GeluBackward", torch.ones_like(x), x) - sum(terms)).abs()
    assert (error <= 2**-23 * (4 + wide * wide * (wide < 0)) * sum(map(abs, terms))).all()


@pytest.mark.parametrize(
    ("name", "points"),
    [
        ("Exp2", {n: 2.0**n for n in range(-1074, 1024)}),
        ("Log2", {2.0**n: n for n in range(-1074, 1024)}),
        ("Log10", {10.0**n: n for n in range(23)}),
        ("Erfc", {0.0: 1, 28: 0, -6: 2}),
    ],
)
def test_exact_points_in_float64(name, points):
    x, y = (torch.tensor(list(values), dtype=torch.float64) for values in (points, points.values()))
    assert_matches(apply(name, x), y, exact=True)


@pytest.mark.parametrize("name", ["Exp", "Sqrt"])
def test_complex_functions_beside_the_numbers_that_libm_takes(name):
    parts = [0, 1e-300, 1e-9, 0.7, 3, 40.5, 707, 709.5, 2e9, 1e300, math.inf]
    parts = np.array([*parts, *(-np.array(parts))])
    z = torch.complex(*torch.cartesian_prod(*[torch.from_numpy(parts)] * 2).T)[1:]
    with np.errstate(all="ignore"):
        expected, actual = getattr(np, name.lower())(z.numpy()), apply(name, z).numpy()
    np.testing.assert_allclose(actual.real, expected.real, rtol=1e-15)
    np.testing.assert_allclose(actual.imag, expected.imag, rtol=1e-15)


@pytest.mark.parametrize(("dtype", "bits"), [(torch.float32, 24), (torch.float64, 53)])
def test_whole_powers_of_small_whole_numbers_are_exact(dtype, bits):
    pairs = [(b, e) for b in range(-40, 41) for e in range(bits + 1) if abs(b) ** e <= 2**bits]
    base, exponent = torch.tensor(pairs, dtype=dtype).T
    expected = torch.tensor([b**e for b, e in pairs], dtype=dtype)
    assert_matches(apply("PowTensorTensor", base, exponent), expected, exact=True)


@pytest.mark.parametrize("name", UNARY)
def test_a_result_does_not_depend_on_its_neighbours(name):
    make = Maker(torch.float32, name)
    x = torch.cat([make(512), make(512, low=-87, high=87)])
    alone = apply(name, x)
    for neighbour in (math.inf, -1e30, 1e-40):
        mixed = torch.stack([x, torch.full_like(x, neighbour)], dim=1)
        assert_matches(apply(name, mixed)[:, 0], alone, exact=True)


@pytest.mark.parametrize(
    ("dtype", "exponent", "largest"),
    [(torch.int64, -1, 2**63 - 1), (torch.int8, 128, 127), (torch.uint8, 256, 255)],
)
def test_an_exponent_that_integers_cannot_take_is_refused(dtype, exponent, largest):
    x = torch.ones(3, dtype=dtype)
    with pytest.raises(AclError, match=f"exponent is {exponent}, .* 0 to {largest};") as refusal:
        run("PowTensorScalar", x, exponent, x)
    assert refusal.value.code == api.ACLNN_ERR_PARAM_INVALID

"""What the records of the matrix products cannot say."""

import numpy as np
import pytest
import torch
from ml_dtypes import bfloat16

from operators.device import LAYOUTS, run
from pyacl import AclError, Tensor, api, ops


def test_sizes_that_disagree_are_both_named():
    with pytest.raises(AclError, match=r"\[2, 3\].*\[4, 5\].*3 and 4") as refusal:
        run("Matmul", torch.ones(2, 3), torch.ones(4, 5), torch.ones(2, 5), 0)
    assert refusal.value.code == api.ACLNN_ERR_PARAM_INVALID


@pytest.mark.parametrize("rows", [2, 20])
def test_with_beta_zero_nans_in_self_are_not_read(rows):
    a, b = torch.ones(rows, 3), torch.ones(3, 5)
    nans = torch.full((rows, 5), torch.nan)
    assert torch.equal(run("Addmm", nans, a, b, 0, 1, nans, 0)[0], a @ b)


@pytest.mark.parametrize("layout", [*LAYOUTS, "reversed"])
@pytest.mark.parametrize("depth", [1, 2, 33, 64, 385, 770])
def test_bfloat16_products_are_summed_exactly(depth, layout):
    """Some CPUs take the depth in pairs. What pads an odd one must make no NaN of an infinity."""
    draw = torch.Generator().manual_seed(depth)
    for rows, columns in (50, 70), (49, 131):
        a, b = (
            torch.randint(-9, 10, shape, generator=draw).double()
            for shape in ((rows, depth), (depth, columns))
        )
        a[:, -1], b[-1] = 1, 1
        a[3, -1] = b[-1, 5] = torch.inf
        out = torch.empty(rows, columns, dtype=torch.bfloat16)
        [found] = run("Mm", a.bfloat16(), b.bfloat16(), out, 0, layout=layout)
        assert torch.equal(found, (a @ b).bfloat16())


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("exponents", [(-133, 100), (100, -133), (-70, -63), (-120, -10)])
def test_bfloat16_products_keep_subnormal_inputs_and_sums(exponents, layout):
    """One row and one column have the scales, among ordinary ones."""
    draw = torch.Generator().manual_seed(0)
    for depth, row, column in (33, 0, 0), (64, 49, 130), (770, 20, 70):
        a, b = (
            torch.randint(-3, 4, shape, generator=draw).double()
            for shape in ((50, depth), (depth, 131))
        )
        a[row] *= 2.0 ** exponents[0]
        b[:, column] *= 2.0 ** exponents[1]
        expected = (a @ b).bfloat16()
        assert expected[row, column] != 0
        [found] = run("Mm", a.bfloat16(), b.bfloat16(), expected, 0, layout=layout)
        assert torch.equal(found, expected)


def test_a_bfloat16_sum_of_normal_products_may_be_subnormal():
    a = torch.tensor([[129.0, -128.0]] * 20) * 2.0**-64
    b = torch.full((2, 20), 2.0**-63)
    [found] = run("Mm", a.bfloat16(), b.bfloat16(), torch.empty(20, 20).bfloat16(), 0)
    assert (found.double() == 2.0**-127).all()


def test_a_subnormal_changes_no_bit_of_the_other_rows():
    draw = torch.Generator().manual_seed(0)
    a, b = (torch.randn(shape, generator=draw).bfloat16() for shape in ((40, 300), (300, 70)))
    [before] = run("Mm", a, b, torch.empty(40, 70), 0)
    a[0, 0] = 2.0**-130
    assert torch.equal(run("Mm", a, b, before, 0)[0][1:], before[1:])


@pytest.mark.parametrize("turned", ["a", "b", "ab"])
@pytest.mark.parametrize("depth", [33, 64, 385, 770])
def test_bfloat16_operands_that_are_stored_by_columns(depth, turned):
    draw = np.random.default_rng(depth)
    a, b = (draw.integers(-9, 10, shape).astype(bfloat16) for shape in ((50, depth), (depth, 131)))
    left = Tensor(a.T.copy()).T if "a" in turned else Tensor(a)
    right = Tensor(b.T.copy()).T if "b" in turned else Tensor(b)
    expected = (a.astype(np.float32) @ b.astype(np.float32)).astype(bfloat16)
    np.testing.assert_array_equal(ops.mm(left, right).numpy(), expected, strict=True)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_few_rows_meet_a_weight_that_no_cache_holds(dtype):
    draw = torch.Generator().manual_seed(0)
    b = torch.randint(-3, 4, (787, 1403), generator=draw).float()
    linear = Tensor(b.T.contiguous().numpy().astype(bfloat16)).T
    for rows in 13, 17, 49, 96:
        a = torch.randint(-3, 4, (rows, 787), generator=draw).float()
        addend = torch.randint(-3, 4, (rows, 1403), generator=draw).to(dtype)
        [found] = run("Addmm", addend, a.to(dtype), b.to(dtype), 1, 2, addend, 0)
        assert torch.equal(found, (addend + 2 * a @ b).to(dtype))
        assert np.array_equal(
            ops.mm(Tensor(a.numpy().astype(bfloat16)), linear).numpy(),
            (a @ b).numpy().astype(bfloat16),
        )


@pytest.mark.parametrize("dtype", [np.float64, np.complex64, np.complex128])
@pytest.mark.parametrize("sizes", [(105, 531, 37), (7, 300, 1), (1, 9, 33), (5, 2, 35), (3, 0, 2)])
def test_wide_types_in_several_blocks(dtype, sizes):
    rows, depth, columns = sizes
    draw = np.random.default_rng(0)

    def whole_numbers(*shape):
        real, imaginary = draw.integers(-3, 4, (2, *shape))
        return (real if dtype is np.float64 else real + 1j * imaginary).astype(dtype)

    for a_batch, b_batch in [(2, 2), (1, 2), (2, 1)]:
        a, b = whole_numbers(a_batch, rows, depth), whole_numbers(b_batch, depth, columns)
        assert np.array_equal(ops.matmul(Tensor(a), Tensor(b)).numpy(), a @ b)


@pytest.mark.parametrize("dtype", [np.float32, np.float16, bfloat16])
@pytest.mark.parametrize(
    ("rows", "depth", "columns"),
    [(149, 787, 1303), (1103, 45, 1001), (1703, 771, 333), (41, 397, 4203), (8203, 9, 37)],
)
def test_many_rows_in_several_blocks(dtype, rows, depth, columns):
    """Small integers, so that every sum is exact."""
    draw = np.random.default_rng(0)
    a, b, addend = (
        draw.integers(-3, 4, shape).astype(np.float64)
        for shape in [(rows, depth), (depth, columns), (rows, columns)]
    )
    product = 2 * a @ b

    def stored(matrix, by_columns):
        return Tensor(matrix.T.astype(dtype, "C")).T if by_columns else Tensor(matrix.astype(dtype))

    for turned, added in enumerate([addend, addend[:1], addend[:, :1], addend]):
        left, right = stored(a, turned & 1), stored(b, turned & 2)
        found = ops.addmm(stored(added, turned == 3), left, right, beta=3, alpha=2)
        assert np.array_equal(found.numpy(), (product + 3 * added).astype(np.float32).astype(dtype))


@pytest.mark.parametrize("dtype", [np.float32, np.float16, bfloat16])
@pytest.mark.parametrize("depth", [3, 16, 787])
def test_a_batch_that_decodes_meets_a_linear_layer(dtype, depth):
    draw = np.random.default_rng(0)
    b = draw.integers(-3, 4, (1103, depth)).astype(np.float32)
    weight = Tensor(b.astype(dtype)).T
    for rows in 2, 5, 7, 13, 16, 21, 30, 47, 50, 64, 96:
        a = draw.integers(-3, 4, (rows, depth)).astype(np.float32)
        addend = draw.integers(-3, 4, (rows, 1103)).astype(np.float32)
        found = ops.addmm(Tensor(addend.astype(dtype)), Tensor(a.astype(dtype)), weight, alpha=2)
        np.testing.assert_array_equal(found.numpy(), (addend + 2 * a @ b.T).astype(dtype))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
@pytest.mark.parametrize("columns", [3, 70])
def test_with_strong_consistency_a_row_does_not_depend_on_the_others(dtype, columns):
    generator = torch.Generator().manual_seed(0)
    a = torch.randn(40, 900, generator=generator).to(dtype)
    b = torch.randn(900, columns, generator=generator).to(dtype)

    def first(rows):
        return run("Matmul", a[:rows], b, torch.empty(rows, columns), 0)[0]

    api.aclrtCtxSetSysParamOpt(api.ACL_OPT_STRONG_CONSISTENCY, 1)
    try:
        whole = first(40)
        assert all(torch.equal(first(rows), whole[:rows]) for rows in (1, 2, 7, 13))
    finally:
        api.aclrtCtxSetSysParamOpt(api.ACL_OPT_STRONG_CONSISTENCY, 0)
    torch.testing.assert_close(whole.double(), a.double() @ b.double(), rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("dtype", [np.float32, np.float16, bfloat16])
@pytest.mark.parametrize("by_columns", [False, True])
def test_every_height_of_a_few_rows(dtype, by_columns):
    """Small integers, so that every sum is exact. An infinity must reach only its own column."""
    draw = np.random.default_rng(0)
    for depth, columns in (7, 5), (8, 32), (43, 123), (1601, 75), (17, 4203):
        b = draw.integers(-3, 4, (depth, columns)).astype(np.float64)
        b[-1, 2] = np.inf
        weight = Tensor(b.T.astype(dtype, "C")).T if by_columns else Tensor(b.astype(dtype))
        for rows in range(1, 35):
            a = draw.integers(1, 4, (rows, depth)).astype(np.float64)
            expected = np.einsum("ik,kj", a, b).astype(np.float32).astype(dtype)
            assert np.array_equal(ops.mm(Tensor(a.astype(dtype)), weight).numpy(), expected)

"""What the records of the matrix products cannot say."""

import pytest
import torch

from operators.device import LAYOUTS, run
from pyacl import AclError, api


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

"""What the records of the matrix products cannot say."""

import pytest
import torch

from operators.device import run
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

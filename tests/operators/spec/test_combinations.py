"""Types that an operator takes one by one, and refuses together."""

import pytest
import torch

from operators.device import Pending, run
from pyacl import AclError, api


def convolve(images, weight, bias, out):
    one = [1, 1]
    images, weight = torch.ones(1, 1, 2, 2, dtype=images), torch.ones(1, 1, 2, 2, dtype=weight)
    bias = bias and torch.ones(1, dtype=bias)
    launch = out is not None
    out = torch.empty(1, 1, 1, 1, dtype=out) if out else Pending()
    return run(
        "Convolution", images, weight, bias, one, [0, 0], one, False, None, 1, out, 0, launch=launch
    )


def test_a_cell_may_hold_several_types():
    (result,) = convolve(torch.float16, torch.float32, torch.bfloat16, torch.float32)
    assert result.item() == 5


def test_a_null_tensor_and_a_pending_output_fit_any_row():
    assert convolve(torch.int64, torch.int64, None, None) == [((1, 1, 1, 1), api.ACL_INT64)]


@pytest.mark.parametrize("place", range(4))
def test_each_column_counts(place):
    dtypes = [torch.float32 if i == place else torch.int64 for i in range(4)]
    with pytest.raises(AclError, match=r"\(int64, int64, int64, int64\)"):
        convolve(*dtypes)


def test_the_message_says_what_was_given_and_what_is_taken():
    with pytest.raises(AclError) as refusal:
        run("Cdist", torch.ones(2, 3), torch.ones(2, 3).half(), 2.0, 0, Pending())
    assert (
        "x1 has dtype float32 and x2 has float16; give (x1, x2) one of these combinations: "
        "(float16, float16), (bfloat16, bfloat16), (float32, float32), (float64, float64)"
    ) in str(refusal.value)

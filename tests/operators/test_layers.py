"""What activations, losses and pools refuse."""

import pytest
import torch

from operators.device import run
from pyacl import AclError, api

X, ONE, TARGET = torch.zeros(2, 3), torch.ones(()), torch.tensor([0, 1])


@pytest.mark.parametrize("bad", [3, -1, 1 << 40])
def test_a_target_out_of_range_is_a_fault(bad):
    target = torch.tensor([0, bad])
    for call in [
        ("NLLLoss", X, target, None, 1, -100, ONE, ONE),
        ("NLLLossBackward", ONE, X, target, None, 1, -100, ONE, X),
    ]:
        with pytest.raises(AclError, match=f"target holds {bad} at position 1") as fault:
            run(*call)
        assert fault.value.code == api.ACL_ERROR_RT_VECTOR_CORE_EXCEPTION


REFUSALS = {
    "approximate is 2": ("GeluV2", X, 2, X),
    'approximate is "erf"': ("GeluBackwardV2", X, X, "erf", X),
    "negativeSlope is -1": ("LeakyReluBackward", X, X, -1.0, True, X),
    "reduction is 3": ("MseLoss", X, X, 3, ONE),
    "weight has the shape": ("NLLLoss", X, TARGET, torch.ones(2), 1, -100, ONE, ONE),
    "target has the shape": ("NLLLoss", X, TARGET[:1], None, 1, -100, ONE, ONE),
    "gradOutput has the shape": ("NLLLossBackward", X, X, TARGET, None, 1, -100, ONE, X),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_refusals_name_the_argument(message):
    with pytest.raises(AclError, match=message) as refusal:
        run(*REFUSALS[message])
    assert refusal.value.code == api.ACLNN_ERR_PARAM_INVALID

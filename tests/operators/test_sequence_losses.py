"""What CtcLoss and MultilabelMarginLoss say about bad lengths and classes."""

import pytest
import torch

from operators.device import run
from pyacl import AclError

LOG_PROBS = torch.zeros(5, 1, 3).log_softmax(2)


@pytest.mark.parametrize(
    ("targets", "times", "length", "message"),
    [
        ([1, 3], 5, 2, "targets holds 3; use classes from 0 to 2"),
        ([1, 2], 6, 2, "inputLengths"),
        ([1, 2], 5, 3, "targetLengths"),
    ],
)
def test_ctc_names_what_is_out_of_range(targets, times, length, message):
    outputs = torch.zeros(1), torch.zeros(1, 5, 2 * length + 1)
    with pytest.raises(AclError, match=message):
        run("CtcLoss", LOG_PROBS, torch.tensor([targets]), [times], [length], 0, False, *outputs)


def test_a_label_out_of_range_is_a_fault():
    scores, labels = torch.zeros(3), torch.tensor([0, 3, -1])
    with pytest.raises(AclError, match="target holds 3; use classes from 0 to 2"):
        run("MultilabelMarginLoss", scores, labels, 1, torch.zeros(()), scores)

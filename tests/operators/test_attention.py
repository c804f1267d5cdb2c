"""What the records of attention cannot say, or only slowly."""

import math

import pytest
import torch

from operators.device import Pending, run
from operators.record import RECORDS, Maker
from operators.records.attention import COMPRESSED, gradient_call, make_call
from operators.test_records import check_sample
from pyacl import AclError

FORWARD, BACKWARD = (record for record in RECORDS if record.name.startswith("FlashAttentionScore"))


@pytest.fixture
def make():
    return Maker(torch.float32, "attention")


def forward(call):
    statistics = torch.empty(*call.query.shape[:3], 8)
    return run(FORWARD.name, *call, statistics, statistics, None, call.query)[-1]


@pytest.mark.parametrize(
    ("mode", "queries", "keys"),
    [(2, 610, 610), (2, 20, 70), (3, 70, 20), (3, 1, 300), (4, 100, 400), (4, 1, 400)],
)
def test_sparse_modes(make, mode, queries, keys):
    options = {"mask": COMPRESSED, "mode": mode, "before": 90, "after": 3}
    call = make_call(make, 1, 2, queries, keys, key_heads=1, **options)
    check_sample(FORWARD, tuple(call), make.dtype, ["contiguous"])
    check_sample(BACKWARD, gradient_call(make, call), make.dtype, ["contiguous"])


def test_extreme_scores_are_treated_as_pytorch_treats_them(make):
    shift = make(12, 300) * 50
    shift[0], shift[1], shift[2, :280] = -math.inf, torch.finfo().min, -math.inf
    shift[3, 5], shift[4, 290] = math.nan, math.inf
    call = make_call(make, 1, 1, 12, 300, shift=shift, scale=1.0)
    expected = torch.nn.functional.scaled_dot_product_attention(*call[:4], scale=1.0)
    torch.testing.assert_close(forward(call), expected, equal_nan=True)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"layout": "TND"}, 'inputLayout is "TND"'),
        ({"mode": 5}, "sparseMode is 5"),
        ({"mode": 3, "mask": torch.ones(3, 5).bool()}, r"attenMask is \[3, 5\]"),
        ({"mask": torch.ones(5, 3).bool()}, r"attenMask has the shape \[5, 3\]"),
        ({"shift": torch.ones(2, 2, 3, 5)}, "realShift has the shape"),
        ({"prefix": [1]}, "prefix"),
        ({"padding_mask": torch.ones(1)}, "paddingMask"),
        ({"keep": 0.0}, "keepProb is 0"),
        ({"keep": 0.5, "drop_mask": torch.ones(3).byte()}, "dropMask has 3 bytes; give it 4"),
        ({"heads": 0}, "headNum is 0"),
        ({"key": torch.ones(1, 3, 5, 8)}, "gives 3 heads"),
        ({"value": torch.ones(1, 2, 4, 8)}, "value has the shape"),
    ],
)
def test_refusals_name_their_cause(make, change, message):
    call = make_call(make, 1, 2, 3, 5)._replace(**change)
    with pytest.raises(AclError, match=message):
        run(FORWARD.name, *call, *[Pending()] * 4, launch=False)

"""What the records of attention cannot say, or only slowly."""

import math

import pytest
import torch

from operators.device import Pending, run
from operators.record import RECORDS, Maker, expected_results
from operators.records.attention import COMPRESSED, gradient_call, make_call
from operators.test_records import all_arguments, check_sample
from pyacl import AclError

FORWARD, BACKWARD = (
    next(record for record in RECORDS if record.name == name)
    for name in ("FlashAttentionScore", "FlashAttentionScoreGrad")
)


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


@pytest.mark.parametrize("queries", [78, 79, 197])
def test_gradients_over_several_tall_tiles(make, queries):
    call = make_call(make, 1, 1, queries, 37, shift=make(queries, 37), keep=0.9)
    check_sample(BACKWARD, gradient_call(make, call), make.dtype, ["contiguous"])


def flipped(row, column):
    mask = COMPRESSED.clone()
    mask[row, column] ^= True
    return mask


@pytest.mark.parametrize(
    ("mode", "queries", "keys", "mask", "place"),
    [
        (2, 5, 5, ~COMPRESSED, "true at .0, 0"),
        (3, 1, 1, ~COMPRESSED, "true at .0, 0"),
        (4, 5, 9, COMPRESSED.T, "false at .0, 1"),
        (3, 1, 9, torch.zeros_like(COMPRESSED), "false at .0, 1"),
        (2, 9, 5, flipped(8, 4), "true at .8, 4"),
        (3, 5, 7, flipped(6, 6), "true at .6, 6"),
        (3, 3, 90, flipped(87, 89), "false at .87, 89"),
        (3, 2, 2100, flipped(2047, 2047), "true at .2047, 2047"),
    ],
)
def test_a_compressed_mask_that_is_not_causal_is_a_fault(make, mode, queries, keys, mask, place):
    call = make_call(make, 1, 1, queries, keys, mask=mask, mode=mode)
    for record, sample in (FORWARD, tuple(call)), (BACKWARD, gradient_call(make, call)):
        with pytest.raises(AclError, match=f"attenMask is {place}"):
            check_sample(record, sample, make.dtype, ["contiguous"])


def test_a_compressed_mask_may_have_any_strides(make):
    call = make_call(make, 1, 1, 5, 9, mask=COMPRESSED[None].byte() * 3, mode=3)
    check_sample(FORWARD, tuple(call), make.dtype, ["transposed"])
    with pytest.raises(AclError, match=r"attenMask is false at \[4, 8\]"):
        check_sample(FORWARD, tuple(call._replace(mask=flipped(4, 8))), make.dtype, ["transposed"])


@pytest.mark.parametrize("queries", [1, 50])
@pytest.mark.parametrize("largest", [0, 299])
@pytest.mark.parametrize("gap", [60, 70, 90, 100])
def test_faint_weights_show_beside_values_of_zero(make, queries, largest, gap):
    """The largest score comes in the first block of keys, or in the last."""
    shift = make(queries, 300, low=-1, high=1) - gap
    shift[:, largest] = 0
    call = make_call(make, 1, 1, queries, 300, shift=shift, scale=1.0, keep=0.9)
    call = call._replace(
        query=call.query.abs() / 8, key=call.key.abs(), value=call.value.abs() * 1e30
    )
    call.value[..., largest, :] = 0
    rtol = 1e-4 if gap < 100 else 2e-2  # e^-100 has five bits in float32
    backward = gradient_call(make, call)
    backward[3].abs_()
    for record, sample, wanted in (FORWARD, tuple(call), [3]), (BACKWARD, backward, [1, 2, 3]):
        expected = expected_results(record, sample, make.dtype)
        actual = run(record.name, *all_arguments(record.name, sample, expected))
        for index in wanted:
            torch.testing.assert_close(
                actual[index],
                expected[index],
                rtol=rtol,
                atol=1e-44 + 1e-5 * expected[index].abs().median(),
            )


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

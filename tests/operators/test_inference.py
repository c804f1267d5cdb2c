"""How the inference form of attention reads its masks and options, against PyTorch's attention."""

import pytest
import torch
from torch.nn.functional import scaled_dot_product_attention

from operators.device import run
from operators.record import Maker
from operators.records.attention import COMPRESSED, make_call
from operators.records.inference import arguments
from pyacl import AclError


@pytest.fixture
def make():
    return Maker(torch.float32, "inference")


def infer(call):
    values = arguments(call, call.key.shape[1])
    return run("FusedInferAttentionScoreV2", *values, call.query, None)[0]


def check(call, seen):
    wide = (x.double() for x in call[:3])
    expected = scaled_dot_product_attention(*wide, seen, scale=call.scale, enable_gqa=True)
    torch.testing.assert_close(infer(call), expected.float())


@pytest.mark.parametrize("mode", range(5))
@pytest.mark.parametrize("shape", [(3, 37), (1, 37), (3, 48), (3, 1, 1, 37), (3, 1, 16, 48)])
def test_one_query_heeds_a_whole_mask_and_no_option(make, mode, shape):
    mask = make(*shape, dtype=torch.bool)
    call = make_call(make, 3, 4, 1, 37, key_heads=2, mask=mask, mode=mode, before=2, after=0)
    check(call, ~mask.view(shape[0], 1, -1, shape[-1])[:, :, :1, :37])


@pytest.mark.parametrize("mode", [2, 3, 4])
@pytest.mark.parametrize("mask", [None, COMPRESSED, COMPRESSED[None, None]])
def test_one_query_sees_every_key_in_the_causal_modes(make, mode, mask):
    check(make_call(make, 2, 2, 1, 37, mask=mask, mode=mode, before=2, after=0), None)


@pytest.mark.parametrize("leading", [(), (1,), (1, 1)])
@pytest.mark.parametrize(("mode", "diagonal"), [(0, 0), (2, 0), (3, 4)])
def test_the_compressed_mask_may_have_leading_axes(make, leading, mode, diagonal):
    call = make_call(make, 2, 2, 5, 9, mask=COMPRESSED.view(*leading, 2048, 2048), mode=mode)
    check(call, torch.ones(5, 9).tril(diagonal).bool())


@pytest.mark.parametrize("leading", [(), (1,), (2, 1)])
def test_padding_of_a_mask_or_bias_is_not_used(make, leading):
    mask, bias = make(*leading, 16, 32, dtype=torch.bool), make(1, 2, 16, 32)
    call = make_call(make, 2, 2, 5, 21, mask=mask, shift=bias)
    check(call, bias.double().masked_fill(mask, -torch.inf)[..., :5, :21])


@pytest.mark.parametrize("queries", [1, 4])
def test_the_first_of_a_masks_three_axes_is_the_batch(make, queries):
    mask = make(2, queries, 48, dtype=torch.bool)
    check(make_call(make, 2, 2, queries, 37, mask=mask), ~mask[:, None, :, :37])


@pytest.mark.parametrize(
    ("queries", "options", "message"),
    [
        *(
            (2, {"mode": mode}, f"sparseMode is {mode} and attenMask is null")
            for mode in range(1, 5)
        ),
        (1, {"mode": 9}, "sparseMode is 9"),
        (1, {"mode": 3, "mask": ~COMPRESSED}, "attenMask is true at"),
        (2, {"mode": 2, "mask": ~COMPRESSED}, "attenMask is true at"),
        (1, {"mask": COMPRESSED}, "a row for each of the batch's 3 members"),
        (2, {"mask": COMPRESSED[:3, :5]}, "could be the batch"),
        (2, {"mask": COMPRESSED[:2, :4]}, r"attenMask has the shape \[2, 4\]"),
    ],
)
def test_refusals_name_their_cause(make, queries, options, message):
    with pytest.raises(AclError, match=message):
        infer(make_call(make, 3, 2, queries, 5, **options))

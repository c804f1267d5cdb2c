"""Top-k and top-p on rows as long as a vocabulary, and on rows that defeat their bounds."""

import math

import pytest
import torch

from operators.device import run
from operators.record import Maker
from operators.records.sampling import ints, top_k_top_p
from pyacl import AclError


def test_long_rows_in_any_order_keep_what_a_full_sort_keeps():
    noise = Maker(torch.float32, "vocabulary")(20_011)
    in_one_group = noise + 9 * (torch.arange(len(noise)) % 128 == 0)
    logits = torch.stack([noise, noise.sort().values, in_one_group, noise * 0, noise**3])
    p, k = torch.tensor([0.9, 0.5, 0.99, 0.3, 0.999]), ints(1000, 3, 50, 10, 5000)
    for limits in (p, k), (p, None):
        (got,) = run("ApplyTopKTopP", logits, *limits, logits)
        assert torch.equal(got, top_k_top_p(logits, *limits))


def test_a_nan_is_kept_so_that_it_is_noticed():
    logits = torch.tensor([[1, math.nan, 3, 2]])
    (got,) = run("ApplyTopKTopP", logits, torch.tensor([0.5]), ints(2), logits)
    expected = torch.tensor([[-math.inf, math.nan, 3, -math.inf]])
    torch.testing.assert_close(got, expected, equal_nan=True)


def test_keeping_no_token_is_a_fault():
    with pytest.raises(AclError, match="k holds 0 at position 1"):
        run("ApplyTopKTopP", torch.ones(2, 3), None, ints(1, 0), torch.ones(2, 3))

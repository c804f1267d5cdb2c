"""Compares an operator's results with a reference's."""

import torch


def assert_matches(actual, expected, *, exact=False, tolerance=None):
    """`tolerance` maps a dtype to (rtol, atol); other types get PyTorch's defaults."""
    if isinstance(expected, (list, tuple)):
        for got, wanted in zip(actual, expected, strict=True):
            assert_matches(got, wanted, exact=exact, tolerance=tolerance)
    elif expected is None:
        assert actual is None
    else:
        rtol, atol = (0, 0) if exact else (tolerance or {}).get(expected.dtype, (None, None))
        torch.testing.assert_close(actual, expected, rtol=rtol, atol=atol, equal_nan=True)
        if exact and expected.is_floating_point():
            numbers = ~expected.isnan()
            assert torch.equal(actual.signbit()[numbers], expected.signbit()[numbers])
        if expected.dtype == torch.bool:
            assert (actual.view(torch.uint8) <= 1).all(), "a bool is neither 0 nor 1"

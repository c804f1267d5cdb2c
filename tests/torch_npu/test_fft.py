"""Fourier transforms into a given tensor."""

import pytest
import torch
from on_both import spread

pytestmark = pytest.mark.cure("fft-out")


@pytest.mark.parametrize("transform", [torch.fft.fft2, torch.fft.rfft2, torch.fft.irfft2])
def test_only_the_view_is_written(transform):
    x = spread(4, 6)
    x = x if transform is torch.fft.rfft2 else torch.complex(x, x.cos())
    result = transform(x)
    expected = torch.ones(*result.shape, 2, dtype=result.dtype)
    actual = expected.npu()
    expected[..., 0] = result
    transform(x.npu(), out=actual[..., 0])
    torch.testing.assert_close(actual.cpu(), expected, rtol=1e-5, atol=1e-5)


def test_an_empty_output_is_resized():
    x = torch.tensor([[1 + 2j], [3j]])
    out = x.new_empty(0).npu()
    torch.fft.fft(x.npu(), out=out)
    assert torch.equal(out.cpu(), x)

"""A result goes into the given tensor, and nowhere else."""

import pytest
import torch
from on_both import assert_as_on_cpu, spread


@pytest.mark.cure("fft-out")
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


@pytest.mark.cure("fft-out")
def test_an_empty_output_is_resized():
    x = torch.tensor([[1 + 2j], [3j]])
    out = x.new_empty(0).npu()
    torch.fft.fft(x.npu(), out=out)
    assert torch.equal(out.cpu(), x)


@pytest.mark.parametrize(
    "select", [torch.nonzero, lambda x, **out: torch.masked_select(x, x > 0, **out)]
)
@pytest.mark.parametrize("axis", [0, pytest.param(-1, marks=pytest.mark.cure("selection-out"))])
def test_selections(select, axis):
    def into_the_middle(x):
        whole = torch.stack([torch.full_like(select(x), 7)] * 3, axis)
        select(x, out=whole.select(axis, 1))
        return whole

    assert_as_on_cpu(into_the_middle, spread(4, 6).relu())

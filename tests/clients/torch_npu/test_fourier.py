"""Transforms along one axis, which the wheel gives to libasdsip.so, against float64 on the CPU."""

import pytest
import torch
from on_both import assert_as_on_cpu, derivatives, spread
from torch import fft

# Odd and even, with small and large prime factors; then folded, for few signals and for many.
SHAPES = [(3, 1), (3, 2), (9, 15), (17, 64), (5, 400), (2, 67), (2, 134), (1, 2053)]
SHAPES += [(1, 4096), (3, 3 * 5 * 7 * 23), (2, 32 * 67), (5, 20000)]


@pytest.mark.parametrize(("dtype", "error"), [(torch.float32, 2e-7), (torch.float64, 1e-14)])
@pytest.mark.parametrize("transform", [fft.fft, fft.ifft, fft.rfft, fft.irfft, fft.ihfft, fft.hfft])
def test_values(transform, dtype, error):
    for shape in SHAPES:
        x = spread(*shape, dtype=dtype)
        if transform not in (fft.rfft, fft.ihfft):
            x = torch.complex(x, (7 * x).cos())
        expected = transform(x.to(torch.promote_types(x.dtype, torch.float64)), shape[1])
        actual = transform(x.npu(), shape[1]).cpu()
        assert (actual.shape, actual.real.dtype) == (expected.shape, dtype)
        assert (actual - expected).norm() <= error * expected.norm(), shape


@pytest.mark.parametrize("dim", [0, 1, 2])
@pytest.mark.parametrize("transform", [fft.fft, fft.rfft])
def test_axes_and_gradients(transform, dim):
    def parts(x):
        return torch.view_as_real(transform(x, dim=dim, norm="ortho"))

    assert_as_on_cpu(derivatives(parts, 1), spread(6, 5, 8).requires_grad_(), rtol=1e-5, atol=1e-5)


def test_streams_share_a_plan():
    x = spread(64, 256)
    results = []
    for scale in (1, 2, 3):
        with torch.npu.stream(torch.npu.Stream()):
            results.append(fft.rfft(x.npu() * scale).cpu())
    for scale, result in enumerate(results, 1):
        torch.testing.assert_close(result, fft.rfft(x * scale), rtol=1e-4, atol=1e-4)

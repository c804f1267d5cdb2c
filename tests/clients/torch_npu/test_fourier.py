"""Transforms, which reach libasdsip.so an axis at a time, against float64 on the CPU."""

import pytest
import torch
from on_both import assert_as_on_cpu, derivatives, spread
from torch import fft

# Odd and even, with small and large prime factors; then folded, for few signals and for many.
SHAPES = [(3, 1), (3, 2), (9, 15), (17, 64), (5, 400), (2, 67), (2, 134), (1, 2053)]
SHAPES += [
    (5, 16),
    (3, 32),
    (6, 512),
    (2, 1024),
    (1, 4096),
    (3, 3 * 5 * 7 * 23),
    (2, 32 * 67),
    (5, 20000),
]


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


@pytest.mark.parametrize("norm", ["backward", "ortho", "forward"])
@pytest.mark.parametrize("dim", [(1, 2), (2, 0), (3, 1), (0, 1, 2)])
@pytest.mark.parametrize("transform", [fft.fftn, fft.ifftn, fft.rfftn, fft.irfftn, fft.hfftn])
def test_several_axes(transform, dim, norm):
    real = spread(6, 5, 8, 1, dtype=torch.float64)
    for x in [real] if transform is fft.rfftn else [real, torch.complex(real, (7 * real).cos())]:
        expected = transform(x, dim=dim, norm=norm)
        actual = transform(x.npu(), dim=dim, norm=norm).cpu()
        assert actual.shape == expected.shape
        assert (actual - expected).norm() <= 1e-15 * expected.norm()


def test_several_axes_keep_their_order_and_have_gradients():
    def parts(x):
        spectrum = fft.rfft2(x)
        return torch.view_as_real(spectrum) + fft.irfft2(spectrum.conj())[..., :5, None]

    assert fft.fft2(spread(3, 4, 6).cfloat().npu()).is_contiguous()
    assert_as_on_cpu(derivatives(parts, 1), spread(3, 5, 8).requires_grad_(), rtol=1e-5, atol=1e-4)


def test_streams_share_a_plan():
    x = spread(64, 256)
    results = []
    for scale in (1, 2, 3):
        with torch.npu.stream(torch.npu.Stream()):
            results.append(fft.rfft(x.npu() * scale).cpu())
    for scale, result in enumerate(results, 1):
        torch.testing.assert_close(result, fft.rfft(x * scale), rtol=1e-4, atol=1e-4)

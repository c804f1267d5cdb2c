"""Paths that only long rows reach, where a record's samples or tolerances do not do."""

import pytest
import torch

from operators.device import run
from operators.record import Maker
from pyacl import AclError

aten = torch.ops.aten


@pytest.fixture
def make():
    return Maker(torch.float32, "long rows")


@pytest.mark.parametrize("scale", [1e-30, 1e-12, 1, 1e12, 1e30])
def test_distances_keep_their_digits_at_any_scale(make, scale):
    others = make(70, 150) * scale
    points = torch.cat([make(2, 150) * scale, others[:2] * (1 + 2**-20), others[69:]])
    grad, wide = make(5, 70, low=0.5, high=1), points.double().requires_grad_()
    expected = torch.cdist(wide, others.double(), compute_mode="donot_use_mm_for_euclid_dist")
    [distances] = run("Cdist", points, others, 2.0, 0, expected.float())
    torch.testing.assert_close(distances.double(), expected.detach(), rtol=4e-7, atol=0)
    [found] = run("CdistBackward", grad, points, others, distances, 2.0, points)
    [wanted] = torch.autograd.grad(expected, wide, grad.double())
    assert (found - wanted).norm() < 2e-7 * wanted.norm()


@pytest.mark.parametrize("corners", [False, True])
@pytest.mark.parametrize(("length", "size"), [(300, 777), (1000, 300), (2, 600), (301, 602)])
def test_signals_are_resized_across_blocks(make, length, size, corners):
    x, grad = make(1, 2, length, low=-1, high=1).requires_grad_(), make(1, 2, size, low=-1, high=1)
    expected = aten.upsample_linear1d(x, [size], corners)
    [found] = run("UpsampleLinear1d", x.detach(), [size], corners, 0.0, grad)
    torch.testing.assert_close(found, expected.detach())
    sizes = [size], list(x.shape)
    [found] = run("UpsampleLinear1dBackward", grad, *sizes, corners, 0.0, x)
    torch.testing.assert_close(found, torch.autograd.grad(expected, x, grad)[0])
    [found] = run("UpsampleNearest1dBackward", grad, *sizes, 0.0, x)
    torch.testing.assert_close(found, aten.upsample_nearest1d_backward(grad, *sizes))


@pytest.mark.parametrize("reduction", [1, 2])
def test_losses_are_summed_across_chunks(make, reduction):
    scores, weights = make(3, 5, 31, 29), make(5, low=0.5, high=2)
    sample = make(3, 31, 29, low=0, high=4.9).long(), weights, reduction, 2
    scores[:, 2] = torch.inf
    expected = aten.nll_loss2d_forward(scores.double(), sample[0], weights.double(), reduction, 2)
    expected = [each.float() for each in expected]
    torch.testing.assert_close(list(run("NLLLoss2d", scores, *sample, *expected)), expected)


@pytest.mark.parametrize("dtype", [torch.uint8, torch.float16, torch.float32, torch.float64])
@pytest.mark.parametrize("length", [2, 3, 4])
def test_short_last_axes_are_transposed_whole(make, dtype, length):
    x = make(37, 41, length, low=0, high=200).to(dtype)
    expected = x.transpose(0, 1).contiguous()
    assert torch.equal(run("Permute", x, [1, 0, 2], expected)[0], expected)


@pytest.mark.parametrize("value", [-1, 5])
def test_a_value_outside_few_bins_is_a_fault(value):
    values = torch.arange(100) % 5
    values[77] = value
    with pytest.raises(AclError, match=f"self holds {value} at position 77"):
        run("Bincount", values, None, 0, torch.zeros(5, dtype=torch.int64))


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64])
@pytest.mark.parametrize("index", [-1, 200])
def test_a_maximum_outside_its_plane_is_a_fault(make, dtype, index):
    x, window = make(1, 1, 1, 200), ([1, 1, 2], [1, 1, 2], [0], [1], False)
    maxima, indices = aten.max_pool3d_with_indices(x, *window)
    indices[..., 37] = index
    with pytest.raises(AclError, match=f"indices holds {index} at position 37"):
        run("MaxPool3dWithArgmaxBackward", maxima, x, indices.to(dtype), *window, x)


@pytest.mark.parametrize("batch", [(), (3,)])
def test_a_float64_row_times_contiguous_columns(make, batch):
    row, matrix = make(*batch, 1, 70).double(), make(70, 37).double()
    [found] = run("Matmul", row, matrix, row @ matrix, 0, layout="transposed")
    torch.testing.assert_close(found, row @ matrix, rtol=1e-13, atol=1e-13)

"""The npu_* calls that reach single operators."""

import pytest
import torch
import torch_npu


@pytest.mark.cure("add-softmax-gradient")
def test_both_addends_of_a_softmax_get_their_gradient():
    torch.manual_seed(0)
    x, x1, grad = (torch.randn(4, 32, requires_grad=True) for _ in range(3))
    y = torch_npu.npu_dropout_with_add_softmax(x.npu(), x1.npu(), 0.5, 0.25, -1)[2].cpu()
    expected = (x / 2 + x1).softmax(-1) * (y != 0) / 0.75
    assert 0 < (y == 0).sum() < 64
    torch.testing.assert_close(y, expected)
    torch.testing.assert_close(*(torch.autograd.grad(t, (x, x1), grad) for t in (y, expected)))


def test_the_data_decide_how_many_boxes_are_kept():
    boxes = torch.tensor([[0.0, 0, 8, 2, 0], [0, 0, 8, 2, 90], [0, 0, 8, 2, 5]]).npu()
    kept, count = torch_npu.npu_nms_rotated(boxes, torch.tensor([0.5, 0.25, 0.75]).npu(), 0.5)
    assert (kept.tolist(), count.tolist()) == ([2, 1], [2])


def test_the_roi_align_module_has_a_gradient_for_oblong_bins():
    from torch_npu.contrib.module import ROIAlign

    torch.manual_seed(0)
    x = torch.randn(1, 3, 4, 6, requires_grad=True)
    y = ROIAlign((2, 3), 1.0, 2)(x.npu(), torch.tensor([[0.0, 0, 0, 6, 4]]).npu()).cpu()
    expected = torch.nn.functional.avg_pool2d(x, 2)
    torch.testing.assert_close(y, expected)
    torch.testing.assert_close(*(torch.autograd.grad(t, x, expected) for t in (y, expected)))

"""Rows for boxes and regions, each beside the plain PyTorch for the same result."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import torch
import torch_npu

from torch_rows import Call, Row


def boxes(count: int, extent: float) -> Any:
    low = torch.rand(count, 2) * extent / 2
    return torch.cat([low, low + 1 + torch.rand(count, 2) * (extent / 2 - 2)], 1)


def pairwise_iou(device: str) -> Call:
    torch.manual_seed(0)
    a, b = boxes(8192, 200).half(), boxes(128, 200).half()
    if device != "cpu":
        return partial(torch_npu.npu_iou, a.npu(), b.npu())

    def plain() -> Any:
        (x1, y1, x2, y2), (u1, v1, u2, v2) = a.T.contiguous().float(), b.T.float()[..., None]
        shared = x2.minimum(u2).sub_(x1.maximum(u1)).relu_()
        shared *= y2.minimum(v2).sub_(y1.maximum(v1)).relu_()
        both = (x2 - x1 + 0.01) * (y2 - y1 + 0.01) + (u2 - u1 + 0.01) * (v2 - v1 + 0.01)
        return shared.div_(both.sub_(shared)).half()

    return plain


def roi_align(device: str) -> Call:
    torch.manual_seed(0)
    x, regions = torch.randn(1, 256, 64, 64), boxes(128, 64)
    if device != "cpu":
        rois = torch.nn.functional.pad(regions, (1, 0)).npu()
        return partial(torch_npu.npu_roi_align, x.npu(), rois, 1.0, 7, 7, 2, 0)

    def plain() -> Any:
        low, high = regions[:, None, :2], regions[:, None, 2:]
        at = (low + (high - low) * (torch.arange(14)[:, None] + 0.5) / 14) * (2 / 63) - 1
        grid = torch.stack(torch.broadcast_tensors(at[:, None, :, 0], at[:, :, None, 1]), -1)
        samples = torch.nn.functional.grid_sample(x, grid.view(1, -1, 14, 2), align_corners=True)
        return torch.nn.functional.avg_pool2d(samples, 2).view(256, -1, 7, 7).transpose(0, 1)

    return plain


def vision_rows() -> Iterator[Row]:
    yield Row("IoU, 128 x 8192 boxes", 1.0, pairwise_iou, tolerance=1e-3)
    yield Row("ROIAlign, 128 regions of 256 x 64 x 64", 1.0, roi_align)

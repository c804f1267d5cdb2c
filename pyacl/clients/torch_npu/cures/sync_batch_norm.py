"""Batch normalisation over several ranks."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.modules._functions import SyncBatchNorm

from ..cure import Kernel, Say, cure, override


@cure(
    "sync-batch-norm-halves",
    wheels=["2.13.0"],
    fault="SyncBatchNorm of a half type fails if a rank's batch is empty, and in float16 gives NaN"
    " if one has more than 65504 values in a channel",
)
def _halves(say: Say) -> None:
    plain: Kernel = SyncBatchNorm.forward

    def forward(context: Any, x: Tensor, weight: Any, bias: Any, *rest: Any) -> Any:
        if x.device.type != "npu":
            return plain(context, x, weight, bias, *rest)
        dtype, running = x.dtype, rest[:2]
        if x.numel() == 0 and dtype in (torch.float16, torch.bfloat16):
            say()
            x = x.float()  # it sends zeros of this type, and its peers send float32
        if running[0] is None or running[0].dtype != torch.float16:
            return plain(context, x, weight, bias, *rest).to(dtype)
        wide = [each.float() for each in running]  # the ranks' counts are cast to this type
        out = plain(context, x, weight, bias, *wide, *rest[2:])
        torch._foreach_copy_(running, wide)
        counts = context.to_save[-1]
        if (counts > torch.finfo(torch.float16).max).any():
            say()
        return out.to(dtype)

    SyncBatchNorm.forward = staticmethod(forward)


@cure(
    "sync-batch-norm-sums",
    wheels=["2.13.0"],
    fault="torch_npu.utils.syncbatchnorm.SyncBatchNorm loses the variance under a large mean, keeps"
    " a biased running_var, and fails for an empty batch",
)
def _sums(say: Say) -> None:
    from torch_npu.utils import syncbatchnorm

    def forward(context: Any, *arguments: Any) -> Any:
        say()
        *layer, group, ranks = arguments
        group = torch.distributed.group.WORLD if group is None else group
        pytorchs: Kernel = SyncBatchNorm.forward
        return pytorchs(context, *layer, group, ranks)

    syncbatchnorm.SyncBatchNorm.forward = staticmethod(forward)
    syncbatchnorm.SyncBatchNorm.backward = staticmethod(SyncBatchNorm.backward)


def _other_axes(x: Tensor) -> list[int]:
    return [0, *range(2, x.dim())]


@cure(
    "float64-sync-batch-norm",
    wheels=["2.13.0"],
    fault="the statistics and gradients of a float64 SyncBatchNorm are only as precise as float32",
)
def _float64(say: Say) -> None:
    @override("batch_norm_stats")
    def _(wheel: Kernel, x: Tensor, eps: float) -> Any:
        if x.dtype is not torch.float64 or x.dim() < 2:
            return wheel(x, eps)
        say()
        variance, mean = torch.var_mean(x, _other_axes(x), correction=0)
        return mean, (variance + eps).rsqrt()

    @override("batch_norm_gather_stats_with_counts")
    def _(wheel: Kernel, x: Tensor, means: Tensor, invstds: Tensor, *rest: Any) -> Any:
        rounded = wheel(x, means, invstds, *rest)  # this updates the running statistics in full
        eps, counts = rest[-2:]
        if means.dtype is not torch.float64:
            return rounded
        say()
        counts = counts.to(means.dtype)[:, None]
        shares = counts / counts.sum()
        mean = torch.where(counts > 0, means * shares, 0).sum(0)
        spreads = invstds.square().reciprocal() - eps + (means - mean).square()
        return mean, (torch.where(counts > 0, spreads * shares, 0).sum(0) + eps).rsqrt()

    @override("batch_norm_backward_reduce")
    def _(wheel: Kernel, grad: Tensor, x: Tensor, mean: Tensor, invstd: Tensor, *rest: Any) -> Any:
        if x.dtype is not torch.float64 or x.dim() < 2:
            return wheel(grad, x, mean, invstd, *rest)
        say()
        total = grad.sum(_other_axes(x))
        dot = (grad * (x - mean.view([-1] + [1] * (x.dim() - 2)))).sum(_other_axes(x))
        results = zip((total, dot, dot * invstd, total.clone()), (rest[1], *rest[1:]))
        return tuple(result if is_wanted else None for result, is_wanted in results)

"""Copies from the device to the host."""

import functools
import inspect
from typing import Any

import torch
from torch import Tensor

import torch_npu

from .. import releases
from ..cure import Kernel, Say, cure, override


@cure(
    "permuted-download",
    wheels=["2.7.1", "2.9.0"],
    fault="a copy into a transposed or permuted CPU tensor puts the elements in the wrong places",
)
def _permuted_download(say: Say) -> None:
    # Later wheels are right, and should not pay for Python in every copy.
    if releases.WHEEL >= (2, 10):
        return

    @override("copy_")
    def _(wheel: Kernel, target: Tensor, source: Tensor, *arguments: Any, **options: Any) -> Any:
        if (
            not target.is_cpu
            or target.is_contiguous()
            or torch.empty_like(target, device="meta").is_contiguous()  # as the wheel stages it
        ):
            return wheel(target, source, *arguments, **options)
        say()
        return target.copy_(
            wheel(torch.empty(target.shape, dtype=source.dtype, device="cpu"), source)
        )


@cure(
    "save-async",
    wheels=["2.13.0"],
    fault="save_async may save values from before queued work has run, or from a later step",
)
def _save_async(say: Say) -> None:
    wheel = torch_npu.utils.serialization.save_async

    @functools.wraps(wheel)
    def save_at_once(*arguments: Any, **options: Any) -> None:
        given = inspect.signature(wheel).bind(*arguments, **options).arguments
        if given.get("_use_new_zipfile_serialization") is False:  # which the wheel refuses
            wheel(*arguments, **options)
        say()
        given.pop("model", None)
        torch.save(**given)

    torch_npu.utils.save_async = torch_npu.utils.serialization.save_async = save_at_once

"""torchair's hints on where and when a chip runs operators. Here they run in program order."""

from __future__ import annotations

from contextlib import nullcontext

from torch import Tensor


def npu_stream_switch(
    stream_tag: str, stream_priority: int = 0, enable_inner_parallel: bool = True
) -> nullcontext[None]:
    return nullcontext()


def super_kernel(scope: str, options: str = "") -> nullcontext[None]:
    return nullcontext()


def limit_core_num(op_aicore_num: int, op_vectorcore_num: int) -> nullcontext[None]:
    return nullcontext()


def npu_wait_tensor(self: Tensor, dependency: Tensor) -> Tensor:
    return self

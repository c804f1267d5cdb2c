"""Under the checker, has the wheel's caching allocator tell of its blocks. See pool_blocks.c."""

import ctypes
import functools
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch_npu

ALLOCATOR = "_ZN7c10_npu19NPUCachingAllocator9allocatorE"
DECOY = "libascend_kernel_hook.so"


def install() -> None:
    folder = os.environ.get("PYACL_CHECK_DIR")
    if not folder:
        return
    try:
        _follow(Path(folder, DECOY))
    except (OSError, ValueError) as error:
        print(
            f"pyacl: the checker cannot see the blocks of torch-npu {torch_npu.__version__}"
            f"'s pool: {error}",
            file=sys.stderr,
        )


def warm_up(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function` computes from `torch.empty` on purpose, so its tensors count as written."""
    count = _library().pyacl_private_count_warm_up

    @functools.wraps(function)
    def run(*arguments: Any, **options: Any) -> Any:
        count(1)
        try:
            return function(*arguments, **options)
        finally:
            count(-1)

    return run


def _library() -> ctypes.CDLL:
    return ctypes.CDLL("libms_tools_ext.so")


def _follow(decoy: Path) -> None:
    decoy.touch()
    wheel = ctypes.CDLL(str(Path(torch_npu.__file__).with_name("lib") / "libtorch_npu.so"))
    allocator = ctypes.c_void_p.in_dll(wheel, ALLOCATOR)
    is_behind = ctypes.CDLL("libacl_tdt_channel.so").pyacl_private_is_queue_behind
    follow = _library().pyacl_private_follow_pool
    follow.restype = ctypes.c_bool
    if not follow(allocator, os.fsencode(decoy), is_behind):
        raise OSError("its allocator cannot be changed")
    if hasattr(torch_npu.npu, "make_graphed_callables"):
        graphed = warm_up(torch_npu.npu.make_graphed_callables)
        torch_npu.npu.make_graphed_callables = torch_npu.npu.graphs.make_graphed_callables = graphed

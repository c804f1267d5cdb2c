"""Under the checker, has the wheel's caching allocator tell of its blocks. See pool_blocks.c."""

import ctypes
import functools
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
from pathlib import Path
from typing import Any

import torch_npu

from . import imports, notices, own_waits, releases

ALLOCATOR = "_ZN7c10_npu19NPUCachingAllocator9allocatorE"
DECOY = "libascend_kernel_hook.so"
GRAPH_TREES = "torch_npu.npu._graph_tree"  # behind torch.compile's npugraphs

# Functions that compute from torch.empty by design.
WARM_UPS = {
    "torch_npu.npu": ["make_graphed_callables", "graphs.make_graphed_callables"],
    "torch.distributed.pipelining.stage": [
        "PipelineStage._forward_metadata_inference",
        "PipelineStage._backward_metadata_inference",
    ],
}


class Purpose(IntEnum):
    WARM_UP = 0  # its tensors count as written
    GRAPHS = 1  # in the graphs' own pool, though nothing is capturing


def install() -> None:
    folder = os.environ.get("PYACL_CHECK_DIR")
    if not folder:
        return
    if releases.WHEEL_IS_KNOWN:
        ctypes.CDLL("libacl_tdt_channel.so").pyacl_private_follow_launches()
    else:
        notices.say_once(
            f"pyacl: the checker does not know torch-npu {torch_npu.__version__}, so it follows"
            " neither its pinned blocks nor its queue; leave TASK_QUEUE_ENABLE unset, or use a"
            " release that pyacl's manual names"
        )
    try:
        _follow(Path(folder, DECOY))
    except (OSError, ValueError) as error:
        print(
            f"pyacl: the checker cannot see the blocks of torch-npu {torch_npu.__version__}"
            f"'s pool: {error}",
            file=sys.stderr,
        )


@contextmanager
def _allocating(purpose: Purpose) -> Iterator[None]:
    count = _library().pyacl_private_count_purpose
    count(purpose, 1)
    try:
        yield
    finally:
        count(purpose, -1)


def _mark_warm_ups(module: str) -> None:
    for path in WARM_UPS[module]:
        *outer, name = path.split(".")
        owner = functools.reduce(getattr, outer, sys.modules[module])
        if hasattr(owner, name):
            setattr(owner, name, _allocating(Purpose.WARM_UP)(getattr(owner, name)))


def _mark_graph_trees() -> None:
    trees: Any = sys.modules[GRAPH_TREES]
    use_pool = trees._use_npu_memory_pool_manager

    @contextmanager
    def use_graphs_pool(*arguments: Any, **options: Any) -> Iterator[None]:
        with use_pool(*arguments, **options), _allocating(Purpose.GRAPHS):
            yield

    trees._use_npu_memory_pool_manager = use_graphs_pool


@functools.cache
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
    for module in WARM_UPS:
        imports.after_import(module, functools.partial(_mark_warm_ups, module))
    imports.after_import(GRAPH_TREES, _mark_graph_trees)
    if releases.WHEEL_IS_KNOWN:
        own_waits.follow(_library(), wheel)

"""Keeps the wheel's own waits from counting as the program's. See waiters.c and pinned_pool.c."""

import ctypes
import functools
from collections.abc import Callable
from typing import Any

import torch
from torch.utils.data.dataloader import _MultiProcessingDataLoaderIter

import torch_npu

from . import notices

ALL = 2**31 - 1

# These reach the pool by tail calls, which leave nothing on the stack for waiters.c to find.
EMPTY_THE_POOL = [
    (torch_npu._C, "_npu_emptyCache"),
    (torch_npu._C, "_npu_emptyVirtAddrCache"),
    (torch._C, "_accelerator_emptyCache"),
]


def follow(library: ctypes.CDLL, wheel: ctypes.CDLL) -> None:
    for start in (library.pyacl_private_follow_pinned_pool, library.pyacl_private_follow_waits):
        start.restype = ctypes.c_bool
        if not start(ctypes.c_void_p(wheel._handle)):
            notices.say_once(
                f"pyacl: the checker cannot see the pinned blocks of torch-npu"
                f" {torch_npu.__version__}, and takes its pools' waits for the program's, so it"
                " may miss mistakes; a newer release has neither limit"
            )
            return

    expect = library.pyacl_private_expect_own_waits
    for module, name in EMPTY_THE_POOL:
        if hasattr(module, name):
            _wrap(module, name, expect, ALL)
    # The wheel's replacement waits for the device before it starts a DataLoader's workers.
    if "synchronize" in _MultiProcessingDataLoaderIter.__init__.__code__.co_names:
        _wrap(_MultiProcessingDataLoaderIter, "__init__", expect, 1)


def _wrap(owner: object, name: str, expect: Callable[[int], object], waits: int) -> None:
    function = getattr(owner, name)

    @functools.wraps(function)
    def with_own_waits(*arguments: Any, **options: Any) -> Any:
        expect(waits)
        try:
            return function(*arguments, **options)
        finally:
            expect(0)

    setattr(owner, name, with_own_waits)

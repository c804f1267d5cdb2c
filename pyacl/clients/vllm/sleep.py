"""The allocator of sleep mode, whose memory can be given back while its addresses are kept.

vllm-ascend has it in its compiled extension. This one uses ACL's reserved addresses.
"""

import ctypes
import sys
from collections.abc import Callable
from ctypes import byref, c_int, c_size_t, c_void_p
from typing import Any

import torch
import torch_npu

from .runtime import call

# The device, the size, the address, and a word that the client only hands back.
Block = tuple[int, int, int, int]

_physical: dict[int, c_void_p] = {}  # by address, for blocks that are awake
_listeners: dict[str, Callable[[Any], Any]] = {}


def init_module(allocated: Callable[[Block], None], freeing: Callable[[int], Block]) -> None:
    _listeners.update(allocated=allocated, freeing=freeing)


def python_create_and_map(device: int, size: int, address: int, _: int) -> None:
    if address in _physical:
        return
    handle = c_void_p()
    properties = (ctypes.c_uint32 * 8)(0, 0, 0, device, 1)  # an aclrtPhysicalMemProp
    call("aclrtMallocPhysical", byref(handle), size, properties, 0)
    try:
        call("aclrtMapMem", address, size, 0, handle, 0)
    except RuntimeError:
        call("aclrtFreePhysical", handle)
        raise
    _physical[address] = handle


def python_unmap_and_release(device: int, size: int, address: int, _: int) -> None:
    if handle := _physical.pop(address, None):
        call("aclrtUnmapMem", address)
        call("aclrtFreePhysical", handle)


def _allocate(size: int, device: int, stream: int | None) -> int | None:
    """Gives null if there is no room, which PyTorch reports as being out of memory."""
    address = c_void_p()
    try:
        call("aclrtReserveMemAddress", byref(address), size, 0, None, 0)
        block = (device, size, address.value or 0, 0)
        python_create_and_map(*block)
    except RuntimeError:
        if address:
            call("aclrtReleaseMemAddress", address)
        return None
    _listeners["allocated"](block)
    return address.value


def _free(address: int, is_exiting: Callable[[], bool] = sys.is_finalizing) -> None:
    if not is_exiting():  # by then, this module's names may be gone
        python_unmap_and_release(*_listeners["freeing"](address))
        call("aclrtReleaseMemAddress", address)


_CALLBACKS = (
    ctypes.CFUNCTYPE(c_void_p, c_size_t, c_int, c_void_p)(_allocate),
    ctypes.CFUNCTYPE(None, c_void_p)(_free),
)
ctypes.pythonapi.Py_IncRef(ctypes.py_object(_CALLBACKS))  # a pool may outlive this module


def _allocator(allocated: Callable[[Block], None], freeing: Callable[[int], Block]) -> Any:
    init_module(allocated, freeing)
    addresses = [ctypes.cast(callback, c_void_p).value for callback in _CALLBACKS]
    return torch.npu.memory._NPUAllocator(torch_npu._C._npu_customAllocator(*addresses))


def install() -> None:
    """The client would look for the allocator's two functions in the extension's file."""
    vars(sys.modules["vllm_ascend.device_allocator.camem"])["get_pluggable_allocator"] = _allocator

"""What can be known of ordinary host memory, and fills of it.

aclrtMemset refuses an address that it does not know, since that could as well be freed device
memory. Scripts free and take addresses through this package, so here the two can be told apart.
"""

import ctypes
import errno
import mmap
import operator
import weakref
from collections import OrderedDict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyacl import api
from pyacl._bindings.marshal import HostMemory
from pyacl.acl import _status

_REMEMBERED = 4096
_freed: OrderedDict[int, None] = OrderedDict()

# By an address that was given out, the live array that owns the memory there.
_owners: weakref.WeakValueDictionary[int, NDArray[Any]] = weakref.WeakValueDictionary()

_msync = ctypes.CDLL(None, use_errno=True).msync
_msync.argtypes = ctypes.c_size_t, ctypes.c_size_t, ctypes.c_int
_MS_ASYNC = 1  # does nothing but fail where nothing is mapped


def _note_freed(address: int) -> None:
    _freed[operator.index(address or 0)] = None
    if len(_freed) > _REMEMBERED:
        _freed.popitem(last=False)


def note_host_object(address: int, data: object) -> int:
    _freed.pop(address, None)
    while isinstance(data, np.ndarray) and data.base is not None:
        data = data.base
    if isinstance(data, np.ndarray) and data.size:
        _owners[address] = data
    return address


def require_mapped(address: int, size: int) -> None:
    """Refuses bytes that leave the process's memory, or an array whose address was given out."""
    if (owner := _owners.get(address)) is not None:
        room = owner.ctypes.data + owner.nbytes - address
        if size > room and 0 < room <= owner.nbytes:  # resizing may have moved it
            raise ValueError(f"the array at {address:#x} has {room} bytes from there, not {size}")
    lead = address % mmap.PAGESIZE
    if (
        size
        and _msync(address - lead, lead + size, _MS_ASYNC)
        and ctypes.get_errno() == errno.ENOMEM
    ):
        raise ValueError(f"the {size} bytes at {address:#x} are not all memory of this process")


def _require_writable(address: int, size: int) -> None:
    require_mapped(address, size)
    for line in Path("/proc/self/maps").read_bytes().splitlines():
        span, permissions, _ = line.split(maxsplit=2)
        if b"w" not in permissions:
            start, end = (int(number, 16) for number in span.split(b"-"))
            if start < address + size and address < end:
                raise ValueError(f"the {size} bytes at {address:#x} are not all writable")


def free(address: int) -> None:
    """Frees device memory. Work that is already queued keeps the bytes until it is done."""
    api.aclrtFree(address)
    _note_freed(address)


def free_host(address: int) -> None:
    """Frees pinned memory. Work that is already queued keeps the bytes until it is done."""
    api.aclrtFreeHost(address)
    _note_freed(address)


def _fill(
    fill: Callable[[int, int, int, int], None],
    copy: Callable[[int, int, bytes, int, int], None],
    address: int,
    max_count: int,
    value: int,
    count: int,
) -> None:
    earlier = _status.get_recent_err_msg()
    try:
        fill(address, max_count, value, count)
    except api.AclError as error:
        count = operator.index(count)
        start = HostMemory("address", address, count, writes=True).address
        is_ordinary = count <= max_count and not api.pyaclIsLiveAddress(start)
        if error.code != api.ACL_ERROR_RT_PARAM_INVALID or not is_ordinary:
            raise
        if not hasattr(address, "__len__") and start in _freed:
            reason = "was freed; if it is a host object's now, get it from acl.util.numpy_to_ptr"
            raise api.AclError(error.code, f"memset: address {start:#x} {reason}") from None
        _require_writable(start, count)
        filled = bytes([operator.index(value) & 0xFF]) * count
        copy(address, max_count, filled, count, api.ACL_MEMCPY_HOST_TO_HOST)
        _status.set_message(earlier)


def memset(address: int, max_count: int, value: int, count: int) -> None:
    """Sets `count` bytes of device, pinned or ordinary memory to the low byte of `value`."""
    _fill(api.aclrtMemset, api.aclrtMemcpy, address, max_count, value, count)


def memset_async(address: int, max_count: int, value: int, count: int, stream: int | None) -> None:
    """Queues a memset."""
    fill = partial(api.aclrtMemsetAsync, stream=stream)
    _fill(fill, partial(api.aclrtMemcpyAsync, stream=stream), address, max_count, value, count)

"""Fills of ordinary host memory.

aclrtMemset refuses an address that it does not know, since that could as well be freed device
memory. Scripts free and take addresses through this package, so here the two can be told apart.
"""

import operator
from collections import OrderedDict
from collections.abc import Callable
from functools import partial

from pyacl import api

_REMEMBERED = 4096
_freed: OrderedDict[int, None] = OrderedDict()


def _note_freed(address: int) -> None:
    _freed[operator.index(address or 0)] = None
    if len(_freed) > _REMEMBERED:
        _freed.popitem(last=False)


def note_host_object(address: int) -> int:
    _freed.pop(address, None)
    return address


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
    try:
        fill(address, max_count, value, count)
    except api.AclError as error:
        if "ordinary host memory" not in error.message:
            raise
        if isinstance(address, int) and address in _freed:
            reason = "was freed; if it is a host object's now, get it from acl.util.numpy_to_ptr"
            raise api.AclError(error.code, f"memset: address {address:#x} {reason}") from None
        copy(address, max_count, bytes([value & 0xFF]) * count, count, api.ACL_MEMCPY_HOST_TO_HOST)


def memset(address: int, max_count: int, value: int, count: int) -> None:
    """Sets `count` bytes of device, pinned or ordinary memory to the low byte of `value`."""
    _fill(api.aclrtMemset, api.aclrtMemcpy, address, max_count, value, count)


def memset_async(address: int, max_count: int, value: int, count: int, stream: int | None) -> None:
    """Queues a memset."""
    fill = partial(api.aclrtMemsetAsync, stream=stream)
    _fill(fill, partial(api.aclrtMemcpyAsync, stream=stream), address, max_count, value, count)

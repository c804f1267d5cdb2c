"""The calls of pyacl.api that no rule can derive from their prototypes."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from operator import index
from typing import TYPE_CHECKING, Any

from pyacl._bindings.library import failure, ffi, lib, take_message
from pyacl._bindings.marshal import Text, array, explain, integer, interruption, length, string
from pyacl._bindings.marshal import text as read_text

if TYPE_CHECKING:
    from pyacl._bindings.dtypes import Number


def aclCreateScalar(value: Number, dataType: int) -> int:
    """Holds a Python or NumPy number as one element of `dataType`."""
    from pyacl import api
    from pyacl._bindings import dtypes

    dataType = integer("dataType", "int", dataType)
    element = ffi.from_buffer(dtypes.element_bytes(value, dtypes.from_acl(dataType)))
    scalar: int = lib.aclCreateScalar(int(ffi.cast("uintptr_t", element)), dataType)
    if not scalar:
        raise failure(api.ACL_ERROR_INVALID_PARAM)
    return scalar


def aclGetRecentErrMsg() -> str | None:
    """The message of this thread's latest failed call, once. With none, the answer is None."""
    return take_message()


def _set_attribute(call: Any, attr: int | None, name: Text, *values: object) -> None:
    try:
        status = call(0 if attr is None else index(attr), string("attrName", name), *values)
    except (TypeError, OverflowError) as error:
        raise explain(error, ("attr", "uintptr_t", attr)) from None
    if status:
        raise failure(status)


def _members(values: Sequence[Any]) -> Sequence[Any]:
    return values if length("values", values) else ()


def aclopSetAttrListString(attr: int | None, attrName: Text, values: Sequence[Text]) -> None:
    """Sets an attribute to a list of strings."""
    if isinstance(values, str | bytes):
        raise TypeError("values must be a sequence of strings, not one string")
    texts = [string(f"values[{i}]", value) for i, value in enumerate(_members(values))]
    kept = [text if text is ffi.NULL else ffi.new("char[]", text) for text in texts]
    _set_attribute(lib.aclopSetAttrListString, attr, attrName, len(kept), kept)


def aclopSetAttrListListInt(
    attr: int | None, attrName: Text, values: Sequence[Sequence[int]]
) -> None:
    """Sets an attribute to a list of lists of integers."""
    rows = [array(f"values[{i}]", "int64_t", row) for i, row in enumerate(_members(values))]
    lengths = [0 if row is ffi.NULL else len(row) for row in rows]
    _set_attribute(lib.aclopSetAttrListListInt, attr, attrName, len(rows), lengths, rows)


def _on_device(deviceId: int) -> Any:
    """The words of an aclrtPhysicalMemProp, whose only choice is the device."""
    return ffi.new("uint32_t[]", [0, 0, 0, integer("deviceId", "uint32_t", deviceId), 1, 0, 0, 0])


def aclrtMallocPhysical(size: int, deviceId: int, flags: int) -> int:
    """Takes memory of a device, which stands for C's `prop`, to be mapped with aclrtMapMem."""
    prop, handle = _on_device(deviceId), ffi.new("uintptr_t *")
    address = int(ffi.cast("uintptr_t", prop))
    size, flags = integer("size", "size_t", size), integer("flags", "uint64_t", flags)
    if status := lib.aclrtMallocPhysical(handle, size, address, flags):
        raise failure(status)
    return int(handle[0])


def aclrtMemGetAllocationGranularity(deviceId: int, option: int) -> int:
    """The unit in which a device, which stands for C's `prop`, maps memory."""
    prop, size = _on_device(deviceId), ffi.new("size_t *")
    address = int(ffi.cast("uintptr_t", prop))
    if status := lib.aclrtMemGetAllocationGranularity(
        address, integer("option", "int", option), size
    ):
        raise failure(status)
    return int(size[0])


def aclrtDeviceGetUuid(deviceId: int) -> bytes:
    """Sixteen bytes that name the device, alike in every process of this host."""
    deviceId, uuid = integer("deviceId", "int32_t", deviceId), ffi.new("char[16]")
    if status := lib.aclrtDeviceGetUuid(deviceId, int(ffi.cast("uintptr_t", uuid))):
        raise failure(status)
    return bytes(ffi.buffer(uuid))


def aclrtGetMemUsageInfo(deviceId: int) -> dict[str, tuple[int, int]]:
    """For each user of the device's memory in this process, its bytes now and at most."""
    deviceId = integer("deviceId", "int32_t", deviceId)
    usage, count = ffi.new("uint64_t[6]"), ffi.new("size_t *")
    if status := lib.aclrtGetMemUsageInfo(deviceId, int(ffi.cast("uintptr_t", usage)), 1, count):
        raise failure(status)
    return {read_text(ffi.cast("char *", usage)) or "": (usage[4], usage[5])}


def aclrtIpcMemGetExportKey(devPtr: int, size: int, flags: int) -> str:
    """Exports `size` bytes of device memory, and gives the key for aclrtIpcMemImportByKey."""
    devPtr, size = integer("devPtr", "size_t", devPtr), integer("size", "size_t", size)
    key, flags = ffi.new("char[65]"), integer("flags", "uint64_t", flags)
    if status := lib.aclrtIpcMemGetExportKey(devPtr, size, key, len(key), flags):
        raise failure(status)
    return read_text(key) or ""


def aclrtIpcGetEventHandle(event: int) -> bytes:
    """Exports an event that was created with ACL_EVENT_IPC, for aclrtIpcOpenEventHandle."""
    event, handle = integer("event", "size_t", event), ffi.new("aclrtIpcEventHandle *")
    if status := lib.aclrtIpcGetEventHandle(event, int(ffi.cast("uintptr_t", handle))):
        raise failure(status)
    return bytes(ffi.buffer(handle))


def aclrtIpcOpenEventHandle(handle: bytes) -> int:
    """The event that another process exported, for aclrtDestroyEvent to end."""
    size, event = ffi.sizeof("aclrtIpcEventHandle"), ffi.new("uintptr_t *")
    if not isinstance(handle, bytes):
        raise TypeError(f"handle must be bytes, not {type(handle).__name__}")
    if len(handle) != size:
        raise ValueError(f"handle has {len(handle)} bytes; pass all {size} of an exported event's")
    if status := lib.aclrtIpcOpenEventHandle([handle], event):
        raise failure(status)
    return int(event[0])


def aclmdlRICaptureThreadExchangeMode(mode: int) -> int:
    """Sets this thread's capture mode, and gives the previous one."""
    swapped = ffi.new("int *", integer("mode", "int", mode))
    if status := lib.aclmdlRICaptureThreadExchangeMode(swapped):
        raise failure(status)
    return int(swapped[0])


# C sees one function that lives for ever, and a number that says which callback is meant.
_queued: dict[int, tuple[Callable[[Any], object], object]] = {}
_captured: dict[int, tuple[Callable[[Any], object], object]] = {}  # each replay runs these again
_tokens = itertools.count(1)


def _run_callback(token: int) -> None:
    function, user_data = _captured.get(token) or _queued.pop(token)
    try:
        function(user_data)
    except KeyboardInterrupt as error:
        interruption.caught = error


_TRAMPOLINE = ffi.callback("void(uintptr_t)", _run_callback)
_TRAMPOLINE_ADDRESS = int(ffi.cast("uintptr_t", _TRAMPOLINE))


def _is_capturing(stream: int) -> bool:
    status = ffi.new("int *")
    return not lib.aclmdlRICaptureGetInfo(stream, status, ffi.NULL) and bool(status[0])


def _launch_callback(
    fn: Callable[[Any], object], data: object, stream: int | None, block_type: int | None
) -> None:
    if not callable(fn):
        raise TypeError(f"fn must be callable, not {type(fn).__name__}")
    token = next(_tokens)
    _queued[token] = (fn, data)
    try:
        handle = 0 if stream is None else index(stream)
        if block_type is None:
            status = lib.aclrtLaunchHostFunc(handle, _TRAMPOLINE_ADDRESS, token)
        else:
            status = lib.aclrtLaunchCallback(_TRAMPOLINE_ADDRESS, token, block_type, handle)
    except (TypeError, OverflowError) as error:
        del _queued[token]
        numbers = ("blockType", "int", block_type or 0), ("stream", "uintptr_t", stream)
        raise explain(error, *numbers) from None
    if status:
        del _queued[token]
        raise failure(status)
    if _is_capturing(handle):
        _queued.pop(token, None)
        _captured[token] = (fn, data)


def aclrtLaunchCallback(
    fn: Callable[[Any], object], userData: object, blockType: int, stream: int | None
) -> None:
    """Queues `fn(userData)` for the subscribed thread, and keeps both until it has run.

    With ACL_CALLBACK_BLOCK the stream's later work waits until it has returned. An exception in it
    goes to sys.unraisablehook, except that aclrtProcessReport raises a KeyboardInterrupt. A
    captured one is kept for as long as the process lives.
    """
    try:
        block_type = index(blockType)
    except TypeError as error:
        raise explain(error, ("blockType", "int", blockType)) from None
    _launch_callback(fn, userData, stream, block_type)


def aclrtLaunchHostFunc(stream: int | None, fn: Callable[[Any], object], userData: object) -> None:
    """As a blocking callback, but the stream's own thread runs `fn(userData)`."""
    _launch_callback(fn, userData, stream, None)


def aclGetCompileopt(opt: int) -> str:
    """An option that was never set is "", except that ACL_OP_JIT_COMPILE is "disable"."""
    opt = integer("opt", "int", opt)
    value = ffi.new("char[]", lib.aclGetCompileoptSize(opt))
    if status := lib.aclGetCompileopt(opt, value, len(value)):
        raise failure(status)
    return read_text(value) or ""


def aclrtSetStreamAttribute(stream: int | None, stmAttrType: int, value: int) -> None:
    """A hint for a chip's profiler. `value` is the number that C's struct holds."""
    stream = 0 if stream is None else integer("stream", "size_t", stream)
    held = ffi.new("uint32_t *", integer("value", "uint32_t", value))
    address = int(ffi.cast("uintptr_t", held))
    if status := lib.aclrtSetStreamAttribute(
        stream, integer("stmAttrType", "int", stmAttrType), address
    ):
        raise failure(status)


def aclrtGetDeviceUtilizationRate(deviceId: int) -> int:
    """The percentage of the last second in which this process ran work on the device."""
    deviceId, info = integer("deviceId", "int32_t", deviceId), ffi.new("int32_t[4]")
    if status := lib.aclrtGetDeviceUtilizationRate(deviceId, int(ffi.cast("uintptr_t", info))):
        raise failure(status)
    return int(info[0])


def aclsysGetCANNVersion(name: int) -> str:
    """The release of that part of the toolkit whose behaviour clients should expect."""
    name, version = integer("name", "int", name), ffi.new("char[128]")
    if status := lib.aclsysGetCANNVersion(name, int(ffi.cast("uintptr_t", version))):
        raise failure(status)
    return read_text(version) or ""

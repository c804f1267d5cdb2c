"""The calls of hccl.h that no rule can derive from their prototypes."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from pyacl._bindings.library import addresses, failure, ffi, lib
from pyacl._bindings.marshal import Text, array, integer, length, same_length, string
from pyacl._bindings.marshal import text as read_text
from pyacl._bindings.words import call as call_words

if TYPE_CHECKING:
    from typing_extensions import Buffer

_ROOT_INFO_BYTES, _NAME_BYTES = 4108, 128
_CONFIG = struct.Struct(f"N24x{_NAME_BYTES}s")
_ITEM = struct.Struct("iPQiI")


def _check(status: int) -> None:
    if status:
        raise failure(status)


def _address(memory: Any) -> int:
    return int(ffi.cast("uintptr_t", memory))


def _handle(name: str, value: int | None) -> int:
    return 0 if value is None else integer(name, "uintptr_t", value)


def HcclGetRootInfo() -> bytes:
    """One rank calls this, and the program carries the bytes to the others."""
    info = ffi.new("char[]", _ROOT_INFO_BYTES)
    _check(lib.HcclGetRootInfo(_address(info)))
    return bytes(ffi.buffer(info))


def _root_info(value: Buffer) -> Any:
    try:
        content = memoryview(value).tobytes()
    except TypeError:
        raise TypeError(f"rootInfo must be bytes, not {type(value).__name__}") from None
    if len(content) != _ROOT_INFO_BYTES:
        raise ValueError(
            f"rootInfo has {len(content)} bytes; pass all {_ROOT_INFO_BYTES} of HcclGetRootInfo"
        )
    return ffi.from_buffer(content)


def _config(name: Text) -> Any:
    encoded = string("commName", name) or b""
    if len(encoded) >= _NAME_BYTES:
        raise ValueError(f"commName has {len(encoded)} bytes; give at most {_NAME_BYTES - 1}")
    return ffi.new("char[]", _CONFIG.pack(_CONFIG.size, encoded))


def _join(call: str, nRanks: int, rootInfo: Buffer, rank: int, *config: Any) -> int:
    info = _root_info(rootInfo)
    size, own = integer("nRanks", "uint32_t", nRanks), integer("rank", "uint32_t", rank)
    comm: int = call_words(addresses[call], 1, size, _address(info), own, *map(_address, config))
    return comm


def HcclCommInitRootInfo(nRanks: int, rootInfo: Buffer, rank: int) -> int:
    """Joins as `rank`, with this thread's device, and waits until all the ranks have."""
    return _join("HcclCommInitRootInfo", nRanks, rootInfo, rank)


def HcclCommInitRootInfoConfig(nRanks: int, rootInfo: Buffer, rank: int, commName: Text) -> int:
    """The same with a name, which stands for C's `config`."""
    return _join("HcclCommInitRootInfoConfig", nRanks, rootInfo, rank, _config(commName))


def HcclCommInitAll(devices: Sequence[int]) -> tuple[int, ...]:
    """Makes every rank of a communicator in this process: rank i is on `devices[i]`."""
    count = length("devices", devices)
    comms = ffi.new("uintptr_t[]", count)
    _check(lib.HcclCommInitAll(count, array("devices", "int32_t", devices), comms))
    return tuple(comms)


def HcclCreateSubCommConfig(
    comm: int | None, rankIds: Sequence[int], subCommId: int, subCommRankId: int, commName: Text
) -> int:
    """Makes a communicator of some ranks of `comm`. The name stands for C's `config`."""
    parent, config = ffi.new("uintptr_t *", _handle("comm", comm)), _config(commName)
    ranks = array("rankIds", "uint32_t", rankIds)
    made: int = call_words(
        addresses["HcclCreateSubCommConfig"],
        1,
        _address(parent),
        length("rankIds", rankIds),
        _address(ranks),
        integer("subCommId", "uint64_t", subCommId),
        integer("subCommRankId", "uint32_t", subCommRankId),
        _address(config),
    )
    return made


def HcclGetCommName(comm: int | None) -> str:
    """The configured name, or one that all ranks share."""
    name = ffi.new("char[]", _NAME_BYTES)
    _check(lib.HcclGetCommName(_handle("comm", comm), name))
    return read_text(name) or ""


def HcclCommWorkingDevNicSet(
    comm: int | None, ranks: Sequence[int], useBackup: Sequence[bool]
) -> None:
    """A hint: whether each of these ranks should use its device's spare network card."""
    same_length("useBackup", useBackup, "ranks", ranks)
    _check(
        lib.HcclCommWorkingDevNicSet(
            _handle("comm", comm),
            array("ranks", "uint32_t", ranks),
            array("useBackup", "bool", useBackup),
            length("ranks", ranks),
        )
    )


def per_rank(name: str, entries: Sequence[int] | None, comm: int | None) -> Any:
    """Counts or displacements, of which C reads one for each rank."""
    size = ffi.new("uint32_t *")
    is_live = lib.HcclGetRankSize(_handle("comm", comm), size) == 0  # or else the call says why not
    if is_live and entries is not None and length(name, entries) != size[0]:
        raise ValueError(f"{name} has {len(entries)} entries; give one for each of {size[0]} ranks")
    return array(name, "uint64_t", entries)


def _item(name: str, item: tuple[int, int | None, int, int, int]) -> bytes:
    if length(name, item) != 5:
        raise ValueError(f"{name} must be (sendRecvType, buf, count, dataType, remoteRank)")
    kind, buffer, count, dtype, rank = item
    return _ITEM.pack(
        integer(f"{name}'s sendRecvType", "int", kind),
        _handle(f"{name}'s buf", buffer),
        integer(f"{name}'s count", "uint64_t", count),
        integer(f"{name}'s dataType", "int", dtype),
        integer(f"{name}'s remoteRank", "uint32_t", rank),
    )


def HcclBatchSendRecv(
    sendRecvInfo: Sequence[tuple[int, int | None, int, int, int]],
    comm: int | None,
    stream: int | None,
) -> None:
    """Sends and receives together. An item is (sendRecvType, buf, count, dataType, remoteRank)."""
    given = sendRecvInfo if length("sendRecvInfo", sendRecvInfo) else ()
    packed = [_item(f"sendRecvInfo[{i}]", item) for i, item in enumerate(given)]
    items, count = ffi.new("char[]", b"".join(packed)), len(packed)
    _check(
        lib.HcclBatchSendRecv(
            _address(items), count, _handle("comm", comm), _handle("stream", stream)
        )
    )

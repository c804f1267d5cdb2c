"""Sends the marks and ranges of torch.npu.mstx to the recording. With none, they do nothing.

These replace the functions of torch_npu._C._mstx, which the wheel calls with checked arguments. It
gives a stream as its handle, or in later releases as its three numbers.
"""

from __future__ import annotations

import ctypes
import itertools
import threading
from collections import defaultdict
from typing import Any

import torch_npu

from ..runtime import library
from .recorder import Recorder, launch_queued

_numbers = itertools.count(1)
_streams: dict[int, Any] = {}  # of the open ranges that have one


class _Pushed(threading.local):
    def __init__(self) -> None:
        self.by_domain: dict[str, list[int]] = defaultdict(list)


_pushed = _Pushed()


def _note(what: str, stream: Any, **fields: Any) -> int:
    number = next(_numbers)
    if recording := Recorder.active:
        recording.note(what, number=number, **fields)
        if stream is not None:
            launch_queued()
            handle = ctypes.c_void_p(getattr(stream, "npu_stream", stream))
            library.pyacl_private_record_mark(handle, ctypes.c_uint64(number))
    return number


def _is_kept(domain: str) -> bool:
    recording = Recorder.active
    return recording is not None and recording.keeps_domain(domain)


def _begin(what: str, message: str, *rest: Any) -> int:
    *where, domain = rest
    if not _is_kept(domain):
        return 0
    stream = where[0] if where else None
    if len(where) == 3:
        number, index, kind = where
        stream = torch_npu.npu.Stream(stream_id=number, device_index=index, device_type=kind)
    name = message.encode(errors="replace").decode()
    number = _note(what, stream, name=name, domain=domain.encode(errors="replace").decode())
    if what == "begin" and stream is not None:
        _streams[number] = stream
    return number


def _mark(message: str, *rest: Any) -> None:
    _begin("mark", message, *rest)


def _range_start(message: str, *rest: Any) -> int:
    return _begin("begin", message, *rest)


def _range_end(number: int, domain: str) -> None:
    stream = _streams.pop(number, None)
    if number and _is_kept(domain):
        _note("end", stream, of=number)


def _range_push(message: str, *rest: Any) -> int:
    """Gives the range's depth, from 0, as `_range_pop` does; or -1."""
    if number := _range_start(message, *rest):
        stack = _pushed.by_domain[rest[-1]]
        stack.append(number)
        return len(stack) - 1
    return -1


def _range_pop(domain: str) -> int:
    if stack := _pushed.by_domain.get(domain):
        _range_end(stack.pop(), domain)
        return len(stack)
    return -1


def install() -> None:
    wheel = torch_npu._C._mstx
    for function in (_mark, _range_start, _range_end, _range_push, _range_pop):
        for name in (function.__name__, f"{function.__name__}_on_host"):
            if hasattr(wheel, name):
                setattr(wheel, name, function)

"""Turns the arguments of pyacl.api into C values, and its results back."""

from __future__ import annotations

import atexit
import operator
import os
import threading
from collections.abc import Iterable, Sized
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeAlias

from pyacl._bindings.library import ffi, lib

if TYPE_CHECKING:
    from numpy import ndarray
    from typing_extensions import Buffer

HostAddress: TypeAlias = "int | Buffer | ndarray[Any, Any] | None"
Text: TypeAlias = "str | bytes | os.PathLike[str] | None"


def _exact(c_type: str, value: Any) -> Any:
    """cffi alone would truncate anything with __int__, such as a NumPy float or array."""
    return value if c_type in ("bool", "float", "double") else operator.index(value)


def explain(error: Exception, *numbers: tuple[str, str, object]) -> Exception:
    """A conversion's `error`, reworded to name the (name, C type, value) that caused it."""
    for name, c_type, value in numbers:
        if c_type == "uintptr_t" and value is None:
            continue
        try:
            ffi.new(f"{c_type}[]", [_exact(c_type, value)])
        except TypeError:
            wanted = "an int or None" if c_type == "uintptr_t" else f"a C {c_type}"
            return TypeError(f"{name} must be {wanted}, not {type(value).__name__}")
        except OverflowError:
            return OverflowError(f"{name} is {value}, which does not fit a C {c_type}")
    return error


def integer(name: str, c_type: str, value: Any) -> int:
    """`value`, if it fits the C type."""
    try:
        return int(ffi.new(f"{c_type}[]", [operator.index(value)])[0])
    except (TypeError, OverflowError) as error:
        raise explain(error, (name, c_type, value)) from None


def word(c_type: str, value: int) -> int:
    """A narrower integer, as the 64 bits that pass it."""
    return int(ffi.cast("uint64_t", ffi.new(f"{c_type}[]", [operator.index(value)])[0]))


class _Interruption(threading.local):
    """A Ctrl-C in a callback, which cannot be raised through C."""

    caught: KeyboardInterrupt | None = None

    def raise_if_any(self) -> None:
        caught, self.caught = self.caught, None
        if caught:
            raise caught


interruption = _Interruption()


def length(name: str, items: Any) -> int:
    try:
        return 0 if items is None else len(items)
    except TypeError:
        raise TypeError(f"{name} must be a sequence, not {type(items).__name__}") from None


def same_length(name: str, items: Sized | None, other_name: str, other: Sized | None) -> None:
    own, wanted = length(name, items), length(other_name, other)
    if items is not None and own != wanted:
        raise ValueError(
            f"{name} has {own} entries, but {other_name} has {wanted}; give as many, or None"
        )


def array(name: str, c_type: str, items: Iterable[object] | None) -> Any:
    if items is None:
        return ffi.NULL
    if not isinstance(items, Iterable) or not isinstance(items, Sized):
        raise TypeError(f"{name} must be a sequence, not {type(items).__name__}")
    values = [0 if item is None and c_type == "uintptr_t" else item for item in items]
    try:
        exact = [_exact(c_type, value) for value in values]
        # C is told len(items), whatever iterating gave.
        return ffi.new(f"{c_type}[]", exact + [0] * (len(items) - len(values)))
    except (TypeError, OverflowError) as error:
        entries = ((f"{name}[{i}]", c_type, value) for i, value in enumerate(values))
        raise explain(error, *entries) from None


# The runtime's `malloc` may be a preloaded one. Looked up through `lib`, `free` would be libc's.
_process: Any = ffi.dlopen(None)


def take_array(pointer: Any, count: int) -> tuple[Any, ...]:
    """Copies and frees an array that the runtime has allocated."""
    values = tuple(ffi.unpack(pointer, count)) if count else ()
    _process.free(pointer)
    return values


def string(name: str, value: Text) -> Any:
    if value is None:
        return ffi.NULL
    if not isinstance(value, str | bytes | os.PathLike):
        raise TypeError(f"{name} must be a string, a path or None, not {type(value).__name__}")
    try:
        encoded = os.fsencode(value)
    except UnicodeEncodeError as error:
        raise ValueError(f"{name} is {value!r}, which has no bytes: {error.reason}") from None
    if b"\0" in encoded:
        raise ValueError(f"{name} is {value!r}; a C string cannot hold a null character")
    return encoded


def text(pointer: Any) -> str | None:
    return os.fsdecode(ffi.string(pointer)) if pointer else None


def span(pitch: int, width: int, height: int) -> int:
    """Bytes from the start of a 2-D copy's first row to the end of its last."""
    try:
        pitch, width, height = map(operator.index, (pitch, width, height))
    except TypeError:
        return 0  # the call itself names what is not an integer
    return pitch * (height - 1) + width if width and height else 0


# Buffers that queued work will write, by the event that follows that work.
kept: dict[int, object] = {}
_ONLY_TRACKS_PROGRESS = 2  # ACL_EVENT_CAPTURE_STREAM_PROGRESS: asking swallows no fault


def release_kept() -> None:
    """Lets go of the buffers whose work is done, or whose device has been reset."""
    complete = ffi.new("int *")
    for event in list(kept):
        gone = lib.aclrtQueryEventStatus(event, complete) != 0
        if (gone or complete[0]) and kept.pop(event, None) is not None and not gone:
            lib.aclrtDestroyEvent(event)


def _keep_for_ever(buffers: object) -> None:
    import ctypes

    ctypes.pythonapi.Py_IncRef(ctypes.py_object(buffers))


@atexit.register
def _outlive_the_interpreter() -> None:
    if kept:
        _keep_for_ever(list(kept.values()))


def _holds_objects(value: Any) -> bool:
    """Bytes written over references would crash the interpreter."""
    if hasattr(value, "dtype"):  # memoryview does not take every NumPy type
        return bool(getattr(value.dtype, "hasobject", False))
    return "O" in "".join(memoryview(value).format.split(":")[::2])  # less the names of fields


class HostMemory:
    """An address, or a buffer that has been checked to hold `size` bytes and cannot move."""

    def __init__(self, name: str, value: Any, size: int, *, writes: bool) -> None:
        self._buffer: Any = None
        # NumPy's integers are buffers too, but they stand for addresses.
        if value is None or (hasattr(value, "__index__") and not hasattr(value, "__len__")):
            self.address = 0 if value is None else operator.index(value)
            if not 0 <= self.address < 2**64:
                raise OverflowError(f"{name} is {self.address}, which is not an address")
            return
        try:
            self._buffer = ffi.from_buffer(value, require_writable=writes)
        except TypeError:
            kind = type(value).__name__
            raise TypeError(f"{name} must be an address, a buffer or None, not {kind}") from None
        except (BufferError, ValueError) as error:
            wanted = "writable and C-contiguous" if writes else "C-contiguous"
            raise ValueError(f"{name} must be {wanted}: {error}") from None
        if _holds_objects(value):
            raise TypeError(f"{name} holds Python objects; give an array of numbers")
        with suppress(TypeError):  # the call itself names a size that is not an integer
            if operator.index(size) > len(self._buffer):
                raise ValueError(
                    f"{name} holds {len(self._buffer)} bytes, but the call would touch {size}"
                )
        self.address = int(ffi.cast("uintptr_t", self._buffer))

    def keep_for(self, stream: int | None) -> None:
        """Keeps the buffer until the work now on `stream` is done."""
        if self._buffer is None:
            return
        if len(kept).bit_count() == 1:  # at powers of two, so that a long queue costs linear time
            release_kept()
        event = ffi.new("uintptr_t *")
        failed = lib.aclrtCreateEventWithFlag(event, _ONLY_TRACKS_PROGRESS)
        if failed or lib.aclrtRecordEvent(event[0], stream or 0):
            _keep_for_ever(self._buffer)
        else:
            kept[event[0]] = self._buffer

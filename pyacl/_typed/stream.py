"""Streams and events."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from typing import NoReturn, Self

from pyacl import api
from pyacl._typed.context import Context, context_of, when_collected
from pyacl._typed.device import Device, resolve, scopes
from pyacl._typed.queue import Queue


def _require(name: str, value: object, kind: type) -> None:
    if not isinstance(value, kind):
        raise TypeError(f"{name} must be a pyacl.{kind.__name__}, not {type(value).__name__}")


class Owner:
    """Owns one handle on a device."""

    def __init__(self, device: Device | int | None) -> None:
        self._device = resolve(device)
        self._context = context_of(self._device.index)
        self._handle: int | None = None

    @property
    def device(self) -> Device:
        return self._device

    @property
    def handle(self) -> int:
        """The handle, for pyacl.api. It stays this object's to destroy."""
        handle = self._handle
        if handle is None:
            raise ValueError(f"the {type(self).__name__} is closed")
        return handle

    def __reduce__(self) -> NoReturn:
        raise TypeError(f"a {type(self).__name__} cannot be copied or pickled")

    def __repr__(self) -> str:
        state = "closed " if self._handle is None else ""
        return f"<{state}{type(self).__name__} on {self._device}>"


class Scope(Owner):
    """An owner of queued work, whose `with` block makes its device the current one."""

    _finalizer: Callable[[], object]

    @abstractmethod
    def close(self) -> None:
        """Waits for the work, and then abandons the handle."""

    def _abandon(self) -> None:
        self._handle = None
        self._finalizer()

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        scopes.set(scopes.get()[:-1])
        if kind is None:
            self.close()
        else:  # Ctrl-C must not lead to another wait
            self._abandon()


class Stream(Scope):
    """A queue of work that runs in order, while the caller goes on.

    In a `with` block it is the current stream of its device, and that is the current device.
    Leaving the block waits for the stream's work and closes it.
    """

    __module__ = "pyacl"

    def __init__(self, device: Device | int | None = None) -> None:
        super().__init__(device)
        self._queue = Queue(self._context)
        self._handle = self._queue.handle
        self._finalizer = when_collected(self, self._queue.abandon)

    @staticmethod
    def current(device: Device | int | None = None) -> Stream:
        """The device's stream in the innermost `with` block, or one that all threads share."""
        return current_stream(context_of(resolve(device).index))

    def _open_queue(self) -> Queue:
        if self._handle is None:
            raise ValueError("the Stream is closed")
        return self._queue

    def synchronize(self) -> None:
        """Waits for the work queued so far, and raises a fault in it."""
        self._open_queue().synchronize()

    def query(self) -> bool:
        """Whether all queued work is done. Raises a fault in it."""
        with self._context.current():
            api.aclrtStreamQuery(self.handle)
            return self._open_queue().poll()

    def record(self) -> Event:
        """A new event that stands for the work queued so far."""
        return Event(self._device).record(self)

    def wait(self, event: Event) -> None:
        """Holds this stream's later work, but not the caller, until `event` is complete."""
        _require("event", event, Event)
        with self._context.current():
            api.aclrtStreamWaitEvent(self.handle, event.handle)

    def close(self) -> None:
        """Waits for the stream's work and destroys it. Closing again does nothing."""
        try:
            if self._handle is not None and self._context.is_alive():
                self.synchronize()
        finally:
            self._abandon()

    def __enter__(self) -> Self:
        self._open_queue()
        scopes.set((*scopes.get(), (self._device, self)))
        return self


_default_streams: dict[Context, Stream] = {}


def current_stream(context: Context) -> Stream:
    for _, stream in reversed(scopes.get()):
        if stream is not None and stream._context is context:
            return stream
    stream = _default_streams.get(context)
    if stream is None or stream._handle is None:
        stream = _default_streams[context] = Stream(context.index)
    return stream


class Event(Owner):
    """A point in a stream's work. Leaving a `with` block closes it."""

    __module__ = "pyacl"

    def __init__(self, device: Device | int | None = None) -> None:
        super().__init__(device)
        flags = api.ACL_EVENT_SYNC | api.ACL_EVENT_TIME_LINE
        with self._context.current():
            self._handle = api.aclrtCreateEventExWithFlag(flags)
        self._finalizer = when_collected(
            self, self._context.release, api.aclrtDestroyEvent, self._handle
        )

    def record(self, stream: Stream | None = None) -> Self:
        """Makes the event stand for the work queued so far on `stream`, or on the current one."""
        with self._context.current():
            stream = current_stream(self._context) if stream is None else stream
            _require("stream", stream, Stream)
            api.aclrtRecordEvent(self.handle, stream.handle)
        return self

    def synchronize(self) -> None:
        """Waits for the recorded work, and raises a fault in it."""
        with self._context.current():
            api.aclrtSynchronizeEvent(self.handle)

    def query(self) -> bool:
        """Whether the event has been recorded, and that work is done. Raises a fault in it."""
        with self._context.current():
            return api.aclrtQueryEventStatus(self.handle) == api.ACL_EVENT_RECORDED_STATUS_COMPLETE

    def elapsed_time(self, end: Event) -> float:
        """Milliseconds from this event to `end`. Waits for both."""
        _require("end", end, Event)
        self.synchronize()
        end.synchronize()
        with self._context.current():
            return api.aclrtEventElapsedTime(self.handle, end.handle)

    def close(self) -> None:
        """Destroys the event; waits that are already queued still happen."""
        self._handle = None
        self._finalizer()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        self.close()

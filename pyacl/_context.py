"""The typed layer's hold on each device: its default context, made current only while needed."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from pyacl import api
from pyacl._error import AclError

if TYPE_CHECKING:
    from pyacl._queue import Queue

# Python runs signal handlers only between C calls, so waits are cut into pieces this long.
WAIT_SLICE_MS = 50
_TIMEOUTS = (api.ACL_ERROR_RT_STREAM_SYNC_TIMEOUT, api.ACL_ERROR_RT_EVENT_SYNC_TIMEOUT)


def wait(synchronize: Callable[[int], None]) -> None:
    """Repeats a call that takes a time-out until it finishes. Ctrl-C interrupts it."""
    while True:
        try:
            synchronize(WAIT_SLICE_MS)
        except AclError as error:
            if error.code not in _TIMEOUTS:
                raise
        else:
            return


def _current_handle() -> int | None:
    try:
        return api.aclrtGetCurrentContext()
    except AclError:
        return None


def _restore(previous: int | None) -> None:
    # The interface cannot take a thread's context away, so a thread that had none keeps ours.
    if previous is not None:
        with suppress(AclError):  # another thread has destroyed it meanwhile
            api.aclrtSetCurrentContext(previous)


class Context:
    """One aclrtSetDevice, held until the interpreter exits.

    Someone else's aclFinalize ends it, with all that was made in it. Its handle is then stale for
    good, so `current` guards every use of an address that the runtime may have given out again.
    """

    def __init__(self, index: int) -> None:
        try:
            api.aclInit(None)
        except AclError as error:
            if error.code != api.ACL_ERROR_REPEAT_INITIALIZE:
                raise
        previous = _current_handle()
        api.aclrtSetDevice(index)
        self.index = index
        self.handle = api.aclrtGetCurrentContext()
        self.queues: set[Queue] = set()
        _restore(previous)
        weakref.finalize(self, Context._leave, self)

    @contextmanager
    def current(self) -> Iterator[None]:
        previous = _current_handle()
        if previous == self.handle:
            yield
            return
        reason = f"device {self.index} can no longer be used through objects made earlier"
        if not api.pyaclIsLiveHandle(self.handle):
            cause = "aclFinalize or aclrtResetDevice has destroyed their context"
            raise AclError(api.ACL_ERROR_RT_INVALID_HANDLE, f"{reason}: {cause}")
        try:
            api.aclrtSetCurrentContext(self.handle)
        except AclError as error:
            raise AclError(error.code, f"{reason}: {error.message}") from None
        try:
            yield
        finally:
            _restore(previous)

    def is_alive(self) -> bool:
        with suppress(AclError), self.current():
            return True
        return False

    def release(self, destroy: Callable[[int], None], handle: int) -> None:
        """Destroys something made in this context, unless it went with the context."""
        with suppress(AclError), self.current():
            destroy(handle)

    def _leave(self) -> None:
        # Finalizers run newest first at exit, so only what queued work still uses is left. That
        # work may be held up for ever: it gets a second, and is then left to the operating system.
        with suppress(AclError), self.current():
            if self.queues:
                api.aclrtSynchronizeDeviceWithTimeout(1000)
            for queue in list(self.queues):
                queue.poll()
            # Not aclFinalize: a library that found the runtime started may still be using it.
            api.aclrtResetDevice(self.index)


_contexts: dict[int, Context] = {}
_lock = threading.RLock()


def context_of(index: int) -> Context:
    """The device's context. Starts the runtime if need be, after an aclFinalize too."""
    context = _contexts.get(index)
    if context is None or not context.is_alive():
        with _lock:
            if _contexts.get(index) is context:
                _contexts[index] = Context(index)
    return _contexts[index]

"""The typed layer's hold on each device: its default context, made current only while needed."""

from __future__ import annotations

import os
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, TypeAlias

from pyacl import api
from pyacl._bindings.error import AclError

if TYPE_CHECKING:
    from pyacl._typed.queue import Queue

Finalizer: TypeAlias = "weakref.finalize[Any, Any]"


def when_collected(owner: object, release: Callable[..., object], *arguments: object) -> Finalizer:
    """Not at exit, when handlers, destructors and daemon threads may still be using `owner`."""
    finalizer = weakref.finalize(owner, release, *arguments)
    finalizer.atexit = False
    return finalizer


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


_contexts: dict[int, Context] = {}
_lock = threading.RLock()


def _renew_lock() -> None:
    global _lock  # noqa: PLW0603  (a thread that the child lacks may hold the old one)
    _lock = threading.RLock()


os.register_at_fork(after_in_child=_renew_lock)


def context_of(index: int) -> Context:
    """The device's context. Starts the runtime if need be, after an aclFinalize too."""
    context = _contexts.get(index)
    if context is None or not context.is_alive():
        with _lock:
            if _contexts.get(index) is context:
                _contexts[index] = Context(index)
    return _contexts[index]

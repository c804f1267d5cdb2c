"""Which queued work is done, and which device memory it still needs."""

from __future__ import annotations

import gc
import threading
import time
from collections import deque
from collections.abc import Iterable
from contextlib import suppress

from pyacl import api
from pyacl._bindings.error import AclError
from pyacl._bindings.library import ffi, lib
from pyacl._typed.context import Context

# A launch waits for its stream while it is this far behind, which bounds the memory in flight.
MAX_LAUNCHES_AHEAD = 1024
MAX_RETIRED_BYTES = 256 << 20


class Queue:
    """A stream, with its launches numbered from 1. It outlives its Stream until they are done.

    Finalizers reach `poll`, `retire` and `abandon` on any thread, in the middle of any other call.
    Those therefore never wait, for work or for a lock.
    """

    _abandoned: bool

    def __init__(self, context: Context) -> None:
        for queue in list(context.queues):
            if queue._abandoned:
                queue.poll()
        self.context = context
        with context.current():
            self.handle = api.aclrtCreateStream()
        self.launched = 0
        self.finished = 0  # the latest launch known to be done
        self._checked = 0  # the latest launch whose fault, if any, has been raised
        self._retired: deque[Allocation] = deque()
        self._retired_bytes = 0
        self._abandoned = False
        self._destroyed = False
        self._destroying = threading.Lock()
        self._numbering = threading.RLock()  # a destructor or a signal handler may launch too
        context.queues.add(self)

    def prepare(self, reads: Iterable[Allocation], writes: Iterable[Allocation]) -> None:
        """Orders the next launch after other streams' conflicting work."""
        if (
            self.launched - self.finished >= MAX_LAUNCHES_AHEAD
            or self._retired_bytes >= MAX_RETIRED_BYTES
        ):
            self.synchronize()
        uses = [allocation.writer for allocation in reads if allocation.writer]
        uses += [use for allocation in writes for use in list(allocation.users.items())]
        for other in {q for q, launch in uses if q is not self and launch > q.finished}:
            self._follow(other)

    def _follow(self, other: Queue) -> None:
        event = api.aclrtCreateEvent()
        try:
            api.aclrtRecordEvent(event, other.handle)
            api.aclrtStreamWaitEvent(self.handle, event)
        except AclError:
            if not other._destroyed:
                raise
        finally:
            api.aclrtDestroyEvent(event)

    def note_launch(self, reads: Iterable[Allocation], writes: Iterable[Allocation]) -> None:
        with self._numbering:
            self.launched += 1
            for allocation in reads:
                allocation.note_use(self)
            for allocation in writes:
                allocation.note_use(self)
                allocation.writer = (self, self.launched)
        self.poll()

    def wait_for(self, launch: int) -> None:
        if launch > self._checked:
            self.synchronize()

    def wait_quietly(self, launch: int) -> None:
        """Leaves a fault for the next wait to raise, as no call of the runtime that waits would."""
        status, pause = ffi.new("int *"), 1e-5
        while launch > self.finished and api.pyaclIsLiveHandle(self.handle):
            status[0] = api.ACL_STREAM_STATUS_COMPLETE
            lib.pyaclPeekStream(self.handle, status)  # sets it even if it then gives a fault
            if status[0] == api.ACL_STREAM_STATUS_COMPLETE:
                return
            time.sleep(pause)
            pause = min(2 * pause, 0.01)

    def synchronize(self) -> None:
        """Waits for the work queued so far, and raises a fault in it once."""
        launched = self.launched
        try:
            if not self._destroyed:
                with self.context.current():
                    api.aclrtSynchronizeStream(self.handle)
        except AclError as error:
            if not (self._destroyed and error.code == api.ACL_ERROR_RT_INVALID_HANDLE):
                raise
        self._checked = max(self._checked, launched)
        self._finish(launched)

    def poll(self) -> bool:
        """Whether the stream is idle. If it is, frees what was waiting for that.

        It is not while it has a fault to raise, so that other streams still follow it, and it is
        still there for the device's synchronise or the exit.
        """
        launched = self.launched
        try:
            if not self._destroyed and (
                api.pyaclPeekStream(self.handle) != api.ACL_STREAM_STATUS_COMPLETE
            ):
                return False
        except AclError:
            if api.pyaclIsLiveHandle(self.handle):  # or else it has no work left
                return False
        self._finish(launched)
        if self._abandoned and self._destroying.acquire(blocking=False):
            self._destroy()
        return True

    def _finish(self, launch: int) -> None:
        self.finished = max(self.finished, launch)
        self._retired_bytes = 0
        with suppress(IndexError):  # another thread has taken the rest
            for _ in range(len(self._retired)):
                self._retired.popleft().release()

    def retire(self, allocation: Allocation, launch: int) -> None:
        """Takes over memory that only this stream's work up to `launch` still needs."""
        self._retired.append(allocation)
        self._retired_bytes += allocation.size
        if launch <= self.finished:  # another thread has just seen it end
            self._finish(launch)

    def abandon(self) -> None:
        """Destroys the stream as soon as it is seen to be idle."""
        self._abandoned = True
        self.poll()

    def _destroy(self) -> None:
        self._destroyed = True
        self.context.queues.discard(self)
        self.context.release(api.aclrtDestroyStream, self.handle)


class Allocation:
    """Device memory, and the latest launch on each stream that uses it."""

    def __init__(self, context: Context, size: int) -> None:
        self.context = context
        self.size = size
        self.users: dict[Queue, int] = {}
        self.writer: tuple[Queue, int] | None = None
        with context.current():
            try:
                self.address = self._allocate()
            except AclError as error:
                if error.code != api.ACL_ERROR_RT_MEMORY_ALLOCATION:
                    raise
                gc.collect()
                for queue in list(context.queues):
                    if queue._retired:
                        queue.synchronize()
                self.address = self._allocate()

    def _allocate(self) -> int:
        # An empty tensor has an address too, and the runtime allocates no less than a byte.
        return api.aclrtMalloc(max(self.size, 1), api.ACL_MEM_MALLOC_HUGE_FIRST)

    def note_use(self, queue: Queue) -> None:
        if queue not in self.users:
            for other, launch in list(self.users.items()):
                if other._destroyed and launch <= other.finished:
                    self.users.pop(other, None)
        self.users[queue] = queue.launched

    def release(self) -> None:
        """Frees the memory now, or when the work that uses it is done. Never waits."""
        for queue, launch in list(self.users.items()):
            if launch > queue.finished:
                queue.retire(self, launch)
                return
        self.context.release(api.aclrtFree, self.address)

"""Devices, and which one a call means when it names none."""

from __future__ import annotations

import operator
from contextvars import ContextVar
from typing import TYPE_CHECKING, Self

from pyacl import api
from pyacl._typed.context import context_of

if TYPE_CHECKING:
    from pyacl._typed.stream import Stream

# The `with` blocks that this thread or task is in, innermost last. A Device's has no stream.
scopes: ContextVar[tuple[tuple[Device, Stream | None], ...]] = ContextVar("scopes", default=())


class Device:
    """A simulated device. Making one starts the runtime if no one else has.

    In a `with` block it is where new tensors, streams and events go; outside any, device 0 is.
    Leaving the block waits for the device's work.
    """

    __module__ = "pyacl"

    def __init__(self, index: int = 0) -> None:
        self._index = operator.index(index)
        context_of(self._index)

    @staticmethod
    def count() -> int:
        """How many devices there are."""
        return api.aclrtGetDeviceCount()

    @staticmethod
    def current() -> Device:
        """The device of the innermost `with` block, or device 0."""
        blocks = scopes.get()
        return blocks[-1][0] if blocks else Device(0)

    @property
    def index(self) -> int:
        return self._index

    def memory_info(self) -> tuple[int, int]:
        """Free and total bytes."""
        with context_of(self._index).current():
            return api.aclrtGetMemInfo(api.ACL_HBM_MEM)

    def synchronize(self) -> None:
        """Waits for the work on all the device's streams, and raises a fault in it."""
        context = context_of(self._index)
        with context.current():
            api.aclrtSynchronizeDevice()
        for queue in list(context.queues):
            queue.poll()

    def __enter__(self) -> Self:
        scopes.set((*scopes.get(), (self, None)))
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        scopes.set(scopes.get()[:-1])
        if kind is None:
            self.synchronize()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Device) and other._index == self._index

    def __hash__(self) -> int:
        return hash(self._index)

    def __repr__(self) -> str:
        return f"Device({self._index})"


def resolve(device: Device | int | None) -> Device:
    if device is None:
        return Device.current()
    return device if isinstance(device, Device) else Device(device)

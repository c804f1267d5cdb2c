"""Launches that are refused while a cure has called the wheel.

The dispatcher calls a replaced kernel with the GIL held. The wheel lets go of it for the launch,
and raises without taking it back, which ends the process. So the wheel is told that the launch
worked, and the cure's kernel raises in its place.
"""

import atexit
import ctypes
import sys
import threading
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any

from .runtime import library

# The first message on each thread.
taken: dict[int, str] = {}

_kernels: set[CodeType] = set()


def _take(message: bytes) -> bool:
    frame: FrameType | None = sys._getframe()
    while frame is not None and frame.f_code not in _kernels:
        frame = frame.f_back
    if frame is not None:
        taken.setdefault(threading.get_ident(), message.decode(errors="replace"))
    return frame is not None


_handler = ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.c_char_p)(_take)


def take_within(kernel: Callable[..., Any]) -> None:
    """`kernel` must call `raise_own` before it returns, if anything is `taken`."""
    if not _kernels:
        library.pyaclSetLaunchFailureHandler(_handler)
        atexit.register(library.pyaclSetLaunchFailureHandler, None)
    _kernels.add(kernel.__code__)


def raise_own() -> None:
    if (message := taken.pop(threading.get_ident(), None)) is not None:
        raise RuntimeError(message) from None

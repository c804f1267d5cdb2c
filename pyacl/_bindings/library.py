"""Loads libascendcl.so. A process that already has it loaded shares that copy, and its state."""

import atexit
import sys
import threading
from contextlib import suppress
from typing import Any

from pyacl._bindings.declarations import ffi
from pyacl._bindings.error import AclError
from pyacl._bindings.words import allow_interrupts, call
from pyacl._toolkit import PREFIX

__all__ = ["addresses", "failure", "ffi", "finish_work", "lib", "take_message"]

lib: Any = ffi.dlopen(str(PREFIX / "lib64" / "libascendcl.so"))


class _Addresses(dict[str, int]):
    """Where each C function is, looked up on first use."""

    def __missing__(self, name: str) -> int:
        address = self[name] = int(ffi.cast("uintptr_t", getattr(lib, name)))
        return address


addresses = _Addresses()
allow_interrupts(addresses["pyaclSetInterruptCheck"])


class _Raised(threading.local):
    """Raising reads the runtime's message, which clears it, so the program's turn is kept here."""

    message: str | None = None


_raised = _Raised()


def take_message() -> str | None:
    """The message of this thread's latest failed call, once."""
    text, earlier, _raised.message = lib.aclGetRecentErrMsg(), _raised.message, None
    return ffi.string(text).decode(errors="replace") if text else earlier


def failure(code: int) -> AclError:
    """The exception for the call that has just failed on this thread."""
    _raised.message = take_message()
    return AclError(code, _raised.message or "")


@atexit.register
def finish_work() -> None:
    """The library itself reports, as the process ends, any fault that is left."""
    was_interrupted = isinstance(getattr(sys, "last_value", None), KeyboardInterrupt)
    if hasattr(sys, "last_value"):
        lib.pyaclNoteFailedProgram()
    with suppress(AclError):
        call(addresses["pyaclFinishAtExit"], 0, was_interrupted)

"""Loads libascendcl.so. A process that already has it loaded shares that copy, and its state."""

from typing import Any

from pyacl._declarations import ffi
from pyacl._error import AclError
from pyacl._toolkit import PREFIX
from pyacl._words import allow_interrupts

__all__ = ["addresses", "failure", "ffi", "lib"]

lib: Any = ffi.dlopen(str(PREFIX / "lib64" / "libascendcl.so"))


class _Addresses(dict[str, int]):
    """Where each C function is, looked up on first use."""

    def __missing__(self, name: str) -> int:
        address = self[name] = int(ffi.cast("uintptr_t", getattr(lib, name)))
        return address


addresses = _Addresses()
allow_interrupts(addresses["pyaclSetInterruptCheck"])


def failure(code: int) -> AclError:
    """The exception for the call that has just failed on this thread."""
    return AclError(code, ffi.string(lib.aclGetRecentErrMsg()).decode(errors="replace"))

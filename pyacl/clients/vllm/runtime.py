"""ACL's own calls, for stand-ins that are given addresses in place of tensors."""

import ctypes
from functools import cache


@cache
def _library() -> ctypes.CDLL:
    library = ctypes.CDLL("libascendcl.so")  # the copy that torch_npu has loaded
    library.aclGetRecentErrMsg.restype = ctypes.c_char_p
    return library


def call(name: str, *arguments: object) -> None:
    """An `int` is passed as 64 bits. A failure raises."""
    words = [ctypes.c_uint64(a) if isinstance(a, int) else a for a in arguments]
    if status := getattr(_library(), name)(*words):
        reason = (_library().aclGetRecentErrMsg() or b"").decode(errors="replace")
        raise RuntimeError(f"{name} gave {status}: {reason}")

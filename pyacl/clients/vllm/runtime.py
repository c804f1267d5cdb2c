"""ACL's own calls, for stand-ins that are given addresses in place of tensors."""

import ctypes

from pyacl_torch_npu.runtime import library

library.aclGetRecentErrMsg.restype = ctypes.c_char_p


def call(name: str, *arguments: object) -> None:
    """An `int` is passed as 64 bits. A failure raises."""
    words = [ctypes.c_uint64(a) if isinstance(a, int) else a for a in arguments]
    if status := getattr(library, name)(*words):
        reason = (library.aclGetRecentErrMsg() or b"").decode(errors="replace")
        raise RuntimeError(f"{name} gave {status}: {reason}")

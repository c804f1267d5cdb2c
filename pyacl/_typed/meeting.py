"""Carries a root info from rank 0 to the other ranks, through a file that they all name.

Rank 0 locks the file for as long as it waits, so what a killed job left behind is never taken.
"""

import fcntl
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from pyacl import api

_MARK = b"pyacl root info\n"
_DEFAULT_SECONDS = 120  # as for HcclCommInitRootInfo
_POLL_SECONDS = 0.01


def _is_locked(file: BinaryIO) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    return False


def _offered(path: Path) -> bytes | None:
    """The root info of a rank 0 that is waiting."""
    with suppress(FileNotFoundError), os.fdopen(os.open(path, os.O_NONBLOCK), "rb") as file:
        if file.read(len(_MARK)) != _MARK:
            raise FileExistsError(f"path is {path}, which is another file; give an unused name")
        if _is_locked(file):
            return file.read()
    return None


@contextmanager
def offer(path: Path) -> Iterator[bytes]:
    """For rank 0. The file is there, for this user alone, until the block ends."""
    if _offered(path) is not None:
        raise FileExistsError(f"path is {path}, where another rank 0 waits; give each job its own")
    root_info = api.HcclGetRootInfo()
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=f"{path.name}.")
    with os.fdopen(descriptor, "wb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX)
            file.write(_MARK + root_info)
            file.flush()
            Path(draft).replace(path)
        finally:
            Path(draft).unlink(missing_ok=True)
        try:
            yield root_info
        finally:
            path.unlink(missing_ok=True)


def take(path: Path) -> bytes:
    """For the other ranks. Waits for rank 0."""
    setting = os.environ.get("HCCL_CONNECT_TIMEOUT", "").strip()
    if setting and not setting.isdecimal():
        raise ValueError(f"HCCL_CONNECT_TIMEOUT is {setting!r}; give a whole number of seconds")
    seconds = int(setting or _DEFAULT_SECONDS)
    deadline = time.monotonic() + seconds
    while (root_info := _offered(path)) is None:
        if time.monotonic() > deadline:
            raise TimeoutError(
                f"rank 0 did not come to {path} in {seconds} s; give every rank the same path, or "
                "raise HCCL_CONNECT_TIMEOUT"
            )
        time.sleep(_POLL_SECONDS)
    return root_info

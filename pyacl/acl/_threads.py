"""Threads that scripts start to serve callbacks, and stop again."""

import operator
import threading
import time
from collections.abc import Callable
from typing import Any

from pyacl import api

# No shorter than aclrtProcessReport's own wait for a subscription.
_SLICE_MS = 100
_STOP_WITHIN_SECONDS = 2
_NOTHING_DUE = (api.ACL_ERROR_RT_REPORT_TIMEOUT, api.ACL_ERROR_RT_THREAD_SUBSCRIBE)


class _Thread(threading.Thread):
    stopping = False
    had_last_turn = False


_started: dict[int, _Thread] = {}


def start_thread(function: Callable[[Any], object], arguments: object) -> int:
    """Runs `function(arguments)` on a new thread, and gives its id for `rt.subscribe_report`."""
    if not callable(function):
        raise TypeError(f"function must be callable, not {type(function).__name__}")
    thread = _Thread(target=function, args=(arguments,), daemon=True)
    try:
        thread.start()
    except RuntimeError as error:
        raise api.AclError(api.ACL_ERROR_BAD_ALLOC, f"start_thread: {error}") from None
    assert thread.ident is not None
    _started[thread.ident] = thread
    return thread.ident


def stop_thread(thread_id: int) -> None:
    """Waits up to 2 seconds for the thread to end. One that loops on `process_report` is ended."""
    thread = _started.get(thread_id)
    if thread is None:
        raise ValueError(f"thread_id is {thread_id!r}; pass an id from start_thread, once")
    thread.stopping = True
    if thread is not threading.current_thread():
        thread.join(_STOP_WITHIN_SECONDS)
        if thread.is_alive():
            raise ValueError(f"thread {thread_id} is still running; make its function return")
    if _started.get(thread_id) is thread:  # a new thread may have the id by now
        _started.pop(thread_id, None)


def process_report(timeout: int) -> None:
    """Runs one callback that is due on this thread, waiting `timeout` ms, or for ever for -1."""
    thread = threading.current_thread()
    left = operator.index(timeout)
    deadline = time.monotonic() + left / 1000
    while True:
        try:
            api.aclrtProcessReport(_SLICE_MS if timeout == -1 else min(left, _SLICE_MS))
        except api.AclError as error:
            if isinstance(thread, _Thread) and thread.stopping and error.code in _NOTHING_DUE:
                # The first refusal lets a loop see its own flag, and run the code after it.
                if thread.had_last_turn:
                    raise SystemExit from None
                thread.had_last_turn = True
                raise
            left = round((deadline - time.monotonic()) * 1000)
            if error.code != api.ACL_ERROR_RT_REPORT_TIMEOUT or (timeout != -1 and left <= 0):
                raise
        else:
            return

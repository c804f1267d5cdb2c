"""Turns functions that raise into functions that return a status."""

import functools
import threading
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from pyacl import api

P = ParamSpec("P")
T = TypeVar("T")
U = TypeVar("U")

_BAD_ARGUMENTS = (TypeError, ValueError, OverflowError, BufferError, MemoryError)


class _Latest(threading.local):
    message = ""


_latest = _Latest()


def get_recent_err_msg() -> str:
    """The message of this thread's latest failed call, or "". It stays until the next failure."""
    _latest.message = api.aclGetRecentErrMsg() or _latest.message
    return _latest.message


def set_message(message: str) -> None:
    """Makes this what get_recent_err_msg gives, in place of the runtime's own."""
    api.aclGetRecentErrMsg()
    _latest.message = message


def _attempt(function: Callable[[], T], name: str, failed: U) -> tuple[T | U, int]:
    try:
        return function(), api.ACL_SUCCESS
    except api.AclError as error:
        set_message(error.message)
        return failed, error.code
    except _BAD_ARGUMENTS as error:
        set_message(f"{name}: {str(error) or type(error).__name__}")
        return failed, api.ACL_ERROR_INVALID_PARAM


def value_and_status(function: Callable[P, T], failed: T) -> Callable[P, tuple[T, int]]:
    """Gives (result, 0), or (`failed`, status)."""

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> tuple[T, int]:
        return _attempt(lambda: function(*args, **kwargs), function.__name__, failed)

    return call


def status(function: Callable[P, object]) -> Callable[P, int]:
    both = value_and_status(function, None)

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> int:
        return both(*args, **kwargs)[1]

    return call


def value(function: Callable[P, T | None], failed: T) -> Callable[P, T]:
    """Gives the result, or `failed` for a failure or a null."""
    both = value_and_status(function, failed)

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        result = both(*args, **kwargs)[0]
        return failed if result is None else result

    return call


def values_and_status(
    function: Callable[P, tuple[int, ...]], count: int
) -> Callable[P, tuple[int, ...]]:
    """Gives `count` results and then the status, in one tuple."""
    both = value_and_status(function, (0,) * count)

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> tuple[int, ...]:
        results, code = both(*args, **kwargs)
        return (*results, code)

    return call

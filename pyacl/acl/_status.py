"""Turns functions that raise into functions that return a status."""

import functools
import threading
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from pyacl import api

P = ParamSpec("P")
T = TypeVar("T")
U = TypeVar("U")

_REFUSALS = (api.AclError, TypeError, ValueError, OverflowError, BufferError, MemoryError)


class _Latest(threading.local):
    """This thread's latest failure, and the runtime's own message at that moment."""

    message = ""
    runtime_message = ""


_latest = _Latest()


def get_recent_err_msg() -> str:
    """The message of this thread's latest failed call, or ""."""
    now = api.aclGetRecentErrMsg() or ""
    return _latest.message if now == _latest.runtime_message else now


def restore_message(message: str) -> None:
    """Puts back what get_recent_err_msg gave before a refusal that this package has dealt with."""
    _latest.message, _latest.runtime_message = message, api.aclGetRecentErrMsg() or ""


def _attempt(function: Callable[[], T], name: str, failed: U) -> tuple[T | U, int]:
    try:
        return function(), api.ACL_SUCCESS
    except _REFUSALS as error:
        _latest.runtime_message = api.aclGetRecentErrMsg() or ""
        if isinstance(error, api.AclError):
            _latest.message = error.message
            return failed, error.code
        _latest.message = f"{name}: {str(error) or type(error).__name__}"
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

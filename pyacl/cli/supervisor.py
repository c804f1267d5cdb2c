"""Runs a program as a child, for tools that watch it, as if it had replaced this process."""

import ctypes
import errno
import os
import resource
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from pyacl.cli.tool import Tool, UsageError

_NO_FOLDER = "no temporary folder can be made ({}); set TMPDIR"
_POLL_SECONDS = 0.1
_PR_SET_PDEATHSIG = 1
_SI_KERNEL = 0x80

_PASSED_ON = {
    signal.SIGHUP,
    signal.SIGINT,
    signal.SIGQUIT,
    signal.SIGABRT,
    signal.SIGTERM,
    signal.SIGALRM,
    signal.SIGUSR1,
    signal.SIGUSR2,
    signal.SIGWINCH,
}
_AWAITED = _PASSED_ON | {signal.SIGCHLD}


class StartError(OSError):
    """The program could not be executed."""


@contextmanager
def signals_held() -> Iterator[None]:
    """Threads started inside never take a signal that the supervisor waits for."""
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, _AWAITED)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _start(command: Sequence[str], variables: dict[str, str]) -> subprocess.Popen[bytes]:
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, _AWAITED)
    on_child = signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # if ignored, the status is lost
    prctl = ctypes.CDLL(None).prctl

    def prepare() -> None:
        # SIGKILL cannot be passed on, so the kernel does that.
        prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
        signal.signal(signal.SIGCHLD, on_child)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    try:
        return subprocess.Popen(
            command,
            env=os.environ | variables,
            close_fds=False,
            preexec_fn=prepare,  # noqa: PLW1509 (no other thread runs Python)
        )
    except OSError as error:
        raise StartError(error.errno, error.strerror) from None


def _require_program(name: str) -> None:
    """Fails as starting it would, but before any tool has touched a file."""
    if shutil.which(name) is None:
        exists = shutil.which(name, os.F_OK) or ("/" in name and Path(name).exists())
        number = errno.EACCES if exists else errno.ENOENT
        raise StartError(number, os.strerror(number))


def _reached_child_too(received: signal.struct_siginfo, child: int) -> bool:
    """A terminal signals its whole foreground group, but hangs up on the session's leader alone."""
    if received.si_signo == signal.SIGHUP and os.getsid(0) == os.getpid():
        return False
    is_for_group = received.si_code == _SI_KERNEL or received.si_pid == child
    return is_for_group and os.getpgid(child) == os.getpgrp()


def _wait(child: subprocess.Popen[bytes], tools: Sequence[Tool]) -> int:
    while (status := child.poll()) is None:
        received = signal.sigtimedwait(_AWAITED, _POLL_SECONDS)
        if received is None:
            for tool in tools:
                tool.poll()
        elif received.si_signo in _PASSED_ON and not _reached_child_too(received, child.pid):
            os.kill(child.pid, received.si_signo)
    return status


def _die_of(number: int) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # the program's core is the one to keep
    if number != signal.SIGKILL:
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, {number})
    signal.raise_signal(number)


def _make_folder(parent: str) -> Path:
    try:
        return Path(tempfile.mkdtemp(dir=parent)).absolute()
    except OSError as error:
        raise UsageError(_NO_FOLDER.format(error)) from None


def supervise(command: Sequence[str], tools: Sequence[Tool]) -> int:
    """The status to exit with. If a signal ended the program, it ends this process too."""
    _require_program(command[0])
    # A write that fails is an error and not the end. Popen undoes this for the program.
    signal.signal(signal.SIGPIPE, signal.SIG_IGN)
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    try:
        scratch = tempfile.TemporaryDirectory(prefix="pyacl-", ignore_cleanup_errors=True)
    except OSError as error:
        raise UsageError(_NO_FOLDER.format(error)) from None
    with scratch as root:
        variables: dict[str, str] = {}
        for tool in tools:
            variables |= tool.variables(_make_folder(root))
        status = _wait(_start(command, variables), tools)
        for tool in tools:
            status = tool.finish(status)
    if status < 0:
        _die_of(-status)
        return 128 - status  # a container's first process is immune
    return status

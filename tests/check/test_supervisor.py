"""Under --check a program is a child, and must behave as if it were not."""

import os
import pty
import select
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from support.toolkit import PYACL, run

CHECK = [*PYACL, "run", "--check"]
PYTHON = [sys.executable, "-S", "-c"]

# Prints each SIGINT's origin, until SIGTERM comes.
LISTENER = """
import os, signal
awaited = {signal.SIGINT, signal.SIGTERM}
signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
print("ready", os.getpid(), flush=True)
while (got := signal.sigwaitinfo(awaited)).si_signo == signal.SIGINT:
    print("from parent" if got.si_pid == os.getppid() else "from terminal", flush=True)
raise SystemExit(7)
"""


def test_streams_descriptors_and_status_are_the_programs_own(tmp_path):
    with (tmp_path / "extra").open("w") as extra:
        script = f"cat; echo error >&2; echo more >/dev/fd/{extra.fileno()}; exit 3"
        options = {"input": "text", "pass_fds": [extra.fileno()], "check": False}
        result = run([*CHECK, "sh", "-c", script], **options)
    assert (result.returncode, result.stdout) == (3, "text")
    assert (
        result.stderr == "error\npyacl: nothing was checked: no process reached pyacl's runtime\n"
    )
    assert (tmp_path / "extra").read_text() == "more\n"


def test_program_starts_with_the_same_signal_state():
    show = ["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"]
    assert run([*CHECK, *show]).stdout == run([*PYACL, "run", *show]).stdout


@pytest.mark.parametrize("number", [signal.SIGSEGV, signal.SIGKILL, signal.SIGINT])
def test_dies_of_the_programs_signal_and_leaves_nothing(number, tmp_path):
    script = f"ulimit -c 0; kill -{number} $$"
    result = run([*CHECK, "sh", "-c", script], {"TMPDIR": tmp_path}, check=False)
    assert result.returncode == -number
    assert not any(tmp_path.iterdir())


def test_missing_program(tmp_path):
    result = run([*CHECK, "--report", tmp_path / "report", "no-such-program"], check=False)
    assert result.returncode == 127
    assert "not found on PATH" in result.stderr
    assert not any(tmp_path.iterdir())


def test_signals_are_passed_on():
    command = [*CHECK, "--threads", "2", *PYTHON, LISTENER]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert process.stdout.readline() == "from parent\n"
        process.terminate()
        assert process.wait(60) == 7


def test_ctrl_c_arrives_once():
    master, terminal = pty.openpty()
    command = ["setsid", "--ctty", *CHECK, *PYTHON, LISTENER]
    with subprocess.Popen(command, stdin=terminal, stdout=subprocess.PIPE, text=True) as process:
        process.stdout.readline()
        # Held back, so that a second SIGINT could not merge with the first.
        process.send_signal(signal.SIGSTOP)
        os.waitpid(process.pid, os.WUNTRACED)
        os.write(master, b"\x03")
        assert process.stdout.readline() == "from terminal\n"
        process.send_signal(signal.SIGCONT)
        process.terminate()
        assert process.stdout.read() == ""
    assert process.returncode == 7
    os.close(master)
    os.close(terminal)


def test_program_does_not_outlive_a_killed_supervisor(tmp_path):
    options = {"stdout": subprocess.PIPE, "env": os.environ | {"TMPDIR": str(tmp_path)}}
    with subprocess.Popen([*CHECK, *PYTHON, LISTENER], **options) as process:
        process.stdout.readline()
        process.kill()
        assert select.select([process.stdout], [], [], 60)[0]
        assert process.stdout.read() == b""


def test_unread_standard_error_does_not_lose_the_status():
    reader, writer = os.pipe()
    os.close(reader)
    assert subprocess.call([*CHECK, "sh", "-c", "exit 5"], stderr=writer) == 5
    os.close(writer)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--report", "missing/report"], "'missing/report' cannot be written: No such file"),
        (["--report", "."], "is a folder"),
        (["--kinds", "leak,races"], "--kinds: 'races' is not a kind; the kinds are out-of-bounds"),
        (["--suppressions", "absent"], "'absent' cannot be read"),
    ],
)
def test_mistakes_are_named_before_the_program_starts(options, message, tmp_path):
    result = run([*PYACL, "run", *options, "touch", "ran"], check=False, cwd=tmp_path)
    assert result.returncode == 2
    assert message in result.stderr
    assert not any(tmp_path.iterdir())


def test_report_that_cannot_be_saved_fails_the_run(tmp_path):
    (folder := Path(tmp_path, "out")).mkdir()
    result = run([*CHECK, "--report", folder / "report", "rmdir", folder], check=False)
    assert result.returncode == 1
    assert "was not written" in result.stderr

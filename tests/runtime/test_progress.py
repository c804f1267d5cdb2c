"""The progress that `./dev` and `pyacl vllm-env` show."""

import os
import pty
import re
import select
import signal
import subprocess
import sys

import pytest

from pyacl import _progress

PATIENCE = 60


def start(script, *options, pause=0.01, stderr=subprocess.PIPE):
    """The command, at another pace, around a shell script that can wait for a line with `read`."""
    program = (
        "import sys; from pyacl import _progress as p\n"
        f"p.TERMINAL_PACE = p.LOG_PACE = {pause}, 0.01\n"
        "sys.exit(p._main(sys.argv[1:]))"
    )
    command = [sys.executable, "-P", "-c", program, *options, "Building", "sh", "-c", script]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": stderr}
    return subprocess.Popen(command, env=os.environ | {"TERM": "xterm"}, **pipes)


def read_until(descriptor, ending):
    seen = b""
    while ending not in seen:
        assert select.select([descriptor], [], [], PATIENCE)[0], seen
        more = os.read(descriptor, 4096)
        assert more, seen
        seen += more
    return seen


def test_a_short_step_shows_nothing():
    process = start("echo '[1/1] Linking'; echo note >&2", pause=PATIENCE)
    assert (*process.communicate(), process.returncode) == (b"", b"", 0)


def test_a_log_gets_plain_lines():
    process = start("echo '[3/8] Compiling'; read line")
    seen = read_until(process.stderr.fileno(), b"3 of 8\n")
    assert re.fullmatch(rb"(Building \(\d+:\d\d\)( 3 of 8)?\n)+", seen)
    assert (process.communicate(b"\n")[0], process.returncode) == (b"", 0)


def test_a_terminal_gets_one_line_that_fits_and_is_erased():
    ours, theirs = pty.openpty()
    process = start(f"echo {'x' * 200}; read line; echo broken; exit 3", stderr=theirs)
    seen = read_until(ours, b"xxx")
    process.stdin.write(b"\n")
    process.stdin.flush()
    seen += read_until(ours, b"broken\r\n")
    assert (process.communicate()[0], process.returncode) == (b"", 3)
    os.close(ours)
    os.close(theirs)
    *drawn, last = seen.split(b"\r\x1b[K")
    assert all(len(line) < 80 and b"\n" not in line for line in drawn)
    assert last == b"x" * 200 + b"\r\nbroken\r\n"


def test_a_failure_shows_all_but_the_counts():
    script = r"echo '[1/2] Compiling'; seq 5000; printf 'bad \377' >&2; kill -9 $$"
    process = start(script, pause=PATIENCE)
    numbers = b"".join(b"%d\n" % number for number in range(1, 5001))
    assert (*process.communicate(), process.returncode) == (b"", numbers + b"bad \xff", 137)


def test_results_are_passed_on():
    process = start("echo '[1/2] erfc'; echo note >&2", "--results", pause=PATIENCE)
    assert process.communicate() == (b"[1/2] erfc\n", b"note\n")


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, -2), (signal.SIGTERM, 143)])
def test_a_signal_ends_the_command_too(number, status):
    process = start("echo $$; read line", "--results", pause=PATIENCE)
    child = int(process.stdout.readline())
    process.send_signal(number)
    assert process.wait(PATIENCE) == status
    with pytest.raises(ProcessLookupError):
        os.kill(child, 0)
    assert process.communicate() == (b"", b"")


def test_it_is_a_command_that_needs_no_package():
    command = [sys.executable, "-I", "-S", _progress.__file__, "Building", "no-such-program"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (result.returncode, result.stderr) == (1, "no-such-program: No such file or directory\n")

"""Shows on standard error that a long step is going on, and how far it has come.

A terminal gets one line that is redrawn and then erased, and a log gets a line now and then. A step
that ends soon shows nothing.

This file is also a command, which needs no build:

    python3 -I _progress.py [--results] LABEL COMMAND...

It runs COMMAND, and shows its output only if it fails. With --results, all of it is passed on.
"""

import os
import re
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self, TypeVar

# Seconds before the first line, and between lines.
TERMINAL_PACE = 1.0, 0.5
LOG_PACE = 10.0, 30.0

_STDERR = 2
_ERASE = "\r\x1b[K"
_NINJA_STATUS = re.compile(rb"\s*\[(\d+)/(\d+)\] ")

_Item = TypeVar("_Item")


def _write(text: str) -> None:
    with suppress(OSError):
        os.write(_STDERR, text.encode(errors="replace"))


class Progress:
    """A context. Set `detail` to say how far the step has come, and print through `say`."""

    def __init__(self, label: str) -> None:
        self.label, self.detail = label, ""
        self._on_terminal = os.isatty(_STDERR) and os.environ.get("TERM") != "dumb"
        self._is_drawn = False
        self._start = time.monotonic()
        self._lock, self._ended = threading.Lock(), threading.Event()
        self._ticker = threading.Thread(target=self._tick, daemon=True)

    def __enter__(self) -> Self:
        self._ticker.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        self._ticker.join()
        self._erase()

    def count(self, items: Iterable[_Item], total: int) -> Iterator[_Item]:
        self.detail = f"0 of {total}"
        for number, item in enumerate(items, 1):
            self.detail = f"{number} of {total}"
            yield item

    def say(self, *words: object, sep: str = " ") -> None:
        """Prints to standard output, on a line of its own."""
        with self._lock:
            self._erase()
            print(*words, sep=sep, flush=True)

    def _erase(self) -> None:
        if self._is_drawn:
            _write(_ERASE)
            self._is_drawn = False

    def _tick(self) -> None:
        pause, interval = TERMINAL_PACE if self._on_terminal else LOG_PACE
        while not self._ended.wait(pause):
            pause = interval
            minutes, seconds = divmod(int(time.monotonic() - self._start), 60)
            line = f"{self.label} ({minutes}:{seconds:02}) {self.detail}".rstrip()
            with self._lock:
                if self._on_terminal:
                    with suppress(OSError):
                        # A line that wraps cannot be erased.
                        _write(_ERASE + line[: (os.get_terminal_size(_STDERR).columns or 80) - 1])
                        self._is_drawn = True
                else:
                    _write(f"{line[:120]}\n")


def run(label: str, command: Sequence[str | Path], *, results: bool = False) -> int:
    """Gives the exit status, or minus the fatal signal.

    The command's last line, or Ninja's count, is the progress. With `results`, its output is passed
    on instead, and so are its errors.
    """
    kept = []
    errors = None if results else subprocess.STDOUT
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors) as process,
        Progress(label) as progress,
    ):
        try:
            for line in process.stdout or ():
                text = line.decode(errors="replace").rstrip()
                if results:
                    progress.say(text)
                elif status := _NINJA_STATUS.match(line):
                    progress.detail = f"{int(status[1])} of {int(status[2])}"
                else:
                    kept.append(line)
                    progress.detail = " ".join(text.split()) or progress.detail
            process.wait()
        except BaseException as error:
            if isinstance(error, KeyboardInterrupt):  # it got that too, and may be cleaning up
                with suppress(subprocess.TimeoutExpired):
                    process.wait(timeout=1)
            process.terminate()
            process.wait()
            raise
    if process.returncode != 0:
        sys.stderr.buffer.writelines(kept)
        sys.stderr.flush()
    return process.returncode


def _main(words: list[str]) -> int:
    results = words[0] == "--results"
    label, *command = words[results:]
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        status = run(label, command, results=results)
    except OSError as error:
        sys.exit(f"{command[0]}: {error.strerror}")
    except KeyboardInterrupt:
        # A shell stops its script only for a child that died of the signal.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)
        raise
    return status if status >= 0 else 128 - status


if __name__ == "__main__":
    sys.exit(_main(sys.argv[1:]))

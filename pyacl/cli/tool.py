"""What `pyacl run` asks of a tool that watches a program, and what such tools share."""

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Protocol


class UsageError(Exception):
    """A mistake in an option, found before the program starts."""


class Tool(Protocol):
    def variables(self, folder: Path) -> dict[str, str]:
        """What to set for the program. `folder` is empty, the tool's own, and lasts for the run."""

    def poll(self) -> None:
        """Called several times a second while the program runs."""

    def finish(self, status: int) -> int:
        """Takes the exit status, or minus the fatal signal, and gives the one to end with."""


def tell(text: str) -> None:
    """Writes lines to standard error in one piece. The run goes on if no one reads them."""
    if sys.stderr is not None:
        data = f"{text}\n".encode(sys.stderr.encoding, "backslashreplace")
        with suppress(OSError):
            while data:
                data = data[os.write(sys.stderr.fileno(), data) :]

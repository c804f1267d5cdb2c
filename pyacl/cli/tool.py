"""What `pyacl run` asks of a tool that watches a program, and what such tools share."""

import os
import sys
from collections.abc import Iterable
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


class OutputFile:
    """A file named by an option: tried now, and later written whole or not at all."""

    def __init__(self, option: str, name: str) -> None:
        self._label = f"{option} {name!r}"
        path = Path(os.path.expanduser(name))  # noqa: PTH111 (Path's raises for an unknown user)
        try:
            if path.is_dir() or name.endswith("/"):
                raise UsageError(f"{self._label} is a folder; name a file")
            if path.exists() and not os.access(path, os.W_OK):
                raise UsageError(f"{self._label} cannot be written: Permission denied")
            self._is_stream = path.exists() and (
                not path.is_file() or path.parent in (Path("/dev"), Path("/dev/fd"))
            )
            self._path = path if self._is_stream else Path(os.path.realpath(path))
            self._draft = self._path.with_name(f".pyacl-{os.urandom(8).hex()}")
            if not self._is_stream:
                self._draft.touch(exist_ok=False)
                self._draft.unlink()
        except OSError as error:
            raise UsageError(f"{self._label} cannot be written: {error.strerror}") from None

    def write(self, pieces: Iterable[str]) -> bool:
        """Whether it worked. If not, says why."""
        try:
            with (self._path if self._is_stream else self._draft).open(
                "a", encoding="utf-8"
            ) as file:
                file.writelines(pieces)
            if not self._is_stream:
                self._draft.replace(self._path)
        except OSError as error:
            tell(f"pyacl run: {self._label} was not written: {error.strerror}")
            return False
        finally:
            with suppress(OSError):
                self._draft.unlink()
        return True

"""The files that options of `pyacl run` write, and which existing files they may replace."""

import os
import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from pyacl.cli.tool import UsageError, tell

_DATA_SUFFIXES = {".json", ".jsonl", ".sarif"}


def _is_same_file(path: Path, other: str | int) -> bool:
    try:
        return os.path.samestat(path.stat(), os.stat(other))  # noqa: PTH116 (takes a descriptor)
    except (OSError, ValueError):
        return False


class OutputFile:
    """A file named by an option: tried now, and later written whole or not at all.

    An option that is taken for a flag swallows the program's name. So a file is replaced only if it
    is empty, begins with one of `openings`, or is named as data and is not one of `inputs`.
    """

    def __init__(
        self, option: str, name: str, openings: tuple[bytes, ...], inputs: Sequence[str]
    ) -> None:
        self.label = f"{option} {name!r}"
        self._openings = openings
        path = Path(os.path.expanduser(name))  # noqa: PTH111 (Path's raises for an unknown user)
        try:
            if path.is_dir() or name.endswith("/"):
                raise UsageError(f"{self.label} is a folder; name a file")
            self.is_stream = path.exists() and (
                not path.is_file()
                or path.parent in (Path("/dev"), Path("/dev/fd"))
                or any(_is_same_file(path, descriptor) for descriptor in (1, 2))
            )
            self.path = path if self.is_stream else Path(os.path.realpath(path))
            self._draft = self.path.with_name(f".pyacl-{os.urandom(8).hex()}")
            if not self.is_stream and self._holds_something_else():
                self._require_expendable(option, inputs)
            if path.exists() and not os.access(path, os.W_OK):
                raise UsageError(f"{self.label} cannot be written: Permission denied")
            if not self.is_stream:
                self._draft.touch(exist_ok=False)
                self._draft.unlink()
            self._first_version = self._version()
        except OSError as error:
            raise UsageError(f"{self.label} cannot be written: {error.strerror}") from None

    def _holds_something_else(self) -> bool:
        with suppress(FileNotFoundError), self.path.open("rb") as file:
            start = file.read(max(map(len, self._openings)))
            return bool(start) and not start.startswith(self._openings)
        return False

    def _require_expendable(self, option: str, inputs: Sequence[str]) -> None:
        if self.path.suffix.lower() not in _DATA_SUFFIXES:
            example = "out.sarif" if option.endswith("sarif") else "out.json"
            raise UsageError(
                f"{self.label} would replace a file that pyacl did not write; {option} takes the"
                f" name of its output, as in `{option} {example} CMD`"
            )
        words = [*inputs, *(word.partition("=")[2] for word in inputs)]
        if any(_is_same_file(self.path, word) for word in words):
            raise UsageError(f"{self.label} would replace an input of this run; name another file")

    def _version(self) -> tuple[int, int, int] | None:
        with suppress(FileNotFoundError):
            status = self.path.stat()
            return status.st_ino, status.st_size, status.st_mtime_ns
        return None

    def _replace(self, pieces: Iterable[str]) -> None:
        try:
            with self._draft.open("x", encoding="utf-8") as file:
                with suppress(FileNotFoundError):
                    shutil.copymode(self.path, self._draft)
                file.writelines(pieces)
            self._draft.replace(self.path)
        finally:
            with suppress(OSError):
                self._draft.unlink()

    def start_with(self, text: str) -> None:
        """For a file that the program goes on to fill."""
        try:
            self._replace([text])
        except OSError as error:
            raise UsageError(f"{self.label} cannot be written: {error.strerror}") from None

    def write(self, pieces: Iterable[str], command: str = "pyacl run") -> bool:
        """Whether it worked. If not, says why."""
        try:
            if self.is_stream:
                with self.path.open("a", encoding="utf-8") as file:
                    file.writelines(pieces)
            elif self._version() != self._first_version and self._holds_something_else():
                tell(f"{command}: {self.label} was not written: the program has written that file")
                return False
            else:
                self._replace(pieces)
        except OSError as error:
            tell(f"{command}: {self.label} was not written: {error.strerror}")
            return False
        return True


class Outputs:
    """The files of one run. `inputs` are the words of its command line that may name others."""

    def __init__(self, inputs: Sequence[str]) -> None:
        self._inputs = inputs
        self._files: list[OutputFile] = []

    def add(self, option: str, name: str, openings: tuple[bytes, ...]) -> OutputFile:
        file = OutputFile(option, name, openings, self._inputs)
        for other in self._files:
            if file.path == other.path:
                raise UsageError(f"{file.label} is also the file of {other.label}; name another")
        self._files.append(file)
        return file

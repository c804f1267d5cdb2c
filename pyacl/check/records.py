"""Reads the files that checked processes keep, while they write them (libacl/check/findings.h)."""

import json
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Json = dict[str, Any]

_TOTALS = struct.Struct("=5Q")
_TALLY = re.compile(rb'\{"count": +(\d+), "bytes": +(\d+),')
_TALLY_BYTES = 64

# The form of a line. A tuple lists choices, and a key that ends in ? may be left out.
_TEXT = (str, None)
_STACKS: Json = {
    "native": [{"module": _TEXT, "offset": int}],
    "python": [{"file": _TEXT, "line": int, "function": _TEXT}],
}
_SITE = _STACKS | {"step?": str, "forward?": _STACKS, "backward?": _STACKS, "replay?": _STACKS}
_CALLER = {"call": str, "site": _SITE}
_ACCESS = {
    "action": str, "argument": _TEXT, "stream": (int, None), "call": _TEXT, "site": _SITE,
    "ranks?": [int], "request?": str,
}  # fmt: skip
_SUBJECT = {"what": str, "size": int, "made?": _CALLER, "ended?": _CALLER}
_LINE = {
    "count": int, "bytes": int, "kind": str, "pid": int, "message": str, "fix": str,
    "identity?": int, "follows?": int, "accesses": [_ACCESS],
    "subject": (_SUBJECT, None), "former?": _SUBJECT,
}  # fmt: skip
_NOT_FROM_C = re.compile("[\0\ud800-\udc7f\udd00-\udfff]")


def _has_form(value: Any, form: Any) -> bool:
    if isinstance(form, tuple):
        return any(_has_form(value, choice) for choice in form)
    if isinstance(form, list):
        return isinstance(value, list) and all(_has_form(item, form[0]) for item in value)
    if isinstance(form, dict):
        return isinstance(value, dict) and all(
            _has_form(value[name], part) if (name := key.rstrip("?")) in value else name != key
            for key, part in form.items()
        )
    if isinstance(value, str) and _NOT_FROM_C.search(value):
        return False
    return value is None if form is None else type(value) is form


def _fields_of(line: bytes) -> Json | None:
    """None if the line is damaged, or comes from a runtime that writes another form."""
    try:
        fields: Json = json.loads(line.decode(errors="surrogateescape"))
    except (ValueError, RecursionError):
        return None
    if not _has_form(fields, _LINE):
        return None
    return fields if fields["kind"] != "leak" or "made" in (fields["subject"] or {}) else None


@dataclass
class Record:
    """One line of one process."""

    path: Path
    position: int
    fields: Json

    def tally(self) -> tuple[int, int]:
        """The count and the leaked bytes, as they are now."""
        try:
            with self.path.open("rb", buffering=0) as file:
                file.seek(self.position)
                if match := _TALLY.match(file.read(_TALLY_BYTES)):
                    self.fields["count"], self.fields["bytes"] = map(int, match.groups())
        except OSError:
            pass  # the last reading stands
        return self.fields["count"], self.fields["bytes"]


@dataclass
class Totals:
    processes: int = 0
    operators: int = 0
    copies: int = 0
    allocations: int = 0
    still_running: int = 0
    is_incomplete: bool = False
    # The numbers of the operators that were used, by whether anything is known of them on the chip.
    with_evidence: set[int] = field(default_factory=set)
    without_evidence: set[int] = field(default_factory=set)

    @property
    def is_whole(self) -> bool:
        """Whether something was checked, and nothing lost."""
        return self.processes > 0 and not self.is_incomplete


def _is_running(pid: str) -> bool:
    try:
        state = Path("/proc", pid, "stat").read_bytes().rpartition(b")")[2].split()[0]
    except (OSError, IndexError):
        return False
    return state not in (b"Z", b"X")


class Records:
    def __init__(self, folder: Path, *, with_subfolders: bool) -> None:
        self._find = folder.rglob if with_subfolders else folder.glob
        self._folder = folder
        self._read_up_to: dict[Path, int] = {}
        self._is_damaged = False

    def read_new(self) -> list[Record]:
        """The lines that were completed since the last call."""
        records: list[Record] = []
        try:
            for path in sorted(self._find("*.findings")):
                records.extend(self._read_on(path))
        except OSError:
            self._is_damaged = True
        return records

    def _read_on(self, path: Path) -> Iterator[Record]:
        position = self._read_up_to.setdefault(path, 0)
        if path.stat().st_size == position:
            return
        with path.open("rb") as file:
            file.seek(position)
            for line in file:
                if not line.endswith(b"\n"):
                    return
                if fields := _fields_of(line):
                    yield Record(path, position, fields)
                else:
                    self._is_damaged = True
                position = self._read_up_to[path] = position + len(line)

    def totals(self) -> Totals:
        """Of all processes. A line that is still unread makes them incomplete."""
        totals = Totals(is_incomplete=self._is_damaged or not self._folder.is_dir())
        try:
            for path in self._find("*.totals"):
                totals.processes += 1
                totals.still_running += _is_running(path.name.partition("-")[0])
                data = path.read_bytes()
                if len(data) < _TOTALS.size:
                    totals.is_incomplete = True
                    continue
                operators, copies, allocations, _, is_incomplete = _TOTALS.unpack_from(data)
                totals.operators += operators
                totals.copies += copies
                totals.allocations += allocations
                totals.is_incomplete |= bool(is_incomplete)
                marks = data[_TOTALS.size :]
                totals.with_evidence |= {mark.start() for mark in re.finditer(b"y", marks)}
                totals.without_evidence |= {mark.start() for mark in re.finditer(b"n", marks)}
            for path, position in self._read_up_to.items():
                totals.is_incomplete |= path.stat().st_size != position
        except OSError:
            totals.is_incomplete = True
        return totals

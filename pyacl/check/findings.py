"""A finding with its source lines, and its form in a report."""

import json
import re
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Any, Self

from pyacl.check.frames import Frame, Symbols, headline, inside_package
from pyacl.check.records import Json

_OPERATOR = re.compile(r"aclnn(\w+?)(GetWorkspaceSize)?")


@dataclass
class Call:
    """A call of the interface and where it was made. Plain host code has no name."""

    name: str | None
    stack: list[Frame]
    frame: Frame
    inner: Frame | None

    @classmethod
    def of(cls, fields: Json, symbols: Symbols) -> Self:
        stack = symbols.stack(fields["site"])
        return cls(fields["call"], stack, headline(stack), inside_package(stack))

    def as_json(self) -> Json:
        stack = [frame._asdict() for frame in self.stack]
        return {"call": self.name, **self.frame._asdict(), "stack": stack}


@dataclass
class Access:
    action: str
    argument: str | None
    stream: int | None
    call: Call
    ranks: list[int]  # of a mismatch, with what they asked for
    request: str | None

    @classmethod
    def of(cls, fields: Json, symbols: Symbols) -> Self:
        call, ranks, request = Call.of(fields, symbols), fields.get("ranks"), fields.get("request")
        return cls(
            fields["action"], fields["argument"], fields["stream"], call, ranks or [], request
        )

    def as_json(self) -> Json:
        operator = _OPERATOR.fullmatch(self.call.name or "")
        of_ranks = {} if self.request is None else {"ranks": self.ranks, "request": self.request}
        return {
            "action": self.action,
            "operator": operator and operator[1],
            "argument": self.argument,
            "stream": self.stream,
            **of_ranks,
            **self.call.as_json(),
        }


def sites_of(fields: Json) -> Iterator[Json]:
    subject = fields["subject"] or {}
    for caller in (*fields["accesses"], subject.get("made"), subject.get("ended")):
        if caller is not None:
            yield caller["site"]


def _as_unicode(value: Any) -> Any:
    """Spells out bytes that are not UTF-8, which JSON cannot hold."""
    if isinstance(value, str):
        return re.sub("[\ud800-\udfff]", lambda byte: f"\\x{ord(byte[0]) & 0xFF:02x}", value)
    if isinstance(value, dict):
        return {key: _as_unicode(item) for key, item in value.items()}
    return [_as_unicode(item) for item in value] if isinstance(value, list) else value


class Finding:
    """The first of some repeats, with the count of them all."""

    def __init__(self, fields: Json, symbols: Symbols) -> None:
        self.kind: str = fields["kind"]
        self.message: str = fields["message"]
        self.fix: str = fields["fix"]
        self.accesses = [Access.of(access, symbols) for access in fields["accesses"]]
        self.accesses.sort(key=lambda access: access.ranks)  # whichever rank saw it first
        subject = fields["subject"] or {}
        self.what: str | None = subject.get("what")
        self.size: int = subject.get("size", 0)
        self.allocated = Call.of(subject["made"], symbols) if "made" in subject else None
        self.freed = Call.of(subject["ended"], symbols) if "ended" in subject else None
        self.count = 0
        self.leaked_bytes = 0
        self.pids: set[int] = set()

    @property
    def calls(self) -> list[Call]:
        """The one to blame comes first."""
        calls = [*(access.call for access in self.accesses), self.allocated, self.freed]
        return [call for call in calls if call is not None]

    @property
    def frame(self) -> Frame:
        return next((call.frame for call in self.calls), Frame())

    @property
    def key(self) -> Hashable:
        """Equal for repeats: the same calls from the same lines."""
        calls = self.calls[: len(self.accesses) or 1]
        lines = [(call.name, call.frame.place, call.inner) for call in calls]
        if self.kind == "collective-mismatch":
            lines = sorted(set(lines), key=str)
        return self.kind, *lines

    def json_line(self) -> str:
        fields = {
            "kind": self.kind,
            "count": self.count,
            "message": self.message,
            "fix": self.fix,
            "file": self.frame.file,
            "line": self.frame.line,
            "function": self.frame.function,
            "accesses": [access.as_json() for access in self.accesses],
            "object": self.what,
            "size": self.size or None,
            "allocated": self.allocated and self.allocated.as_json(),
            "freed": self.freed and self.freed.as_json(),
            "leaked_bytes": self.leaked_bytes,
            "pids": sorted(self.pids),
        }
        return json.dumps(_as_unicode(fields)) + "\n"

"""A finding with its source lines, and its form in a report."""

import json
import re
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Any, Self

from pyacl.check.frames import Frame, Symbols, headline, inside_package
from pyacl.check.owners import is_through_torch
from pyacl.check.records import Json

_OPERATOR = re.compile(r"aclnn(\w+?)(GetWorkspaceSize)?")
_ORIGINS = ("forward", "backward", "replay")


def _stack_as_json(stack: list[Frame]) -> Json:
    return {**headline(stack)._asdict(), "stack": [frame._asdict() for frame in stack]}


@dataclass
class Call:
    """A call of the interface and where it was made. Plain host code has no name.

    In a backward pass, `stack` goes on into the forward call's, unless the user's own code made it.
    """

    name: str | None
    stack: list[Frame]
    frame: Frame
    inner: Frame | None
    is_through_torch: bool
    step: str | None  # autograd's node
    forward: list[Frame]
    backward: list[Frame]  # of the call that began the pass
    replay: list[Frame]  # of the graph that captured this call

    @classmethod
    def of(cls, fields: Json, symbols: Symbols) -> Self:
        site = fields["site"]
        stack = symbols.stack(site)
        forward, backward, replay = (
            symbols.stack(site[name]) if name in site else [] for name in _ORIGINS
        )
        own = [frame for frame in stack if frame not in backward]
        if (forward or backward) and not any(frame.is_users and frame.file for frame in own):
            stack = own + (forward or backward)
        return cls(
            fields["call"], stack, headline(stack), inside_package(stack), is_through_torch(fields),
            site.get("step"), forward, backward, replay,
        )  # fmt: skip

    def as_json(self) -> Json:
        stacks = (self.forward, self.backward, self.replay)
        origins = {
            name: _stack_as_json(stack) if stack else None
            for name, stack in zip(_ORIGINS, stacks, strict=True)
        }
        return {"call": self.name, **_stack_as_json(self.stack), "step": self.step, **origins}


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
    former = fields.get("former", {}).get("made")
    for caller in (*fields["accesses"], subject.get("made"), subject.get("ended"), former):
        if caller is not None:
            yield caller["site"]


def _as_unicode(value: Any) -> Any:
    """Spells out bytes that are not UTF-8, which JSON cannot hold."""
    if isinstance(value, str):
        return re.sub("[\ud800-\udfff]", lambda byte: f"\\x{ord(byte[0]) & 0xFF:02x}", value)
    if isinstance(value, dict):
        return {key: _as_unicode(item) for key, item in value.items()}
    return [_as_unicode(item) for item in value] if isinstance(value, list) else value


@dataclass
class Place:
    """Another line at which a mistake shows."""

    frame: Frame
    count: int = 0


class Finding:
    """The first of those with one key, with the count of them all."""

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
        former = fields.get("former", {})  # the freed block that the earlier access was in
        self.former = Call.of(former["made"], symbols) if "made" in former else None
        self.key: Hashable = self.lines
        self.also: list[Place] = []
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
        """The line to look at. A graph's memory was alive at its capture."""
        call = next(iter(self.calls), None)
        if call is not None and call.replay and self.kind == "use-after-free":
            return headline(call.replay)
        return Frame() if call is None else call.frame

    @property
    def is_through_torch(self) -> bool:
        """Whether torch_npu made every call that is to blame, or else what host code touched."""
        named = [access.call for access in self.accesses if access.call.name is not None]
        if self.accesses and not named and self.allocated is not None:
            return self.allocated.is_through_torch
        return bool(named) and all(call.is_through_torch for call in named)

    @property
    def is_of_block(self) -> bool:
        """Whether `allocated` is that of one tensor, and not of a whole pool."""
        return "block" in (self.what or "")

    @property
    def is_on_device(self) -> bool:
        return self.what is not None and "pinned" not in self.what

    @property
    def lines(self) -> Hashable:
        """Equal for repeats: the same calls from the same lines."""
        calls = self.calls[: len(self.accesses) or 1]
        lines = [(call.name, call.frame.place, call.inner) for call in calls]
        if self.kind == "collective-mismatch":
            lines = sorted(set(lines), key=str)
        if self.kind == "not-on-chip" and self.frame.file:  # a line's operators share its mistake
            lines = [(None, place, inner) for _, place, inner in lines]
        return self.kind, *lines

    def as_json(self) -> Json:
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
            "former": self.former and self.former.as_json(),
            "also": [{**place.frame._asdict(), "count": place.count} for place in self.also],
        }
        return dict(_as_unicode(fields))

    def json_line(self) -> str:
        return json.dumps(self.as_json()) + "\n"

"""Reads a recording's folder, a line at a time. Times are nanoseconds on the recording's clock."""

from __future__ import annotations

import json
from collections import defaultdict, deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

DEVICES_FILE = "devices.jsonl"  # written by libacl/tools/trace.c
MARKS_FILE = "marks.jsonl"

Line = dict[str, Any]


class Moment(NamedTuple):
    thread: int
    time: int


class Call(NamedTuple):
    """A call of ACL's."""

    name: str
    start: int
    end: int
    thread: int


class Task(NamedTuple):
    """What a device did. A blocking copy has no stream."""

    name: str
    start: int
    end: int
    category: str
    details: dict[str, Any]  # a tensor's is [type and shape, is an input, is an output]
    device: int
    stream: int | None
    launch: Moment
    origin: Moment  # where the program asked for it: the launch, unless a queue lay between

    @property
    def is_work(self) -> bool:
        """Not an event, a wait or a mark, nor the replay that encloses a graph's work."""
        return self.category in ("operator", "copy", "collective")


class Range(NamedTuple):
    """One of mstx's, on a thread or on a stream. A mark ends where it starts."""

    name: str
    start: int
    end: int
    domain: str
    thread: int
    device: int | None = None
    stream: int | None = None


def _lines(path: Path) -> Iterator[Line]:
    if path.exists():
        with path.open(encoding="utf-8", errors="replace") as file:
            yield from (json.loads(line) for line in file if line.endswith("\n"))


def _task(line: Line, launch: Line) -> Task:
    moment = Moment(launch["thread"], launch["time"])
    return Task(
        line["name"],
        max(line["time"], moment.time),
        line["end"],
        line["cat"],
        line.get("args", {}),
        launch["device"],
        launch.get("stream"),
        moment,
        launch["origin"] or moment,
    )


def _slices(folder: Path) -> Iterator[Call | Task]:
    handed: dict[int, Moment] = {}
    origins: dict[int, Moment | None] = {}  # by thread
    copies: dict[int, Line] = {}  # by thread
    launches: dict[int, deque[Line]] = defaultdict(deque)  # by stream
    for line in _lines(folder / DEVICES_FILE):
        what = line["is"]
        if what == "handed":
            handed[line["work"]] = Moment(line["thread"], line["time"])
        elif what == "taken":
            origins[line["thread"]] = handed.pop(line["work"], None)
        elif what == "launch":
            launches[line["stream"]].append({**line, "origin": origins.get(line["thread"])})
        elif what == "blocking copy":
            copies[line["thread"]] = {**line, "origin": origins.get(line["thread"])}
        elif what == "call":
            yield Call(line["name"], line["time"], line["end"], line["thread"])
            if line["cat"] == "copy" and line["thread"] in copies:
                yield _task(line, copies.pop(line["thread"]))
        else:
            waiting = launches[line["stream"]]
            while waiting and waiting[0]["ticket"] < line["ticket"]:
                waiting.popleft()
            if waiting and waiting[0]["ticket"] == line["ticket"]:
                yield _task(line, waiting[0])


def slices(folder: Path) -> Iterator[Call | Task]:
    """In the order of their ends. What was launched before the start or in a pause is left out."""
    switches = [each for each in _lines(folder / MARKS_FILE) if each["is"] in ("pause", "resume")]
    for each in _slices(folder):
        time = each.origin.time if isinstance(each, Task) else each.start
        passed = (switch["is"] for switch in reversed(switches) if switch["time"] <= time)
        if next(passed, None) != "pause":
            yield each


def ranges(folder: Path, reached: dict[int, Task]) -> Iterator[Range]:
    """`reached` has the streams' marks by their numbers. An open range ends with the recording."""
    begun: dict[int, Line] = {}

    def both(first: Line, last: Line) -> Iterator[Range]:
        host = Range(first["name"], first["time"], last["time"], first["domain"], first["thread"])
        yield host
        if start := reached.get(first["number"]):
            end = reached[last["number"]].start if last.get("number") in reached else last["time"]
            yield host._replace(
                start=start.start,
                end=max(start.start, end),
                device=start.device,
                stream=start.stream,
            )

    for line in _lines(folder / MARKS_FILE):
        if line["is"] == "mark":
            yield from both(line, line)
        elif line["is"] == "begin":
            begun[line["number"]] = line
        elif line["is"] == "end" and line["of"] in begun:
            yield from both(begun.pop(line["of"]), line)
        elif line["is"] == "stop":
            for first in begun.values():
                yield from both(first, line)

"""A recording as Chrome's events: a process for each device, and a track for each stream."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from . import recording
from .recording import Call, Moment, Range, Task

Event = dict[str, Any]

FIRST_ID = 1 << 23  # of processes and tracks that are not Linux's, whose ids are below this


class Dialect(NamedTuple):
    """How one profiler writes its events."""

    time: Callable[[int], Any]
    arrow: str
    categories: dict[str, str]  # where its names differ from the recording's
    links_origins: bool  # the profiler does not itself follow work through the task queue


def device_process(pid: int, device: int) -> int:
    """Differs between ranks, so that their traces can be merged."""
    return FIRST_ID + pid * 64 + device


def metadata(what: str, pid: int, tid: int, **values: Any) -> Event:
    return {"ph": "M", "name": what, "pid": pid, "tid": tid, "args": values}


class Timeline:
    def __init__(self, dialect: Dialect, pid: int) -> None:
        """`pid` is that of the recorded process."""
        self._dialect = dialect
        self._pid = pid
        self._tracks: dict[tuple[int | None, str], int] = {}
        self._arrows = 0

    def _process(self, device: int | None) -> int:
        return self._pid if device is None else device_process(self._pid, device)

    def _slice(self, each: Call | Task | Range, category: str, pid: int, tid: int) -> Event:
        return {
            "ph": "X",
            "cat": self._dialect.categories.get(category, category),
            "name": each.name,
            "pid": pid,
            "tid": tid,
            "ts": self._dialect.time(each.start),
            "dur": (each.end - each.start) / 1000,
        }

    def _on_track(self, each: Task | Range, category: str, track: str) -> Event:
        tid = self._tracks.setdefault((each.device, track), FIRST_ID + len(self._tracks))
        return self._slice(each, category, self._process(each.device), tid)

    def call(self, call: Call) -> Event:
        return self._slice(call, "call", self._pid, call.thread)

    def task(self, task: Task) -> Iterator[Event]:
        """Its slice, and an arrow from the call that launched it."""
        track = f"stream {task.stream}"
        if task.stream is None:
            track = f"blocking copies of thread {task.launch.thread}"
        event = self._on_track(task, task.category, track)
        event["args"] = {"device": task.device, "stream": task.stream} | {
            key: value[0] if isinstance(value, list) else value
            for key, value in task.details.items()
        }
        yield event
        if task.is_work:
            yield from self._arrow(task.launch, event)
            if self._dialect.links_origins and task.origin != task.launch:
                yield from self._arrow(task.origin, event)

    def _arrow(self, start: Moment, to: Event) -> Iterator[Event]:
        self._arrows += 1
        name = self._dialect.arrow
        arrow = {"cat": name, "name": name, "id": self._pid << 28 | self._arrows}
        time = self._dialect.time(start.time)
        yield {"ph": "s", "pid": self._pid, "tid": start.thread, "ts": time, **arrow}
        yield {"ph": "f", "pid": to["pid"], "tid": to["tid"], "ts": to["ts"], "bp": "e", **arrow}

    def ranges(self, ranges: Iterator[Range]) -> Iterator[Event]:
        """A track's slices must nest, so a range that crosses another gets a further track."""
        lanes: dict[str, list[list[int]]] = defaultdict(list)  # the ends of the open ranges
        for each in sorted(ranges, key=lambda each: (each.start, -each.end)):
            place = f"thread {each.thread}" if each.stream is None else f"stream {each.stream}"
            for lane, ends in enumerate(lanes[place]):  # noqa: B007
                while ends and ends[-1] <= each.start:
                    ends.pop()
                if not ends or each.end <= ends[-1]:
                    ends.append(each.end)
                    break
            else:
                lane = len(lanes[place])
                lanes[place].append([each.end])
            track = f"mstx of {place}" + (f" ({lane + 1})" if lane else "")
            yield self._on_track(each, "mstx", track) | {"args": {"domain": each.domain}}

    def names(self) -> Iterator[Event]:
        """Of the devices and tracks that have been used."""
        for device in sorted({each for each, _ in self._tracks if each is not None}):
            pid = self._process(device)
            name = f"NPU {device} (pyacl: the times are a CPU's, not a chip's)"
            yield metadata("process_name", pid, 0, name=name)
            yield metadata("process_labels", pid, 0, labels=f"NPU {device}")
            yield metadata("process_sort_index", pid, 0, sort_index=pid)
        for (owner, track), tid in self._tracks.items():
            yield metadata("thread_name", self._process(owner), tid, name=track)


def of_recording(
    folder: Path, dialect: Dialect, pid: int, *, only_marks: bool = False
) -> Iterator[Event]:
    timeline = Timeline(dialect, pid)
    reached = {}
    for each in recording.slices(folder):
        if isinstance(each, Call):
            if not only_marks:
                yield timeline.call(each)
        elif each.category == "mark":
            reached[each.details["number"]] = each
        elif not only_marks:
            yield from timeline.task(each)
    yield from timeline.ranges(recording.ranges(folder, reached))
    yield from timeline.names()

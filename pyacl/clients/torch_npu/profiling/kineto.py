"""Adds the devices' work to torch.profiler and torch.autograd.profiler.

Kineto records only the host. The recording is joined to its events when they are read or exported.
"""

from __future__ import annotations

import gzip
import itertools
import json
import os
import re
import shutil
import tempfile
import time
import weakref
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TextIO

import torch
from torch.autograd import DeviceType
from torch.autograd.profiler_util import FunctionEvent

from . import events, recording
from .recorder import Recorder
from .recording import Task
from .wrapping import around

DEVICE = torch.profiler.ProfilerActivity.PrivateUse1
CATEGORIES = {
    "operator": "kernel",
    "collective": "kernel",
    "copy": "gpu_memcpy",
    "call": "privateuse1_runtime",
}
BASE_TIME = re.compile(r'\s*"baseTimeNanoseconds": *(\d+)')
EVENTS_BEGIN = re.compile(r'\s*"traceEvents": *\[')
ANNOTATION = '"cat": "user_annotation"'
ANNOTATIONS_NAME = re.compile(r'"name": (".*?"),\s*"pid": .*?"External id": *(\d+)', re.DOTALL)


def _remove(folder: Path, owner: int) -> None:
    if os.getpid() == owner:
        shutil.rmtree(folder, ignore_errors=True)


class _Cycle:
    """One recording, whose folder lasts as long as this does."""

    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="pyacl-profile-"))
        weakref.finalize(self, _remove, self.folder, os.getpid())
        self.recorder = Recorder(self.folder, time.CLOCK_REALTIME, lambda _: True)


def _credit(hosts: list[Any], work: list[Task], zero: int) -> None:
    """Gives each task to the innermost of a thread's events that was open at its origin."""
    coming = sorted(hosts, key=lambda each: (-each.time_range.start, each.time_range.end))
    begun = []
    for task in sorted(work, key=lambda task: task.origin.time):
        now = (task.origin.time - zero) / 1000
        while coming and coming[-1].time_range.start <= now:
            begun.append(coming.pop())
        while begun and begun[-1].time_range.end < now:
            begun.pop()
        if begun:
            begun[-1].append_kernel(task.name, task.device, (task.end - task.start) / 1000)


def _with_work(hosts: list[Any], folder: Path, zero: int) -> list[Any]:
    work = [each for each in recording.slices(folder) if isinstance(each, Task) and each.is_work]
    threads: dict[int, tuple[list[Any], list[Task]]] = defaultdict(lambda: ([], []))
    for event in hosts:
        if event.device_type == DeviceType.CPU and not event.is_async:
            threads[event.device_resource_id][0].append(event)
    for task in work:
        threads[task.origin.thread][1].append(task)
    for own_events, own_work in threads.values():
        _credit(own_events, own_work, zero)
    ids = itertools.count(max((each.id for each in hosts), default=0) + 1)
    devices = [
        FunctionEvent(
            id=next(ids),
            name=task.name,
            overload_name="",
            trace_name=task.name,
            thread=task.stream or 0,
            start_us=(task.start - zero) / 1000,
            end_us=(task.end - zero) / 1000,
            input_shapes=[],
            stack=[],
            use_device="npu",
            device_type=DeviceType.PrivateUse1,
            device_index=task.device,
            device_resource_id=task.stream,
        )
        for task in work
    ]
    return sorted(hosts + devices, key=lambda each: (each.time_range.start, -each.time_range.end))


def _with_true_names(lines: Iterator[str], names: dict[int, str]) -> Iterator[str]:
    """Kineto writes a user's quotes as they are, and "unknown" for a name that is not ASCII."""
    for line in lines:
        text = line
        if ANNOTATION in line:
            for more in lines:
                text += more
                if more.strip() in ("}", "},"):
                    break
            if (named := ANNOTATIONS_NAME.search(text)) and int(named[2]) in names:
                name = json.dumps(names[int(named[2])])
                text = text[: named.start(1)] + name + text[named.end(1) :]
        yield text


def _merge(hosts: Path, names: dict[int, str], folder: Path, output: TextIO) -> None:
    """Kineto's file is copied a line at a time, with the recording at the head of its events."""
    with hosts.open(encoding="utf-8", errors="replace", newline="\n") as lines:
        zero = next((int(base[1]) for base in map(BASE_TIME.match, lines) if base), 0)
        dialect = events.Dialect(
            lambda ns: (ns - zero) / 1000, "ac2g", CATEGORIES, links_origins=True
        )
        lines.seek(0)
        for line in _with_true_names(lines, names):
            if begin := EVENTS_BEGIN.match(line):
                output.write(f"{begin[0]}\n")
                output.writelines(
                    f"  {json.dumps(event)},\n"
                    for event in events.of_recording(folder, dialect, os.getpid())
                )
            output.write(line[begin.end() :] if begin else line)


def install() -> None:
    profile = torch.autograd.profiler.profile

    @around(torch.profiler.profiler, "supported_activities")
    def _(original: Any) -> Any:
        return original() | {DEVICE}

    torch.profiler.supported_activities = torch.profiler.profiler.supported_activities

    @around(profile, "__init__")
    def _(original: Any, self: Any, *arguments: Any, **options: Any) -> None:
        if options.get("use_device") != "npu":
            original(self, *arguments, **options)
        else:
            original(self, *arguments, **{**options, "use_device": None, "use_cpu": True})
            self.use_device = "npu"

    @around(profile, "_start_trace")
    def _(original: Any, self: Any) -> None:
        original(self)
        if self.use_device == "npu":
            self.pyacl_cycle = _Cycle()

    @around(profile, "__exit__")
    def _(original: Any, self: Any, *exception: Any) -> Any:
        try:
            if hasattr(self, "pyacl_cycle"):
                self.pyacl_cycle.recorder.stop()
        finally:
            original(self, *exception)
        return False

    @around(profile, "toggle_collection_dynamic")
    def _(original: Any, self: Any, enabled: bool, activities: Iterable[Any]) -> None:
        others = set(activities)
        if DEVICE in others and hasattr(self, "pyacl_cycle"):
            self.pyacl_cycle.recorder.note("resume" if enabled else "pause")
            others.remove(DEVICE)
        if others:
            original(self, enabled, others)

    @around(profile, "_parse_kineto_results")
    def _(original: Any, self: Any, result: Any, *arguments: Any, **options: Any) -> Any:
        hosts = original(self, result, *arguments, **options)
        if not hasattr(self, "pyacl_cycle"):
            return hosts
        return _with_work(hosts, self.pyacl_cycle.folder, result.trace_start_ns())

    @around(profile, "export_chrome_trace")
    def _(original: Any, self: Any, path: str, *arguments: Any, **options: Any) -> Any:
        if not hasattr(self, "pyacl_cycle"):
            return original(self, path, *arguments, **options)
        folder = self.pyacl_cycle.folder
        hosts = folder / "hosts.json"
        if not hosts.exists():  # Kineto saves only once
            self.kineto_results.save(str(hosts))
        annotations = (each for each in self.kineto_results.events() if each.is_user_annotation())
        names = {each.correlation_id(): each.name() for each in annotations}
        opener: Any = gzip.open if os.fspath(path).endswith(".gz") else open
        with opener(path, "wt", encoding="utf-8") as output:
            _merge(hosts, names, folder, output)
        return None

"""The tables that the wheel's analysis expects of a chip, with the columns that a CPU can fill."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from .recording import Call, Task

Row = dict[str, Any]


def _tensors(task: Task, side: str) -> Row:
    position = 1 if side == "Input" else 2
    described = (each for each in task.details.values() if isinstance(each, list))
    tensors = [each[0].partition(" ") for each in described if each[position]]
    shapes = ";".join(shape.strip("[]").replace(" ", "") for _, _, shape in tensors)
    return {
        f"{side} Shapes": f'"{shapes}"',
        f"{side} Data Types": ";".join(dtype for dtype, _, _ in tensors),
    }


def _type(task: Task) -> str:
    return task.name.removeprefix("aclnn")


def kernels(tasks: list[Task], time: Callable[[int], str]) -> Iterator[Row]:
    """A kernel's wait is the time since the end of the one before it on its stream."""
    ends: dict[int | None, int] = {}
    for task in sorted(tasks, key=lambda task: task.start):
        yield {
            "Device_id": task.device,
            "Stream ID": task.stream,
            "Op Name": task.name,
            "OP Type": _type(task),
            "Task Type": "CPU",
            "Task Start Time(us)": time(task.start),
            "Task Duration(us)": (task.end - task.start) / 1000,
            "Task Wait Time(us)": (task.start - ends.get(task.stream, task.start)) / 1000,
            **_tensors(task, "Input"),
            **_tensors(task, "Output"),
        }
        ends[task.stream] = task.end


def _durations(named: Iterable[tuple[Any, Call | Task]]) -> list[tuple[Any, list[int]]]:
    groups = defaultdict(list)
    for name, each in named:
        groups[name].append(each.end - each.start)
    return sorted(groups.items(), key=lambda group: -sum(group[1]))


def operator_statistics(tasks: list[Task]) -> Iterator[Row]:
    total = sum(task.end - task.start for task in tasks) or 1
    for (device, name), times in _durations(((each.device, _type(each)), each) for each in tasks):
        yield {
            "Device_id": device,
            "OP Type": name,
            "Core Type": "CPU",
            "Count": len(times),
            "Total Time(us)": sum(times) / 1000,
            "Min Time(us)": min(times) / 1000,
            "Avg Time(us)": round(sum(times) / len(times)) / 1000,
            "Max Time(us)": max(times) / 1000,
            "Ratio(%)": round(100 * sum(times) / total, 3),
        }


def call_statistics(calls: list[Call]) -> Iterator[Row]:
    for name, times in _durations((each.name, each) for each in calls):
        yield {
            "API Name": name,
            "Time(us)": sum(times) / 1000,
            "Count": len(times),
            "Avg(us)": round(sum(times) / len(times)) / 1000,
            "Min(us)": min(times) / 1000,
            "Max(us)": max(times) / 1000,
        }


def overlap(tasks: list[Task]) -> Iterator[tuple[str, int, int]]:
    """One device's time, in stretches under the names that the wheel adds up for each step."""
    edges = [(task.start, 1, task.category) for task in tasks]
    edges += [(task.end, -1, task.category) for task in tasks]
    running = {"operator": 0, "collective": 0}
    since = None
    for time, change, category in sorted(edges):
        if since is not None and time > since:
            if running["operator"]:
                yield "Computing", since, time
            else:
                yield (
                    "Communication(Not Overlapped)" if running["collective"] else "Free",
                    since,
                    time,
                )
            if running["collective"]:
                yield "Communication", since, time
        running[category] += change
        since = time
    yield from (("hcom_receive", each.start, each.end) for each in tasks if each.name == "HcclRecv")

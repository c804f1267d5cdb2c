"""`pyacl run --trace` and `--summary`. The runtime writes the file itself, one event a line."""

import argparse
import json
from collections import Counter
from pathlib import Path

from pyacl.cli.output_file import OutputFile, Outputs
from pyacl.cli.tool import Tool, UsageError, tell

_EMPTY_TRACE = "[\n]"
_OPENINGS = (_EMPTY_TRACE.encode(), b'[\n{"ph":')


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("tracing").add_argument
    add("--trace", metavar="FILE", help="write a timeline that Perfetto opens (PYACL_TRACE)")
    add("--summary", action="store_true", help="print time by operator on standard error")


def tools(arguments: argparse.Namespace, outputs: Outputs) -> list[Tool]:
    if arguments.trace is None:
        return [_Tracer(None, summarises=True)] if arguments.summary else []
    file = outputs.add("--trace", arguments.trace, _OPENINGS)
    if file.is_stream:
        raise UsageError(f"{file.label} is not a regular file of its own; name one")
    return [_Tracer(file, summarises=arguments.summary)]


class _Tracer:
    def __init__(self, file: OutputFile | None, *, summarises: bool) -> None:
        self._file = file
        self._summarises = summarises

    def variables(self, folder: Path) -> dict[str, str]:
        file = self._file or OutputFile("--summary", str(folder / "trace.json"), _OPENINGS, ())
        file.start_with(_EMPTY_TRACE)
        self._path = file.path
        return {"PYACL_TRACE": str(self._path)}

    def poll(self) -> None:
        pass

    def finish(self, status: int) -> int:
        try:
            if self._summarises:
                tell(_summary(self._path))
            elif self._path.stat().st_size == len(_EMPTY_TRACE):
                tell("pyacl: the trace is empty: the program gave the runtime no work")
        except OSError as error:
            tell(f"pyacl run: the trace {str(self._path)!r} cannot be read: {error.strerror}")
        return status


def _operator_time(text: str) -> tuple[str, int] | None:
    """An event's name and nanoseconds, or None if it is damaged."""
    try:
        event = json.loads(text)
        name, nanoseconds = event["name"], round(float(event["dur"]) * 1000)
    except (ValueError, LookupError, TypeError, OverflowError, RecursionError):
        return None
    return (name, nanoseconds) if isinstance(name, str) and 0 <= nanoseconds < 2**63 else None


def _summary(trace: Path) -> str:
    counts: Counter[str] = Counter()
    nanoseconds: Counter[str] = Counter()
    damaged = 0
    with trace.open(encoding="utf-8", errors="replace") as lines:
        for line in lines:
            text = line.rstrip(", \n")
            # A process that outlives the command may be in the middle of the last line.
            if '"cat":"operator"' in text and text.endswith("}}"):
                if event := _operator_time(text):
                    counts[event[0]] += 1
                    nanoseconds[event[0]] += event[1]
                else:
                    damaged += 1
    if not counts and not damaged:
        return "pyacl: no operator ran"
    total = nanoseconds.total()
    rows = [(name, counts[name], time) for name, time in nanoseconds.most_common()]
    rows.append(("all", counts.total(), total))
    width = max(map(len, ["operator", *counts]))
    table = [f"{'operator':<{width}} {'count':>9} {'total ms':>12} {'mean us':>12} {'share':>7}"]
    table += [
        f"{name:<{width}} {count:>9} {time / 1e6:>12.3f} {time / max(count, 1) / 1e3:>12.1f} "
        f"{time / max(total, 1):>7.1%}"
        for name, count, time in rows
    ]
    if damaged:
        table.append(f"pyacl: damaged lines of the trace, which are not counted: {damaged}")
    return "\n".join(["pyacl: time by operator", *table])

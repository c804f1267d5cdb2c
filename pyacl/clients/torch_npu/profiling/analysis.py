"""Feeds the wheel's analysis from a recording, where it would run a chip's `msprof` program.

The analysis runs in forked processes, which inherit these changes.
"""

from __future__ import annotations

import csv
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from torch_npu.profiler.analysis._profiler_config import ProfilerConfig
from torch_npu.profiler.analysis._profiling_parser import ProfilingParser
from torch_npu.profiler.analysis.prof_common_func._constant import Constant
from torch_npu.profiler.analysis.prof_common_func._file_manager import FileManager
from torch_npu.profiler.analysis.prof_common_func._path_manager import ProfilerPathManager
from torch_npu.profiler.analysis.prof_common_func._task_manager import ConcurrentMode
from torch_npu.profiler.analysis.prof_config._parser_config import ParserConfig
from torch_npu.profiler.analysis.prof_config._parser_deps_config import ParserDepsConfig
from torch_npu.profiler.analysis.prof_view._trace_view_parser import TraceViewParser
from torch_npu.profiler.analysis.prof_view.cann_parse._cann_analyze import CANNAnalyzeParser
from torch_npu.profiler.analysis.prof_view.cann_parse._cann_export import CANNExportParser

from .. import notices
from . import events, recording, tables
from .collection import NO_DATABASE
from .events import Event
from .recorder import WHOSE_TIMES
from .recording import Call, Task
from .wrapping import around

# What a spreadsheet would compute, unless it is a number.
FORMULA = re.compile(r"(?![-+]?[\d.]+(e[-+]?\d+)?\s*$)\s*[-+=@]")


class _Recording:
    def __init__(self, profile: str) -> None:
        self.folder = Path(ProfilerPathManager.get_cann_path(profile))
        self.is_ours = (self.folder / recording.DEVICES_FILE).exists()
        if self.is_ours:
            start = json.loads((self.folder / "host" / "start_info").read_text())
            self._zero = start["collectionTimeBegin"] * 1000 - start["clockMonotonicRaw"]
            self._pid = start["pid"]

    def time(self, nanoseconds: int) -> str:
        """Text, since a float would lose the digits by which the wheel matches events."""
        return "{}.{:03}".format(*divmod(self._zero + nanoseconds, 1000))

    def events(self) -> Iterator[Event]:
        dialect = events.Dialect(self.time, "HostToDevice", {}, links_origins=False)
        only_marks = ProfilerConfig().get_level() == Constant.LEVEL_NONE
        return events.of_recording(self.folder, dialect, self._pid, only_marks=only_marks)

    def _overlap(self, kernels: list[Task]) -> Iterator[Event]:
        for device in {each.device for each in kernels}:
            pid = events.device_process(self._pid, device)
            for name, start, end in tables.overlap([e for e in kernels if e.device == device]):
                times = {"ts": self.time(start), "dur": (end - start) / 1000}
                yield {"ph": "X", "name": name, "pid": pid, "tid": 0, **times}

    def export(self, output: Path) -> None:
        slices = list(recording.slices(self.folder))
        calls = [each for each in slices if isinstance(each, Call)]
        tasks = [each for each in slices if isinstance(each, Task)]
        kernels = [each for each in tasks if each.category in ("operator", "collective")]
        # The wheel reads meanings into names here, so the users' own are left for the view.
        timeline = [each for each in self.events() if each.get("cat") not in ("mstx", "call")]
        (output / "msprof_0.json").write_text(json.dumps([*timeline, *self._overlap(kernels)]))
        _write_table(output / "op_summary_0.csv", tables.kernels(kernels, self.time))
        _write_table(output / "op_statistic_0.csv", tables.operator_statistics(kernels))
        _write_table(output / "api_statistic_0.csv", tables.call_statistics(calls))


def _write_table(path: Path, rows: Iterable[tables.Row]) -> None:
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        for index, row in enumerate(rows):
            writer.writerows([row.values()] if index else [row.keys(), row.values()])


def _export(parser: Any, _: Any) -> tuple[Any, None]:
    """The next parser waits without end for a table, so there is one, come what may."""
    recorded = _Recording(parser._profiler_path)
    output = recorded.folder / "mindstudio_profiler_output"
    output.mkdir(exist_ok=True)
    (output / "op_summary_0.csv").touch()
    try:
        if not recorded.is_ours:
            raise ValueError("it was not recorded by pyacl, and a chip's data need a chip's tools")
        recorded.export(output)
    except (OSError, ValueError) as error:
        notices.say_once(f"pyacl: the devices' work in {recorded.folder} is left out: {error}")
    return Constant.SUCCESS, None


def _shown(parser: Any, _: list[Event]) -> list[Event]:
    """In the place of the wheel's choice, which drops any name that begins with Model or Hccl.

    It is never empty, since the wheel would then write a comma too many.
    """
    recorded = _Recording(parser._profiler_path)
    note = events.metadata("pyacl", 0, 0, note=WHOSE_TIMES)
    return [note, *(recorded.events() if recorded.is_ours else ())]


def _as_text(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell


def install() -> None:
    CANNExportParser.run = _export
    CANNAnalyzeParser.run = lambda *_: (Constant.SUCCESS, None)  # of the links between chips
    TraceViewParser._prune_trace_by_level = _shown

    # It would poll for the export, and the wheel gives up on it if that is over too soon.
    ParserDepsConfig.COMMON_CONFIG[Constant.CANN_TIMELINE_PARSER] = {
        Constant.MODE: ConcurrentMode.PTHREAD,
        Constant.DEPS: [Constant.CANN_EXPORT_PARSER],
    }

    # With Level_none, export_chrome_trace and the other exports would write nothing, in silence.
    for export, parsers in ParserConfig.COMMON_CONFIG[Constant.Text].items():
        ParserConfig.LEVEL_NONE_CONFIG[Constant.Text].setdefault(export, parsers)

    @around(ProfilingParser, "update_export_type")
    def _(wheel: Any, parser: Any) -> None:
        asked = parser._kwargs.get("export_type") or ProfilerConfig().export_type
        if Constant.Db in asked and ProfilerPathManager.get_cann_path(parser._profiler_path):
            notices.say_once(NO_DATABASE)
            parser._kwargs = {**parser._kwargs, "export_type": [Constant.Text]}
        wheel(parser)

    @around(FileManager, "create_csv_file")
    def _(wheel: Any, output_path: str, data: list[Any], *rest: Any, **options: Any) -> None:
        wheel(output_path, [list(map(_as_text, row)) for row in data or ()], *rest, **options)

"""Has torch_npu.profiler record pyacl's devices. The wheel collects only the host's events."""

from __future__ import annotations

import json
import os
import time
from pathlib import Path
from typing import Any

import torch_npu
from torch_npu.profiler import ProfilerActivity, profiler_interface

from .. import notices
from .recorder import WHOSE_TIMES, Recorder
from .wrapping import around

CLOCK = time.CLOCK_MONOTONIC_RAW  # the wheel's

# Options of _ExperimentalConfig that ask for what only a chip has.
CHIPS_OPTIONS = (
    "l2_cache",
    "op_attr",
    "record_op_args",
    "host_sys",
    "sys_io",
    "sys_interconnection",
)
NO_DATABASE = "pyacl: the profiler has no database of the devices' work, and writes text instead"


def _say_what_is_missing(config: Any) -> None:
    options = {name.lstrip("_"): value for name, value in vars(config).items()}
    asked = [name for name in CHIPS_OPTIONS if options.get(name)]
    if options["aic_metrics"] != "ACL_AICORE_NONE":
        notices.say_once("pyacl: a CPU has no AI Core, so the profile has no AI Core metrics")
    if asked:
        notices.say_once(
            f"pyacl: the profile has nothing for {', '.join(asked)}: that needs a chip"
        )
    if "db" in config.export_type:
        notices.say_once(NO_DATABASE)


def _make_folder(parent: str) -> Path:
    """Named and filled so that the wheel's analysis finds it, and the date of its clock's zero."""
    folder = Path(parent, f"PROF_000001_{time.strftime('%Y%m%d%H%M%S')}_pyacl")
    (folder / "host").mkdir(parents=True)
    start = {
        "collectionTimeBegin": time.time_ns() // 1000,
        "clockMonotonicRaw": time.clock_gettime_ns(CLOCK),
        "pid": os.getpid(),
    }
    (folder / "host" / "start_info").write_text(json.dumps(start))
    return folder


def _start(profiler: Any) -> Recorder:
    config = profiler.experimental_config
    _say_what_is_missing(config)
    wants_marks = config._msprof_tx or getattr(config, "_mstx", False)
    included = getattr(config, "_mstx_domain_include", [])
    excluded = getattr(config, "_mstx_domain_exclude", [])

    def keeps_domain(domain: str) -> bool:
        return bool(wants_marks) and (domain in included if included else domain not in excluded)

    if profiler.metadata is not None:
        profiler.metadata["pyacl"] = WHOSE_TIMES
    folder = _make_folder(profiler.prof_path)
    (folder / f"device_{torch_npu.npu.current_device()}").mkdir()
    return Recorder(folder, CLOCK, keeps_domain)


def install() -> None:
    def collect_on_host(wheel: Any, path: str, activities: set[Any]) -> None:
        wheel(path, activities - {ProfilerActivity.NPU})

    for owner in (profiler_interface, torch_npu._C._profiler):  # memory snapshots use the second
        around(owner, "_init_profiler")(collect_on_host)

    @around(profiler_interface._ProfInterface, "start_trace")
    def _(wheel: Any, profiler: Any) -> None:
        if profiler.prof_path and ProfilerActivity.NPU in profiler.activities:
            profiler.pyacl_recorder = None  # if it cannot start, as inside another profiler
            profiler.pyacl_recorder = _start(profiler)
        config = profiler.experimental_config
        asked, config.record_op_args = config.record_op_args, False  # a chip's dump of arguments
        try:
            wheel(profiler)
        finally:
            config.record_op_args = asked

    @around(profiler_interface._ProfInterface, "stop_trace")
    def _(wheel: Any, profiler: Any) -> None:
        if not hasattr(profiler, "pyacl_recorder"):
            wheel(profiler)
        elif profiler.pyacl_recorder is not None:  # or the wheel would stop that other one
            try:
                profiler.pyacl_recorder.stop()
            finally:
                wheel(profiler)

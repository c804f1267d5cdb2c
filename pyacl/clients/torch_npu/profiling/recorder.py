"""Starts and ends the runtime's recording. It goes to a folder, so that memory does not grow."""

from __future__ import annotations

import ctypes
import json
import os
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar

import torch_npu

from .. import notices
from ..runtime import library
from .recording import DEVICES_FILE, MARKS_FILE

WHOSE_TIMES = "pyacl: a profile's device times are this CPU's, and do not predict a chip's"

_recorded_devices = library["pyacl_private_recorded_devices"]
_recorded_devices.restype = ctypes.c_uint64
_recent_message = library["aclGetRecentErrMsg"]
_recent_message.restype = ctypes.c_char_p


def launch_queued() -> None:
    """The wheel empties a device's task queue before it gives out a stream's handle."""
    if torch_npu.npu.is_initialized():
        _ = torch_npu.npu.current_stream().npu_stream


class Recorder:
    """Records from its creation until `stop`. `keeps_domain` chooses among mstx's marks."""

    active: ClassVar[Recorder | None] = None

    def __init__(self, folder: Path, clock: int, keeps_domain: Callable[[str], bool]) -> None:
        self.keeps_domain = keeps_domain
        self._clock = clock
        self._marks = folder / MARKS_FILE
        if os.environ.get("TASK_QUEUE_ENABLE") != "0":
            launch_queued()
            ctypes.CDLL("libacl_tdt_channel.so").pyacl_private_follow_handovers()
        if library.pyacl_private_record(os.fsencode(folder / DEVICES_FILE), clock) != 0:
            reason = (_recent_message() or b"").decode(errors="replace")
            raise RuntimeError(f"pyacl cannot record the devices' work: {reason}")
        Recorder.active = self
        notices.say_once(WHOSE_TIMES)

    def note(self, what: str, **fields: Any) -> None:
        """Adds a line to the marks, with the time and the thread."""
        now = time.clock_gettime_ns(self._clock)
        line = json.dumps({"is": what, "time": now, "thread": threading.get_native_id(), **fields})
        with self._marks.open("a") as file:
            file.write(f"{line}\n")

    def stop(self) -> None:
        """Waits for the recorded work first, on each device that has some."""
        if Recorder.active is not self:
            return
        try:
            if torch_npu.npu.is_initialized():
                torch_npu.npu.synchronize()
                devices = _recorded_devices() & ~(1 << torch_npu.npu.current_device())
                for device in range(devices.bit_length()):
                    if devices >> device & 1:
                        torch_npu.npu.synchronize(device)
        finally:
            Recorder.active = None
            library.pyacl_private_end_recording()
            self.note("stop")


os.register_at_fork(after_in_child=lambda: setattr(Recorder, "active", None))

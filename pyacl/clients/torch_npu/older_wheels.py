"""What wheels before 2.13 get away with on a chip, but would not here. So these are no cures."""

import ctypes
import functools
from typing import Any

import torch_npu

from . import releases


def _wait_after_captures(graph: Any) -> None:
    """A capture and a replay both write the generator's seed, each on its own stream, and neither
    waits. That matters only if a stream is very late, as pyacl's can be."""
    end = graph.capture_end

    @functools.wraps(end)
    def end_and_wait(self: Any) -> None:
        end(self)
        torch_npu.npu.current_stream().synchronize()

    graph.capture_end = end_and_wait


def install() -> None:
    if releases.WHEEL < (2, 13):
        ctypes.CDLL("libacl_tdt_channel.so").pyacl_private_allow_late_events()
        if hasattr(torch_npu.npu, "NPUGraph"):
            _wait_after_captures(torch_npu.npu.NPUGraph)

"""Orders a graph's capture before its replays.

Before 2.13, both write the generator's seed, each on its own stream, and neither waits. That
changes nothing unless a stream is very late, as pyacl's can be. So this is silent, and no cure.
"""

import functools
from typing import Any

import torch_npu

from . import releases


def install() -> None:
    graph = getattr(torch_npu.npu, "NPUGraph", None)
    if graph is None or releases.WHEEL >= (2, 13):
        return
    end = graph.capture_end

    @functools.wraps(end)
    def end_and_wait(self: Any) -> None:
        end(self)
        torch_npu.npu.current_stream().synchronize()

    graph.capture_end = end_and_wait

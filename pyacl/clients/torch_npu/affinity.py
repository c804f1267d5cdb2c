"""Takes the options out of CPU_AFFINITY_CONF that need a chip's driver, and so makes them hints.

No device here has CPUs near it, or interrupts. The wheel would fail to start with `npu_affine`, and
with `bind_irq` would first stop the host's `irqbalance`.
"""

import functools
import os
import re
from collections.abc import Callable
from typing import Any

import torch_npu

VARIABLE = "CPU_AFFINITY_CONF"


def _without_the_driver(call: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(call)
    def wrapped(*arguments: Any) -> Any:
        if setting := os.environ.get(VARIABLE):
            os.environ[VARIABLE] = re.sub(r"(npu_affine|bind_irq):\d", r"\1:0", setting)
        return call(*arguments)

    return wrapped


def install() -> None:
    for name in ("_npu_init", "_npu_setDevice"):  # either may be the first to read it
        setattr(torch_npu._C, name, _without_the_driver(getattr(torch_npu._C, name)))

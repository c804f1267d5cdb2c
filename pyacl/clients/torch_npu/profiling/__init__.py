"""Gives PyTorch's profilers the work of pyacl's streams. docs/profiling.md is the manual.

A chip's collector and its `msprof` program are not imitated. The runtime records its own timeline,
and that is merged with the host's events: by the wheel's own analysis, or after Kineto's.
"""

import importlib
from functools import partial

from .. import imports, notices

# Each part, and the module that it changes.
PARTS = {
    "collection": "torch_npu.profiler",
    "analysis": "torch_npu.profiler",
    "mstx": "torch_npu",
    "kineto": "torch.profiler",
}


def install() -> None:
    for part, module in PARTS.items():
        imports.after_import(module, partial(_install, part))


def _install(part: str) -> None:
    try:
        importlib.import_module(f"{__name__}.{part}").install()
    except (AttributeError, ImportError, KeyError) as error:
        notices.say_once(
            f"pyacl: this release's profiler cannot be given the devices' work ({error!r}); use a"
            " release that pyacl's manual names, or pyacl run --trace"
        )

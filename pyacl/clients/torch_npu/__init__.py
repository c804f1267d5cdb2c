"""Cures for calls that the torch_npu wheel gets wrong, on a chip too. docs/cures.md lists them.

The toolkit holds this package as `pyacl_torch_npu`, and loader.c starts it. It runs in the
program's Python, which need not have pyacl, so it imports only the standard library and the client.
Each module in `cures/` is one topic, written with what `cure.py` gives.
"""

import importlib
import os
import pkgutil
from functools import partial
from pathlib import Path

from . import imports


def wants_cures() -> bool:
    setting = os.environ.get("PYACL_CURES", "").strip().lower()
    if setting not in ("", "on", "off"):
        raise ValueError(f"PYACL_CURES is {setting!r}; use on or off")
    return setting != "off"


def start(placeholder: object) -> None:
    """Takes the place of the loader's finder, and cures the wheel once its import has ended."""
    imports.watch(placeholder)
    imports.after_import("torch_npu", partial(_load_cures, install=wants_cures()))


def _load_cures(*, install: bool) -> None:
    from . import (
        absent,
        affinity,
        compilers,
        cure,
        limits,
        older_wheels,
        pool_blocks,
        profiling,
        runtime,
        transforms,
        unsupported,
    )

    runtime.library.pyacl_private_allow_early_calls()
    runtime.library.pyacl_private_lend_workspaces()
    pool_blocks.install()
    compilers.install()
    profiling.install()
    affinity.install()
    unsupported.install()
    older_wheels.install()
    for topic in pkgutil.iter_modules([str(Path(__file__).with_name("cures"))]):
        importlib.import_module(f"{__name__}.cures.{topic.name}")
    if install:
        absent.install()
        limits.install()
        transforms.install()
        for module in {each.module for each in cure.CURES.values()}:
            imports.after_import(module, partial(cure.install, module))

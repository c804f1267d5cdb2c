"""Says that pyacl lacks an operator, where the wheel blames the toolkit's files or its age.

Only calls that can reach a missing operator are wrapped. The wheel still runs them, and only the
text of its error changes.
"""

import ctypes
import itertools
import re
from collections.abc import Sequence
from typing import Any

import torch

from . import calls, kernels
from .cure import Kernel, override
from .names import wrap_overloads
from .runtime import library

NAMED = re.compile(
    r"(\w+) or \w+ not in lib"
    r'|no operator of the type "(\w+)'
    r"|Failed to find function (\w+)"
    r"|GetApiFuncAddr not found (\w+)GetWorkspaceSize"
)
BLAMES_THE_AGE = re.compile(r"(?i)\b(upgrade|update)\b.*\bCANN|\b(current|this) CANN")
GRADIENT = re.compile(r"(_backward|_grad|bk)$")


def _operators() -> set[str]:
    names: set[str] = set()
    for name_at in (library["pyaclGetOperatorName"], library["pyaclGetSingleOperatorType"]):
        name_at.argtypes, name_at.restype = [ctypes.c_size_t], ctypes.c_char_p
        names.update(map(bytes.decode, itertools.takewhile(bool, map(name_at, itertools.count()))))
    return names | {name for name in calls.RUNTIME_CALLS if hasattr(library, name)}


def _reworded(text: str, call: str, lacking: Sequence[str]) -> str:
    if named := NAMED.search(text):
        operator = next(filter(None, named.groups()))
    elif BLAMES_THE_AGE.search(text):
        operator = " or ".join([name for name in lacking if name in text] or lacking)
        text = f"{operator} is not in libopapi.so."
    else:
        return text
    return (
        f"pyacl does not have the operator {operator}, which this call of torch_npu.{call} needs."
        f" docs/npu-calls.md in pyacl's manual lists the calls that work.\n{text}"
    )


def _explain(call: str, lacking: Sequence[str]) -> None:
    def explained(wheel: Kernel, /, *arguments: Any, **options: Any) -> Any:
        try:
            return wheel(*arguments, **options)
        except RuntimeError as error:
            error.args = (_reworded(str(error), call, lacking),)
            raise

    namespace, _, name = call.rpartition(".")
    packet = getattr(getattr(torch.ops, namespace or "npu"), name, None)
    if packet is None:  # another release
        return
    if GRADIENT.search(name) and kernels.has_own(f"npu::{name}"):  # autograd uses no Python name
        override(name, namespace="npu")(explained)
    else:
        wrap_overloads(packet, explained)


def install() -> None:
    operators = _operators()
    for each in calls.read():
        if lacking := calls.lacking(each.forward, operators):
            _explain(each.call, lacking)

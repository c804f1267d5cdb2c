"""Conditions that are tested in C, so that a call which needs no cure never reaches Python.

A gate only saves time: a cure must still pass such a call on, since gates.c may be left out.
"""

import ctypes
import functools
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import Any, NamedTuple

import torch

# gates.c depends on how the dispatcher's objects lie in memory.
_IS_LAYOUT_KNOWN = tuple(map(int, torch.__version__.split(".")[:2])) <= (2, 13)


class _Subject(IntEnum):
    INTEGER = 0
    DTYPE = 1
    DEVICE_TYPE = 2
    GRAD_MODE = 3


_ARGUMENT_TYPES = {
    _Subject.INTEGER: "int",
    _Subject.DTYPE: "Tensor",
    _Subject.DEVICE_TYPE: "Tensor",
}


class Condition(NamedTuple):
    subject: _Subject
    position: int = 0  # in the operator's schema
    value: int | torch.dtype = 0


GRAD_IS_ENABLED = Condition(_Subject.GRAD_MODE)


def equals(position: int, value: int | torch.dtype) -> Condition:
    return Condition(_Subject.INTEGER, position, value)


def has_dtype(position: int, dtype: torch.dtype) -> Condition:
    return Condition(_Subject.DTYPE, position, dtype)


def is_on_cpu(position: int) -> Condition:
    return Condition(_Subject.DEVICE_TYPE, position, 0)


@functools.cache
def _torch_library() -> ctypes.CDLL:
    return ctypes.CDLL(str(Path(torch.__file__).with_name("lib") / "libtorch_cpu.so"))


def _number(value: int | torch.dtype) -> int:
    if isinstance(value, int):
        return value
    return int(_torch_library()[str(value).replace("torch.", "aoti_torch_dtype_")]())


def _address(kernel: object) -> ctypes.c_void_p:
    """Of the C++ object, which pybind11 notes first in the Python one."""
    return ctypes.c_void_p.from_address(id(kernel) + object.__basicsize__)


@dataclass
class Gate:
    """Before all the cures of one operator and key."""

    name: str
    key: str
    wheel: Any  # from get_kernel, before any of them
    conditions: list[Condition] | None  # None if one of them wants every call

    def widen(self, conditions: Sequence[Condition] | None) -> None:
        if self.conditions is None or conditions is None:
            self.conditions = None
        else:
            self.conditions += conditions

    def put(self) -> None:
        if self.conditions is None or not _IS_LAYOUT_KNOWN:
            return
        name, _, overload = self.name.partition(".")
        arguments = torch._C._get_schema(name, overload).arguments
        numbers: list[int] = []
        for subject, position, value in self.conditions:
            given = str(arguments[position].type)
            if _ARGUMENT_TYPES.get(subject, given) != given:
                return
            numbers += subject, position, _number(value)
        cure = torch.library.get_kernel(self.name, self.key)
        ctypes.PyDLL("libacl_tdt_channel.so").pyacl_private_put_gate(
            ctypes.c_void_p(_torch_library()._handle),
            name.encode(),
            overload.encode(),
            _address(cure),
            _address(self.wheel),
            len(arguments),
            (ctypes.c_int32 * len(numbers))(*numbers),
            len(self.conditions),
        )

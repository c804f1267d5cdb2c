"""Conditions that are tested in C, so that a call which needs no cure never reaches Python.

A gate only saves time: a cure must still pass such a call on, since gates.c may be left out.
"""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import torch

from . import kernels


class _Subject(IntEnum):
    INTEGER = 0
    DTYPE = 1
    DEVICE_TYPE = 2
    GRAD_MODE = 3


_ARGUMENT_TYPES = {
    _Subject.INTEGER: ("int", "bool"),
    _Subject.DTYPE: ("Tensor",),
    _Subject.DEVICE_TYPE: ("Tensor",),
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


def _number(value: int | torch.dtype) -> int:
    if isinstance(value, int):
        return value
    return int(kernels.torch_library()[str(value).replace("torch.", "aoti_torch_dtype_")]())


@dataclass
class Gate:
    """Before all the cures of one operator and key."""

    name: str
    key: str
    wheel: ctypes.c_void_p  # the kernel that was there before any of them, or null
    conditions: list[Condition] | None  # None if one of them wants every call

    def widen(self, conditions: Sequence[Condition] | None) -> None:
        if self.conditions is None or conditions is None:
            self.conditions = None
        else:
            self.conditions += conditions

    def put(self) -> None:
        if self.conditions is None or not self.wheel:
            return
        arguments = kernels.schema(self.name).arguments
        numbers: list[int] = []
        for subject, position, value in self.conditions:
            given = str(arguments[position].type)
            if given not in _ARGUMENT_TYPES.get(subject, (given,)):
                return
            numbers += subject, position, _number(value)
        kernels.in_c(
            "put_gate",
            self.name,
            kernels.address(self.name, self.key),
            self.wheel,
            len(arguments),
            (ctypes.c_int32 * len(numbers))(*numbers),
            len(self.conditions),
        )

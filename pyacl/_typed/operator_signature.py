"""The arguments that a Python function declares, as an operator's."""

from __future__ import annotations

import inspect
import operator
import re
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from pyacl._bindings import marshal
from pyacl._bindings.library import ffi

_ANNOTATION = re.compile(
    r"(?:Optional\[)?(?:(?P<one>int|float|bool|str)"
    r"|(?:[Ll]ist|[Tt]uple|Sequence)\[(?P<many>int|float|bool)(?:, ?\.\.\.)?\])\]?(?: ?\| ?None)?"
)
_ARRAYS = {"ints": "IntArray", "floats": "FloatArray", "bools": "BoolArray"}


class Declared(NamedTuple):
    name: str
    kind: str  # as pyaclRegisterOperator's signature has it
    optional: bool = False

    def __str__(self) -> str:
        words = " strided" if self.is_tensor else " optional" * self.optional
        return f"{self.name}: {self.kind}{words}"

    @property
    def is_tensor(self) -> bool:
        return self.kind in ("input", "output")

    def for_launch(self) -> tuple[str, str, str]:
        kind = "Tensor" if self.is_tensor else _ARRAYS.get(self.kind, self.kind)
        return self.name, kind, "result" if self.kind == "output" else "in"

    def cell(self, value: Any, owned: list[Any]) -> int | None:
        """The address of `value` in C. It lasts as long as `owned`."""
        if value is None:
            return None
        try:
            if self.kind == "int":
                cell = ffi.new("int64_t *", operator.index(value))
            elif self.kind == "float":
                cell = ffi.new("double *", value)
            elif self.kind == "bool":
                cell = ffi.new("bool *", bool(value) if isinstance(value, np.bool_) else value)
            elif self.kind == "string":
                owned.append(ffi.new("char[]", marshal.string(self.name, value)))
                cell = ffi.new("char **", owned[-1])
            else:
                cell = ffi.new("uintptr_t *", value)
        except (TypeError, OverflowError) as error:
            raise type(error)(f"{self.name} is {value!r}; give a C {self.kind}") from None
        owned.append(cell)
        return int(ffi.cast("uintptr_t", cell))


def _type_text(parameter: inspect.Parameter) -> str:
    annotation, default = parameter.annotation, parameter.default
    if annotation is not parameter.empty:
        text = annotation.__name__ if isinstance(annotation, type) else str(annotation)
        return re.sub(r"\b(typing|collections\.abc)\.", "", text)
    if isinstance(default, list | tuple) and len(kinds := {*map(type, default)}) == 1:
        return f"list[{kinds.pop().__name__}]"
    return type(default).__name__


def _attribute(parameter: inspect.Parameter) -> Declared:
    name = parameter.name
    if name in ("out", "stream"):
        raise TypeError(f"an attribute cannot be named {name}, which every call takes; rename it")
    match = _ANNOTATION.fullmatch(_type_text(parameter))
    if match is None:
        raise TypeError(
            f"annotate the attribute {name} as int, float, bool, str, or a list of int, float or "
            "bool, or give it such a default"
        )
    kind = match["many"] + "s" if match["many"] else match["one"].replace("str", "string")
    return Declared(name, kind, parameter.default is not parameter.empty)


def declared_by(function: Callable[..., object], outputs: int) -> list[Declared]:
    """The inputs, then the outputs, then the attributes."""
    tensors, attributes = [], []
    for parameter in inspect.signature(function).parameters.values():
        if parameter.kind is parameter.KEYWORD_ONLY:
            attributes.append(_attribute(parameter))
        elif parameter.default is parameter.empty and not str(parameter).startswith("*"):
            tensors.append(parameter.name)
        else:
            raise TypeError(
                f"an operator cannot take `{parameter}`; name each tensor, with no default, and "
                "put the attributes after a *"
            )
    if not 0 <= outputs <= len(tensors):
        raise TypeError(f"outputs is {outputs}, but the function takes {len(tensors)} tensors")
    kinds = ["input"] * (len(tensors) - outputs) + ["output"] * outputs
    return [*map(Declared, tensors, kinds), *attributes]

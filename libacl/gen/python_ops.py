"""Writes pyacl.ops: a typed function for each operator, over pyacl/_typed/launch.py."""

from python_api import docstring, python_name
from spec import Operator
from spec_arguments import Argument, snake_case

# Written by hand in pyacl/_typed/written_ops.py.
WRITTEN = ("stride_copy",)

# Operators are free to take the names of builtins, such as complex and bool.
_ANNOTATIONS = {
    "Tensor": "Tensor",
    "TensorList": "_Sequence[Tensor]",
    "Scalar": "_Number",
    "ScalarList": "_Sequence[_Number]",
    "IntArray": "_Sequence[_builtins.int]",
    "FloatArray": "_Sequence[_builtins.float]",
    "BoolArray": "_Sequence[_builtins.bool]",
    "DType": "_DTypeLike",
    "String": "_builtins.str",
    "bool": "_builtins.bool",
    "float": "_builtins.float",
    "double": "_builtins.float",
}

_PREAMBLE = '''\
"""The operators, on Tensors.

Each queues its work on `stream`, or on the current stream, and returns its outputs at once. They
are allocated unless `out` gives them. A name that ends in an underscore works in place.
"""

from __future__ import annotations

import builtins as _builtins
from collections.abc import Sequence as _Sequence

from numpy.typing import DTypeLike as _DTypeLike

from pyacl._bindings.dtypes import Number as _Number
from pyacl._typed.launch import launch as _launch
from pyacl._typed.stream import Stream
from pyacl._typed.tensor import Tensor
'''


def function_name(operator: Operator) -> str:
    plain = operator.name.removeprefix("Inplace")
    return python_name(snake_case(plain)) if plain == operator.name else snake_case(plain) + "_"


def _name(argument: Argument) -> str:
    return python_name(snake_case(argument.name))


def _results(operator: Operator) -> list[Argument]:
    """The outputs that can be allocated for the caller: those that follow an input."""
    first_input = next((i for i, a in enumerate(operator.arguments) if a.role != "out"), None)
    later = () if first_input is None else operator.arguments[first_input:]
    return [a for a in later if a.role == "out"]


def _annotation(argument: Argument) -> str:
    text = _ANNOTATIONS.get(argument.type, "_builtins.int")
    if argument.type == "Tensor" and argument.role == "in":
        text += " | _Number"
    return text + (" | None" if argument.optional else "")


def _together(annotations: list[str]) -> str:
    if len(annotations) > 1:
        return f"_builtins.tuple[{', '.join(annotations)}]"
    return annotations[0] if annotations else "None"


def _signature(operator: Operator) -> str:
    results = _results(operator)
    positional: list[str] = []
    named: list[str] = []
    for argument in operator.arguments:
        if argument in results:
            continue
        default = argument.default or ("None" if argument.optional else "")
        text = f"{_name(argument)}: {_annotation(argument)}" + (default and f" = {default}")
        # Python lets a required parameter follow a default only by name.
        by_name = named or (not default and any(" = " in earlier for earlier in positional))
        (named if by_name else positional).append(text)
    if results:
        kinds = [_ANNOTATIONS[a.type] + (" | None" if len(results) > 1 else "") for a in results]
        named.append(f"out: {_together(kinds)} | None = None")
    return ", ".join([*positional, "*", *named, "stream: Stream | None = None"])


def _form(operator: Operator) -> tuple[object, ...]:
    """What _launch.Form describes."""
    results = _results(operator)
    parameters = tuple(
        (_name(a), a.type, "result" if a in results else a.role) for a in operator.arguments
    )
    return ("aclnn" + operator.name, parameters)


def _function(operator: Operator, forms: list[Operator]) -> str:
    results = _results(operator)
    written = results or [a for a in operator.arguments if a.role != "in"]
    returns = _together([_ANNOTATIONS[a.type] if a in results else _annotation(a) for a in written])
    given = ", ".join(_name(a) for a in operator.arguments if a not in results)
    call = f"{tuple(map(_form, forms))!r}, [{given}], {'out' if results else 'None'}, stream"
    call += ", dynamic=True" if operator.dynamic else ""
    return (
        f"def {function_name(operator)}({_signature(operator)}) -> {returns}:\n"
        f"{docstring(operator.doc)}\n"
        f"    returned_: {returns} = _launch({call})\n"
        f"    return returned_"
    )


def _meaning(operator: Operator) -> tuple[object, ...]:
    """Equal for an operator and the scalar form that the spec derives from it."""
    arguments = (
        (a.name, a.role, "Tensor" if a.type == "Scalar" else a.type) for a in operator.arguments
    )
    return (operator.doc, operator.call, *arguments)


def ops_module(operators: list[Operator]) -> str:
    forms: dict[tuple[object, ...], list[Operator]] = {}
    for operator in operators:
        forms.setdefault(_meaning(operator), []).append(operator)
    functions = []
    for operator in operators:
        first, *derived = forms[_meaning(operator)]
        functions.append(
            _function(operator, [first, *derived] if operator is first else [operator])
        )
    names = sorted([*map(function_name, operators), *WRITTEN])
    imports = "\n".join(
        f"from pyacl._typed.written_ops import {name} as {name}" for name in WRITTEN
    )
    return "\n\n\n".join([_PREAMBLE + imports, *functions, f"__all__ = {names!r}"]) + "\n"

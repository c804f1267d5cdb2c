"""Writes pyacl.api: a Python function for each C prototype. docs/python.md gives the rules."""

import keyword
import re
from dataclasses import dataclass, field

from prototypes import STATUS_TYPES, Function, Parameter
from python_types import STRING, Types, Value

# Written by hand in pyacl/_bindings/irregular.py, and irregular_hccl.py.
IRREGULAR = (
    "aclrtDeviceGetUuid",
    "aclrtGetMemUsageInfo",
    "HcclBatchSendRecv",
    "HcclCommInitAll",
    "HcclCommInitRootInfo",
    "HcclCommInitRootInfoConfig",
    "HcclCommWorkingDevNicSet",
    "HcclCreateSubCommConfig",
    "HcclGetCommName",
    "HcclGetRootInfo",
    "aclCreateScalar",
    "aclGetCompileopt",
    "aclGetRecentErrMsg",
    "aclmdlRICaptureThreadExchangeMode",
    "aclopSetAttrListListInt",
    "aclopSetAttrListString",
    "aclrtGetDeviceUtilizationRate",
    "aclrtIpcGetEventHandle",
    "aclrtIpcMemGetExportKey",
    "aclrtIpcOpenEventHandle",
    "aclrtLaunchCallback",
    "aclrtLaunchHostFunc",
    "aclrtMallocPhysical",
    "aclrtMemGetAllocationGranularity",
    "aclrtSetStreamAttribute",
    "aclsysGetCANNVersion",
)

# Addresses that may be host memory, and how many bytes the call touches at each. The "Async" form
# of a call shares its row. Any other address must be an int.
HOST_ADDRESSES = {
    "aclrtMemcpy": {"dst": "count", "src": "count"},
    "aclrtMemcpy2d": {
        "dst": "_c.span(dpitch, width, height)",
        "src": "_c.span(spitch, width, height)",
    },
    "aclrtMemset": {"devPtr": "count"},
    "aclSetTensorConst": {"dataBuffer": "length"},
}

# As in pyacl/_bindings/words.c.
MAX_WORDS, MAX_WORD_OUTPUTS = 12, 2
_WORDS = ("uintptr_t", "uint64_t")
# Only that file lets a signal end a wait, so these calls' 32-bit inputs are made into words.
_WAITS = re.compile(r"aclrt(Synchronize\w+|ProcessReport|ResetDevice)|pyaclFinishAtExit")

_PER_RANK = re.compile(r"(send|recv)(Counts|Displs)")
_LENGTH_AFTER = re.compile(r"size|\w+Num")
_LENGTH_BEFORE = re.compile(r"num[A-Z]\w*")

_PREAMBLE = '''\
"""Every C function and constant of the runtime, under its C name.

Inputs come in C order, without the lengths that a sequence implies. Out-parameters are returned,
and a failing status raises AclError. Handles and addresses are ints, and null is None.
"""

from __future__ import annotations

from collections.abc import Sequence as _Sequence
from operator import index as _index

from pyacl._bindings import marshal as _c
from pyacl._bindings.error import AclError as AclError
from pyacl._bindings.irregular_hccl import per_rank as _per_rank
from pyacl._bindings.library import addresses as _addresses, failure as _failure
from pyacl._bindings.library import ffi as _ffi, lib as _lib
from pyacl._bindings.words import call as _call_words
'''


def python_name(name: str) -> str:
    return name + "_" if keyword.iskeyword(name) else name


def docstring(text: str) -> str:
    lines = [line.strip() for line in text.replace("\\", "\\\\").replace('"', '\\"').splitlines()]
    return '    """' + "\n    ".join(lines) + '"""'


@dataclass
class _Wrapper:
    """The parts of one Python function, gathered from its C parameters."""

    function: Function
    types: Types
    signature: list[str] = field(default_factory=list)
    setup: list[str] = field(default_factory=list)
    arguments: list[str] = field(default_factory=list)
    numbers: dict[str, str] = field(default_factory=dict)  # inputs that cffi converts: their types
    outputs: list[tuple[str, str]] = field(default_factory=list)  # expression, annotation
    afterwards: list[str] = field(default_factory=list)
    word_count: int = 0  # parameters that pyacl/_bindings/words.c can pass

    def __post_init__(self) -> None:
        parameters = self.function.parameters
        counted = ""  # the latest sequence that has a length parameter
        for index, parameter in enumerate(parameters):
            name = python_name(parameter.name)
            value, stars = self.types.resolve(parameter.type)
            before, after = parameters[:index][-1:], parameters[index + 1 :][:1]
            if sequence := self._sequence_counted_by(parameter, before, after):
                self.arguments.append(f"_c.length({sequence!r}, {sequence})")
            elif self._is_sequence(parameter):
                has_length = any(_LENGTH_AFTER.fullmatch(p.name) for p in after) or any(
                    _LENGTH_BEFORE.fullmatch(p.name) for p in before
                )
                counted = name if has_length else counted
                self._add_sequence(name, value, counted)
            elif stars == 2:
                self._add_output(name, value.lowered + "**")
                length = python_name(after[0].name)
                annotation = f"tuple[{value.python}, ...]"
                self.outputs.append((f"_c.take_array({name}[0], {length}[0])", annotation))
            elif stars == 1:
                self._add_output(name, value.lowered + "*")
                if not any(self.types.resolve(p.type)[1] == 2 for p in before):
                    read = f"_c.text({name}[0]) or ''" if value == STRING else f"{name}[0]"
                    self.outputs.append((read, value.python))
                    self.word_count += value.lowered in _WORDS
            else:
                self._add_input(name, value, parameter)

    def _is_sequence(self, parameter: Parameter) -> bool:
        """Whether it points to values that the call cannot write."""
        value, stars = self.types.resolve(parameter.type)
        if value.is_handle or value == STRING:
            return stars == 1 and parameter.type.endswith("const *")
        return stars == 1 and "const" in parameter.type

    def _sequence_counted_by(
        self, parameter: Parameter, before: tuple[Parameter, ...], after: tuple[Parameter, ...]
    ) -> str | None:
        for pattern, neighbours in ((_LENGTH_AFTER, before), (_LENGTH_BEFORE, after)):
            if pattern.fullmatch(parameter.name) and any(map(self._is_sequence, neighbours)):
                return python_name(neighbours[0].name)
        return None

    def _add_sequence(self, name: str, value: Value, counted: str) -> None:
        if not counted:
            raise ValueError(f"nothing gives the length of {name}")
        item = value.python + (" | None" if value.is_handle else "")
        self.signature.append(f"{name}: _Sequence[{item}] | None")
        if counted != name:
            self.setup.append(f"_c.same_length({name!r}, {name}, {counted!r}, {counted})")
        self.arguments.append(f"_c.array({name!r}, {value.lowered!r}, {name})")

    def _add_output(self, name: str, c_type: str) -> None:
        self.setup.append(f"{name} = _ffi.new({c_type!r})")
        self.arguments.append(name)

    def _add_input(self, name: str, value: Value, parameter: Parameter) -> None:
        call = self.function.name
        size = HOST_ADDRESSES.get(call.removesuffix("Async"), {}).get(name)
        if size:
            writes = "const" not in parameter.type
            self.signature.append(f"{name}: _c.HostAddress")
            self.setup.append(f"{name}_ = _c.HostMemory({name!r}, {name}, {size}, writes={writes})")
            self.arguments.append(f"{name}_.address")
            if writes and call.endswith("Async"):
                self.afterwards.append(f"{name}_.keep_for(stream)")
        elif call.startswith("Hccl") and _PER_RANK.fullmatch(name):
            self.signature.append(f"{name}: _Sequence[int] | None")
            self.setup.append(f"{name}_ = _per_rank({name!r}, {name}, comm)")
            self.arguments.append(f"int(_ffi.cast('uintptr_t', {name}_))")
        elif value == STRING:
            self.signature.append(f"{name}: _c.Text")
            self.arguments.append(f"_c.string({name!r}, {name})")
        else:
            self.signature.append(f"{name}: {value.python}{' | None' if value.is_handle else ''}")
            # cffi alone would truncate anything with __int__, such as a NumPy float or array.
            given = f"_index({name})" if value.python == "int" else name
            self.arguments.append(f"0 if {name} is None else {given}" if value.is_handle else given)
            self.numbers[name] = value.lowered
            is_word = value.lowered in _WORDS or bool(_WAITS.fullmatch(call))
            self.word_count += is_word and not self.outputs

    def _result(self) -> list[str]:
        """Adds what the C function returns to the outputs, and gives the lines that check it."""
        c_type = self.function.result.strip()
        if c_type == "void":
            return []
        if c_type in STATUS_TYPES:
            return ["if result_:", "    raise _failure(result_)"]
        value, stars = self.types.resolve(c_type)
        if stars:
            raise ValueError(f"nothing gives the length of the {c_type} that it returns")
        if value.is_handle and "Create" in self.function.name:
            self.outputs.insert(0, ("result_", "int"))
            return ["if not result_:", "    raise _failure(ACL_ERROR_INVALID_PARAM)"]
        if value.is_handle:
            self.outputs.insert(0, ("result_ or None", "int | None"))
        elif value == STRING:
            self.outputs.insert(0, ("_c.text(result_)", "str | None"))
        else:
            self.outputs.insert(0, ("result_", value.python))
        return []

    def _takes_only_words(self) -> bool:
        return (
            self.function.result.strip() in STATUS_TYPES
            and self.word_count == len(self.function.parameters) <= MAX_WORDS
            and len(self.outputs) <= MAX_WORD_OUTPUTS
        )

    def source(self) -> str:
        name = self.function.name
        check = self._result()
        kinds = [annotation for _, annotation in self.outputs]
        returns = f"tuple[{', '.join(kinds)}]" if len(kinds) > 1 else next(iter(kinds), "None")
        if self._takes_only_words():
            words = (n if t in _WORDS else f"_c.word({t!r}, {n})" for n, t in self.numbers.items())
            operands = ", ".join([f"_addresses[{name!r}]", str(len(kinds)), *words])
            setup, check, result = [], [], "result_"
            call = f"_call_words({operands})"
        else:
            setup, result = self.setup, ", ".join(expression for expression, _ in self.outputs)
            call = f"_lib.{name}({', '.join(self.arguments)})"
        if "Synchronize" in name:
            self.afterwards += ["if _c.kept:", "    _c.release_kept()"]
        if name == "aclrtProcessReport":
            self.afterwards.append("_c.interruption.raise_if_any()")
        numbers = "".join(f", ({n!r}, {t!r}, {n})" for n, t in self.numbers.items())
        body = [
            *setup,
            "try:",
            f"    result_ = {call}",
            "except (TypeError, OverflowError) as error_:",
            f"    raise _c.explain(error_{numbers}) from None",
            *check,
            *self.afterwards,
            *([f"returned_: {returns} = {result}", "return returned_"] if kinds else []),
        ]
        head = f"def {name}({', '.join(self.signature)}) -> {returns}:"
        comment = self.function.comment or self.function.declaration()
        return "\n".join([head, docstring(comment), *(f"    {line}" for line in body)])


def declarations(functions: list[Function], types: Types) -> str:
    """The prototypes, for cffi's cdef."""
    lines = list(types.opaque.values())
    for function in functions:
        parameters = ", ".join(types.lower(p.type) for p in function.parameters) or "void"
        lines.append(f"{types.lower(function.result)} {function.name}({parameters});")
    return "\n".join(lines)


def api_module(functions: list[Function], types: Types, constants: dict[str, str]) -> str:
    imports = [
        f"from pyacl._bindings.irregular{'_hccl' * name.startswith('Hccl')} import {name} as {name}"
        for name in IRREGULAR
    ]
    parts = [_PREAMBLE + "\n".join(imports)]
    parts.append("\n".join(f"{name} = {value}" for name, value in constants.items()))
    for function in functions:
        if function.name not in IRREGULAR:
            try:
                parts.append(_Wrapper(function, types).source())
            except ValueError as error:
                raise SystemExit(f"{function.name}: {error}; see IRREGULAR in {__file__}") from None
    names = ["AclError", *constants, *(function.name for function in functions)]
    return "\n\n\n".join([*parts, f"__all__ = {names!r}"]) + "\n"

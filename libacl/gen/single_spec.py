"""Reads libacl/ops/*/single.toml. docs/single-operators.md describes the format."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from spec import Operator
from spec_arguments import Argument, parse_arguments
from spec_calls import Call, KernelCall, read_call
from spec_entries import (
    COMMON_KEYS,
    Column,
    Entry,
    blaming,
    marked,
    read_combinations,
    read_entries,
    read_overlap,
)

MAX_PARAMETERS = 40  # as in plan/single_type.h

_TYPES = {
    "inputs": "Tensor TensorList IntArray int64_t",
    "outputs": "Tensor TensorList",
    "attributes": "bool int64_t float String DType BoolArray IntArray FloatArray",
}
_FLAGS = dict.fromkeys(["pointwise", "converts", "dynamic"], bool)
_KEYS = {**COMMON_KEYS, **dict.fromkeys(_TYPES, str), **_FLAGS, "without_output": str}


@dataclass(frozen=True)
class SingleType:
    name: str
    family: str
    doc: str
    arguments: tuple[Argument, ...]
    sources: tuple[str, ...]  # Source in plan/single_type.h, one an argument
    overlap: str
    call: Call
    combinations: tuple[Column, ...]
    base: Operator | None = None  # the two-phase operator whose tensors it takes
    pointwise: bool = False
    converts: bool = False
    dynamic: bool = False  # the data decide its outputs' shapes

    @property
    def planned_arguments(self) -> tuple[Argument, ...]:
        """The arguments as `call` sees them. A storage's descriptor is changed, to narrow it."""
        pairs = zip(self.arguments, self.sources, strict=True)
        return tuple(replace(a, role="inout") if s == "STORAGE" else a for a, s in pairs)


def _derived(op: Operator, name: str) -> SingleType:
    if any(a.type != "Tensor" for a in op.arguments):
        raise SystemExit(f"{op.name} takes more than tensors; describe {name} in single.toml")
    sources = ("OPERAND",) * len(op.arguments)
    pointwise = op.overlap == "elementwise"  # it has no argument that could name an axis
    return SingleType(
        name,
        op.family,
        op.doc,
        op.arguments,
        sources,
        op.overlap,
        op.call,
        op.combinations,
        base=op,
        pointwise=pointwise,
    )


def _section(key: str, text: str, dtypes: str) -> list[tuple[Argument, str]]:
    storages = re.findall(r"\bStorage\?? (\w+)", text)
    found = []
    for given in parse_arguments(re.sub(r"\bStorage\b", "Tensor", text), dtypes):
        if given.type not in _TYPES[key].split():
            raise ValueError(f"{given.name} is a {given.type}; {key} may be {_TYPES[key]}")
        argument = replace(
            given,
            role="out" if key == "outputs" else given.role,
            optional=given.optional or given.default is not None,
            dtypes=("bool",) if given.type == "bool" else given.dtypes,
        )
        if given.type == "int64_t":
            argument = replace(argument, dtypes=("int64",))
        operand = "STORAGE" if given.name in storages else "OPERAND"
        found.append((argument, "ATTRIBUTE" if key == "attributes" else operand))
    return found


def _described(name: str, family: str, entry: Entry) -> SingleType:
    pairs = [pair for key in _TYPES for pair in _section(key, entry[key], entry["dtypes"])]
    if len(pairs) > MAX_PARAMETERS:
        raise ValueError(f"more than {MAX_PARAMETERS} arguments")
    arguments = marked(tuple(argument for argument, _ in pairs), entry)
    lone = entry.get("without_output", "").split()
    sources = tuple("INPUT" if a.name in lone else source for a, source in pairs)
    call = read_call(entry, arguments, "single_")
    if "STORAGE" in sources and isinstance(call, KernelCall):
        raise ValueError("a Storage needs a plan, and this entry has a kernel")
    return SingleType(
        name=name,
        family=family,
        doc=entry["doc"],
        arguments=arguments,
        sources=sources,
        overlap=read_overlap(entry),
        call=call,
        combinations=read_combinations(entry, arguments),
        pointwise=entry.get("pointwise", False),
        converts=entry.get("converts", False),
        dynamic=entry.get("dynamic", False),
    )


def load_single_types(folder: Path, operators: list[Operator]) -> list[SingleType]:
    """Every type, sorted by name."""
    types = {op.single: _derived(op, op.single) for op in operators if op.single}
    for path in sorted(folder.glob("*/single.toml")):
        for name, entry in read_entries(path, _KEYS, outputs="Tensor y", attributes="").items():
            with blaming(path, name):
                if name in types:
                    raise ValueError(f"{name} is defined twice")
                types[name] = _described(name, path.parent.name, entry)
    return [types[name] for name in sorted(types)]

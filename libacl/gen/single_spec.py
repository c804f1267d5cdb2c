"""Reads libacl/ops/single/*.toml. docs/single-operators.md describes the format."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from spec import OVERLAP_RULES, Argument, Operator, marked, parse_arguments, read_entries

MAX_PARAMETERS = 40  # as in plan/single_type.h

_TYPES = {
    "inputs": "Tensor TensorList IntArray int64_t",
    "outputs": "Tensor TensorList",
    "attributes": "bool int64_t float String DType BoolArray IntArray FloatArray",
}


@dataclass(frozen=True)
class SingleType:
    name: str
    doc: str
    arguments: tuple[Argument, ...]
    sources: tuple[str, ...]  # Source in plan/single_type.h, one an argument
    overlap: str
    call: str
    narrow: tuple[str, ...] = ()
    base: Operator | None = None  # the two-phase operator whose tensors it takes
    pointwise: bool = False
    converts: bool = False


def _derived(op: Operator, name: str) -> SingleType:
    if any(a.type != "Tensor" for a in op.arguments):
        raise SystemExit(f"{op.name} takes more than tensors; describe {name} in ops/single/")
    sources = ("OPERAND",) * len(op.arguments)
    pointwise = op.overlap == "elementwise"  # it has no argument that could name an axis
    return SingleType(
        name, op.doc, op.arguments, sources, op.overlap, op.call, base=op, pointwise=pointwise
    )


def _section(key: str, text: str, dtypes: str) -> list[tuple[Argument, str]]:
    storages = re.findall(r"\bStorage\?? (\w+)", text)
    found = []
    for given in parse_arguments(re.sub(r"\bStorage\b", "Tensor", text), dtypes) if text else ():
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


def _described(name: str, entry: dict[str, Any]) -> SingleType:
    entry = {"outputs": "Tensor y", "attributes": ""} | entry
    dtypes = entry.pop("dtypes")
    pairs = [pair for key in _TYPES for pair in _section(key, entry.pop(key), dtypes)]
    arguments, sources = zip(*pairs, strict=True)
    check = f"{entry.pop('check')} ?: " if "check" in entry else ""
    single = SingleType(
        name=name,
        doc=entry.pop("doc"),
        arguments=marked(arguments, entry),
        sources=sources,
        overlap=entry.pop("overlap", "copy"),
        call=check + entry.pop("plan"),
        narrow=tuple(entry.pop("narrow", ())),
        pointwise=entry.pop("pointwise", False),
        converts=entry.pop("converts", False),
    )
    if single.overlap not in OVERLAP_RULES:
        raise ValueError(f"overlap is {single.overlap!r}; choose from {OVERLAP_RULES}")
    if len(arguments) > MAX_PARAMETERS:
        raise ValueError(f"more than {MAX_PARAMETERS} arguments")
    if entry:
        raise ValueError(f"unknown keys {sorted(entry)}")
    return single


def load_single_types(folder: Path, operators: list[Operator]) -> list[SingleType]:
    """Every type, sorted by name."""
    types = {op.single: _derived(op, op.single) for op in operators if op.single}
    for path in sorted(folder.glob("*.toml")):
        entries = read_entries(path)
        for name, entry in entries.items():
            try:
                if name in types:
                    raise ValueError(f"{name} is defined twice")
                model = entries[entry.pop("like")] if "like" in entry else {}
                entries[name] = model | entry
                types[name] = _described(name, entries[name])
            except (KeyError, ValueError) as error:
                raise SystemExit(f"{path}: [{name}]: {error!r}") from error
    return [types[name] for name in sorted(types)]

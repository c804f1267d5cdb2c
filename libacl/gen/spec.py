"""Reads libacl/ops/*/spec.toml. docs/adding-an-operator.md describes the format."""

import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from spec_arguments import Argument, parse_arguments, snake_case
from spec_calls import Call, Fixed, read_call, with_source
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

_KEYS = {
    **COMMON_KEYS,
    **dict.fromkeys(["args", "header", "alias", "scalar"], str),
    **dict.fromkeys(["inplace", "per_member", "dynamic", "channels_first"], bool),
    "max_workspace": (bool, str),
    "foreach": (bool, dict),
    "single": (bool, str),
}

_DYNAMIC_DOC = (
    " The launch waits for the result, and gives its shape to the descriptor of each output, which"
    " must be contiguous and large enough."
)


@dataclass(frozen=True)
class Operator:
    name: str  # without "aclnn"
    family: str
    doc: str
    arguments: tuple[Argument, ...]
    header: str  # relative to include/
    call: Call
    overlap: str
    combinations: tuple[Column, ...] = ()
    base: str | None = None  # the operator that this form is derived from
    per_member: bool = False  # `call` plans one member of the lists
    single: str | None = None  # its type as a single operator, which takes only its tensors
    dynamic: bool = False  # the data decide its outputs' shapes
    alias: str | None = None  # a second name for its functions, in full
    channels_first: bool = False  # it takes its tensors as [image, channel, ...]
    max_workspace: bool | str = False  # has <symbol>GetMaxWorkspaceSize; a str names its margin

    @property
    def symbols(self) -> list[str]:
        return ["aclnn" + self.name, *([self.alias] if self.alias else [])]

    @property
    def planned_arguments(self) -> tuple[Argument, ...]:
        """The arguments as `call` sees them."""
        suffix = "List" if self.per_member else ""
        return tuple(replace(a, type=a.type.removesuffix(suffix)) for a in self.arguments)

    @property
    def snake_name(self) -> str:
        return snake_case(self.name)


def _rename(text: str, old: str, new: str) -> str:
    return re.sub(rf"\b{old}\b", new, text)


def _derived(base: Operator, **changes: Any) -> Operator:
    return replace(base, base=base.name, single=None, alias=None, **changes)


def _scalar_form(base: Operator, name: str) -> Operator:
    arguments = tuple(replace(a, type="Scalar") if a.name == "other" else a for a in base.arguments)
    return _derived(base, name=name, arguments=arguments)


def _foreach_form(base: Operator, name: str, changes: str) -> Operator:
    """Tensors become lists. `changes` has words such as other:ScalarList and alpha=1."""
    arguments = {
        a.name: replace(a, type="TensorList") if a.type == "Tensor" else a for a in base.arguments
    }
    call, doc = base.call, f"aclnn{base.name} on each member of the lists"
    for change in changes.split():
        match = re.fullmatch(r"(\w+)(?::(Tensor|Scalar|ScalarList)|=(-?\d+))", change)
        if match is None or match[1] not in arguments:
            raise ValueError(
                f"foreach.{name} has {change!r}; a spec holds no C, so give an argument and then "
                ":Tensor, :Scalar, :ScalarList, or = and an integer"
            )
        argument, new_type, value = match.groups()
        if new_type:
            arguments[argument] = replace(arguments[argument], type=new_type)
        else:
            del arguments[argument]
            call, doc = with_source(call, argument, Fixed(int(value))), f"{doc}, without {argument}"
    return _derived(
        base,
        name=name,
        doc=f"{doc}. To work in place, give an input list as out.",
        arguments=tuple(arguments.values()),
        header=f"aclnnop/aclnn_{snake_case(name)}.h",
        call=call,
        per_member=True,
    )


def _inplace_form(base: Operator) -> Operator:
    first, *rest = (a for a in base.arguments if a.name != "out")
    return _derived(
        base,
        name="Inplace" + base.name,
        doc=_rename(base.doc, "out", first.name),
        arguments=(replace(first, role="inout"), *rest),
        call=with_source(base.call, "out", first.name),
        combinations=tuple(
            replace(c, name=first.name) if c.name == "out" else c for c in base.combinations
        ),
    )


def _forms(name: str, family: str, entry: Entry) -> Iterator[Operator]:
    """The operator that an entry describes, then those derived from it."""
    arguments = marked(parse_arguments(entry["args"], entry["dtypes"]), entry)
    single = entry.get("single")
    dynamic = entry.get("dynamic", False)
    base = Operator(
        name=name,
        family=family,
        doc=entry["doc"] + (_DYNAMIC_DOC if dynamic else ""),
        dynamic=dynamic,
        arguments=arguments,
        header=entry.get("header", f"aclnnop/aclnn_{snake_case(name)}.h"),
        call=read_call(entry, arguments),
        overlap=read_overlap(entry),
        combinations=read_combinations(entry, arguments),
        per_member=entry.get("per_member", False),
        alias=entry.get("alias"),
        channels_first=entry.get("channels_first", False),
        max_workspace=entry.get("max_workspace", False),
        single=name if single is True else single,
    )
    forms = [base]
    if "scalar" in entry:
        forms.append(_scalar_form(base, entry["scalar"]))
    yield from forms
    if entry.get("inplace"):
        yield from map(_inplace_form, forms)
    foreach = entry.get("foreach") or {}
    for list_name, changes in ({"Foreach" + name: ""} if foreach is True else foreach).items():
        yield _foreach_form(base, list_name, changes)


def load_operators(folder: Path, file: str = "spec.toml") -> list[Operator]:
    operators: dict[str, Operator] = {}
    for path in sorted(folder.glob(f"*/{file}")):
        for name, entry in read_entries(path, _KEYS).items():
            with blaming(path, name):
                for operator in _forms(name, path.parent.name, entry):
                    if operators.setdefault(operator.name, operator) is not operator:
                        raise ValueError(f"{operator.name} is defined twice")
    return list(operators.values())


def load_header_aliases(path: Path, operators: list[Operator]) -> dict[str, list[str]]:
    """For each header in the table, the headers beside it that it must include."""
    header_of = {op.name: op.header.removeprefix("aclnnop/") for op in operators}
    aliases = {}
    for name, expected in tomllib.loads(path.read_text(encoding="utf-8")).items():
        if unknown := set(expected) - set(header_of):
            raise SystemExit(f"{path}: {name} names {sorted(unknown)}, which are not operators")
        aliases[f"aclnnop/{name}"] = sorted({header_of[op] for op in expected} - {name})
    return aliases

"""Reads a family's file into entries, each with what it inherits."""

import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from spec_arguments import Argument, argument_name, expand_dtypes, snake_case, split_arguments

Entry = dict[str, Any]

OVERLAP_RULES = ("copy", "elementwise", "first", "uniform", "selective", "successive", "statistics")

_MARKS = {"moves": "is_moved", "blocked": "takes_blocks", "hints": "is_hint"}
_ARGUMENT_LISTS = ("args", "inputs", "outputs", "attributes")
_NOT_INHERITED = ("doc", "header", "alias", "scalar", "inplace", "foreach", "single")

# The keys that both kinds of operator have, with their values' types.
COMMON_KEYS: dict[str, Any] = {
    **dict.fromkeys(["doc", "dtypes", "combinations", "overlap", "extends", *_MARKS], str),
    **dict.fromkeys(["kernel", "operands", "compute_in", "plan", "struct"], str),
    **dict.fromkeys(["after", "instead_of", "rename", "fixed"], dict),
}


@contextmanager
def blaming(path: Path, name: str) -> Iterator[None]:
    """Turns a mistake in an entry into a message that says where it is."""
    try:
        yield
    except KeyError as error:
        raise SystemExit(f"{path}: [{name}]: it needs the key {error}") from error
    except ValueError as error:
        raise SystemExit(f"{path}: [{name}]: {error}") from error


def _check_keys(entry: Entry, keys: dict[str, Any]) -> None:
    for key, value in entry.items():
        if key not in keys:
            raise ValueError(f"unknown key {key!r}; the keys are {', '.join(sorted(keys))}")
        if not isinstance(value, keys[key]):
            raise ValueError(f"{key} cannot be {value!r}; see docs/adding-an-operator.md")


def _names(entry: Entry) -> set[str]:
    texts = (text for key in _ARGUMENT_LISTS for text in split_arguments(entry.get(key, "")))
    return set(map(argument_name, texts))


def _edit_arguments(entry: Entry) -> None:
    after, instead = entry.pop("after", {}), entry.pop("instead_of", {})
    if unknown := {*after, *instead} - _names(entry):
        raise ValueError(f"after and instead_of name {sorted(unknown)}, which are not arguments")
    for key in entry.keys() & _ARGUMENT_LISTS:
        texts = []
        for text in split_arguments(entry[key]):
            name = argument_name(text)
            texts += [instead.get(name, text), after.get(name, "")]
        entry[key] = ",".join(filter(None, texts))


def _extended(earlier: Entry, own: Entry) -> Entry:
    """What the earlier entry says about an argument holds while that argument is there. A value
    that it fixes holds until an argument gives that field."""
    entry = {key: value for key, value in earlier.items() if key not in _NOT_INHERITED} | own
    _edit_arguments(entry)
    names = _names(entry)
    for key in _MARKS:
        kept = [name for name in earlier.get(key, "").split() if name in names]
        entry[key] = " ".join([*kept, own.get(key, "")])
    renamed = {old: new for old, new in earlier.get("rename", {}).items() if old in names}
    entry["rename"] = renamed | own.get("rename", {})
    fields = {entry["rename"].get(name, snake_case(name)) for name in names}
    fixed = {field: v for field, v in earlier.get("fixed", {}).items() if field not in fields}
    entry["fixed"] = fixed | own.get("fixed", {})
    return entry


def read_entries(path: Path, keys: dict[str, Any], **defaults: str) -> dict[str, Entry]:
    """The keys above a file's first entry are defaults for every entry. Each result has `origin`,
    the name of the entry that its line of versions began with."""
    table = tomllib.loads(path.read_text(encoding="utf-8"))
    table.pop("about", None)
    shared = {key: value for key, value in table.items() if not isinstance(value, dict)}
    entries: dict[str, Entry] = {}
    for name in (name for name in table if name not in shared):
        with blaming(path, name):
            own = table[name]
            _check_keys(shared | own, keys)
            if "extends" not in own:
                if own.keys() & {"after", "instead_of"}:
                    raise ValueError("after and instead_of need extends")
                entries[name] = defaults | shared | own | {"origin": name}
            elif own["extends"] in entries:
                entries[name] = _extended(entries[own["extends"]], own)
            else:
                raise ValueError(f"extends is {own['extends']!r}; name an entry above this one")
    return entries


def read_about(path: Path) -> str:
    """What a file says about its whole family."""
    return str(tomllib.loads(path.read_text(encoding="utf-8")).get("about", "")).strip()


def marked(arguments: tuple[Argument, ...], entry: Entry) -> tuple[Argument, ...]:
    """Applies the keys that list arguments."""
    for key, field in _MARKS.items():
        names = entry.get(key, "").split()
        if unknown := set(names) - {a.name for a in arguments}:
            raise ValueError(f"{key} names {sorted(unknown)}, which are not arguments")
        change: dict[str, Any] = {field: True}
        arguments = tuple(replace(a, **change) if a.name in names else a for a in arguments)
    return arguments


def read_overlap(entry: Entry) -> str:
    rule: str = entry.get("overlap", "elementwise" if "kernel" in entry else "copy")
    if rule not in OVERLAP_RULES:
        raise ValueError(f"overlap is {rule!r}; choose from {OVERLAP_RULES}")
    return rule


@dataclass(frozen=True)
class Column:
    """One tensor's part in the table of combinations: what it may hold in each row."""

    name: str
    cells: tuple[tuple[str, ...], ...]


def read_combinations(entry: Entry, arguments: tuple[Argument, ...]) -> tuple[Column, ...]:
    lines = [line.split() for line in entry.get("combinations", "").splitlines() if line.strip()]
    if len(lines) == 1 or any(len(line) != len(lines[0]) for line in lines):
        raise ValueError("combinations needs a line of tensors, then lines with a type for each")
    allowed = {a.name: a.dtypes for a in arguments if a.is_tensor}
    columns = []
    for name, *words in zip(*lines, strict=True):
        if name not in allowed:
            raise ValueError(f"combinations names {name!r}, which is not a tensor argument")
        cells = tuple(tuple(t for t in expand_dtypes(w) if t in allowed[name]) for w in words)
        if not all(cells) or set().union(*cells) != set(allowed[name]):
            raise ValueError(f"the combinations for {name} must cover just {allowed[name]}")
        columns.append(Column(name, cells))
    return tuple(columns)

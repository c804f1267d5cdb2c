"""Reads the tables of libacl/chips/. docs/chips.md describes them."""

import fnmatch
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from build_files import LIBACL
from chip_profiles import CHIPS, lacked_types
from limit_conditions import Condition, NoSuchArgumentError, read_condition, suggestion
from prototypes import STATUS_TYPES, read_functions
from single_spec import load_single_types
from spec import load_operators
from spec_arguments import DTYPES, Argument

LIMIT_COLUMNS = ("operator", "chips", "refuses", "status", "toolkit", "evidence", "note")
KNOWN_COLUMNS = ("operator", "chips", "types", "toolkit", "evidence")

Signatures = dict[str, tuple[Argument, ...]]
Row = TypeVar("Row")


@dataclass(frozen=True)
class Limit:
    place: str  # its table and line
    conditions: dict[str, Condition]  # by operator; none if it is not imposed
    chips: tuple[str, ...]
    inferred_chips: tuple[str, ...]  # those of them that the evidence does not name
    effect: str  # "refused", "wrong" or "unimposed"
    status: int  # 0 if the evidence gives none
    code: str
    columns: dict[str, str]

    @property
    def is_general(self) -> bool:
        """It says nothing of any one operator."""
        return self.columns["operator"] in ("*", "aclnn*")


@dataclass(frozen=True)
class Known:
    """Calls that were seen to run: with each type listed for an argument, in some call."""

    place: str
    operators: tuple[str, ...]
    chips: tuple[str, ...]
    types: dict[str, tuple[str, ...]]
    columns: dict[str, str]


def load_signatures() -> Signatures:
    """Everything that a row may name. A runtime call has no arguments here."""
    operators = load_operators(LIBACL / "ops")
    signatures = {symbol: op.arguments for op in operators for symbol in op.symbols}
    signatures |= {t.name: t.arguments for t in load_single_types(LIBACL / "ops", operators)}
    signatures |= {f"Atb{o.name}": o.arguments for o in load_operators(LIBACL / "ops", "atb.toml")}
    for header in sorted((LIBACL / "include" / "acl").glob("*.h")):
        functions = read_functions(header.read_text(encoding="utf-8"))
        signatures |= {f.name: () for f in functions if f.result.strip() in STATUS_TYPES}
    return signatures


def _operators(text: str, signatures: Signatures) -> Iterator[tuple[str, bool]]:
    """Each name, and whether a pattern gave it."""
    for word in text.replace(",", " ").split():
        if word in signatures:
            yield word, False
        elif matches := [name for name in fnmatch.filter(signatures, word) if signatures[name]]:
            yield from ((name, True) for name in matches)
        else:
            raise ValueError(
                f"pyacl has no operator {word}{suggestion(word, signatures)}; to record a limit of "
                "one that it lacks, give the status `unimposed`"
            )


def _chips(text: str) -> tuple[str, ...]:
    chips = tuple(word.removesuffix("?") for word in text.replace(",", " ").split())
    if not chips or not set(chips) <= set(CHIPS):
        raise ValueError(f"chips is {text!r}; give some of {' '.join(CHIPS)}, each perhaps with ?")
    return chips


def _conditions(row: dict[str, str], signatures: Signatures) -> dict[str, Condition]:
    conditions, lacking = {}, ""
    for name, is_from_pattern in _operators(row["operator"], signatures):
        try:
            conditions[name] = read_condition(row["refuses"], signatures[name])
        except ValueError as error:
            lacking = f"{name}: {error}"
            if not (is_from_pattern and isinstance(error, NoSuchArgumentError)):
                raise ValueError(lacking) from None
    if not conditions:
        raise ValueError(lacking)
    return conditions


def _limit(place: str, row: dict[str, str], signatures: Signatures) -> Limit:
    status = re.fullmatch(r"(-|wrong|unimposed)|(\d{6})? ?(E[A-Z\d]\d{4})?", row["status"])
    if status is None:
        raise ValueError(
            f"status is {row['status']!r}; give such as `161002 EZ1001` or either half of that, "
            "`-`, `wrong` or `unimposed`"
        )
    effect = status[1] if status[1] in ("wrong", "unimposed") else "refused"
    is_imposed = effect != "unimposed"
    if is_imposed and len(row["note"]) > 300:
        raise ValueError(f"the note has {len(row['note'])} characters; a message has room for 300")
    chips = _chips(row["chips"])
    return Limit(
        place=place,
        conditions=_conditions(row, signatures) if is_imposed else {},
        chips=chips,
        inferred_chips=tuple(chip for chip in chips if chip + "?" in row["chips"]),
        effect=effect,
        status=int(status[2] or 0),
        code=status[3] or "",
        columns=row,
    )


def _known(place: str, row: dict[str, str], signatures: Signatures) -> Known:
    operators = tuple(name for name, _ in _operators(row["operator"], signatures))
    types = {}
    for word in row["types"].split() if row["types"] != "-" else ():
        argument, _, listed = word.partition("=")
        types[argument] = tuple(re.split("[|,]", listed))
        if not set(types[argument]) <= DTYPES.keys():
            raise ValueError(f"types has {word!r}; give such as self=float16|float32, or `-`")
        for name in operators:
            typed = [a.name for a in signatures[name] if a.is_tensor or a.type == "DType"]
            if argument not in typed:
                raise ValueError(f"{name} has no tensor {argument}; it has {', '.join(typed)}")
    return Known(place, operators, _chips(row["chips"]), types, row)


def _cells(line: str, columns: tuple[str, ...]) -> dict[str, str]:
    cells = [cell.strip() for cell in line.split("\t")]
    if len(cells) != len(columns) or not all(cells):
        raise ValueError(
            f"it has {sum(map(bool, cells))} cells; fill these, with a tab between two: "
            + ", ".join(columns)
        )
    row = dict(zip(columns, cells, strict=True))
    if row["evidence"] == "-":
        raise ValueError("it has no evidence; cite owner/repo#123 or owner/repo@rev:path:line")
    return row


def _read(
    paths: Iterable[Path],
    columns: tuple[str, ...],
    make: Callable[[str, dict[str, str], Signatures], Row],
    signatures: Signatures,
) -> list[Row]:
    rows, mistakes = [], []
    for path in paths:
        for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
            if not line.strip() or line.startswith(("#", "operator\t")):
                continue
            try:
                rows.append(make(f"{path.name}:{number}", _cells(line, columns), signatures))
            except ValueError as error:
                mistakes.append(f"{path}:{number}: {error}")
    if mistakes:
        raise SystemExit("\n".join(mistakes))
    return rows


def tables(folder: str) -> list[Path]:
    return sorted((LIBACL / "chips" / folder).glob("*.tsv"))


def load_limits(paths: Iterable[Path], signatures: Signatures) -> list[Limit]:
    return _read(paths, LIMIT_COLUMNS, _limit, signatures)


def limits_of_profiles(signatures: Signatures) -> Iterator[Limit]:
    """No operator takes a type that its chip lacks."""
    for place, fact in lacked_types():
        types, mark = fact["value"].split(), "?" * fact["note"].startswith("inferred")
        row = fact | {
            "operator": "*",
            "chips": " ".join(chip + mark for chip in fact["socs"].split()),
            "refuses": f"any_tensor.dtype in ({', '.join(types)},)",
            "status": "EZ1001",
            "note": f"The chip has no {' or '.join(types)}; every chip takes float16",
        }
        try:
            yield _limit(Path(place).name, {c: row[c] for c in LIMIT_COLUMNS}, signatures)
        except ValueError as error:
            raise SystemExit(f"{place}: {error}") from None


def load_known(paths: Iterable[Path], signatures: Signatures) -> list[Known]:
    return _read(paths, KNOWN_COLUMNS, _known, signatures)

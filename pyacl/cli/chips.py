"""Show what is known of each chip: what it refuses, and what it runs.

An operator with no evidence is neither refused nor reported, and may still fail on the chip.

examples:
  pyacl chips                    how much is known
  pyacl chips 310P               its limits, and the operators that have no evidence
  pyacl chips 910B aclnnExpm1    all that is known of one operator
"""

import argparse
import os
from collections.abc import Iterator
from typing import Any

from pyacl._toolkit import PREFIX
from pyacl.cli.tool import tell

Json = dict[str, Any]

_EFFECTS = {"refused": "refuses", "wrong": "is silently wrong for", "unimposed": "not imposed:"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("chip", nargs="?", metavar="CHIP", help="a name that --soc takes")
    parser.add_argument("operator", nargs="?", metavar="OPERATOR", help="such as aclnnExpm1")


def _rows(tables: Json, table: str, chip: str) -> list[Json]:
    chips = ((row, row["chips"].replace("?", "").replace(",", " ")) for row in tables[table])
    return [row for row, names in chips if chip in names.split()]


def _coverage(tables: Json) -> Iterator[str]:
    columns = ["Chip  ", "Rules", "Not imposed", "Operators with evidence", "Out of"]
    yield f"| {' | '.join(columns)} |"
    yield f"|{'|'.join('-' * (len(column) + 2) for column in columns)}|"
    for chip in tables["chips"]:
        limits = _rows(tables, "limits", chip)
        recorded = sum(row["effect"] == "unimposed" for row in limits)
        known = sum(chip in chips for chips in tables["evidence"].values())
        cells = chip, len(limits) - recorded, recorded, known, len(tables["evidence"])
        padded = (f"{cell:<{len(column)}}" for cell, column in zip(cells, columns, strict=True))
        yield f"| {' | '.join(padded)} |"


def _source(row: Json, chip: str) -> str:
    toolkit = "" if row["toolkit"] == "-" else f", toolkit {row['toolkit']}"
    inferred = ", the chip is inferred" if f"{chip}?" in row["chips"] else ""
    return f"  evidence: {row['evidence']}{toolkit}{inferred}"


def _limit(row: Json, chip: str) -> Iterator[str]:
    status = f" ({row['status']})" if row["effect"] == "refused" and row["status"] != "-" else ""
    condition = "every call" if row["refuses"] == "True" else row["refuses"]
    yield f"{row['operator']}: {_EFFECTS[row['effect']]} {condition}{status}"
    yield f"  {row['note']}"
    yield _source(row, chip)


def _of_chip(tables: Json, chip: str) -> Iterator[str]:
    import textwrap

    for row in sorted(_rows(tables, "limits", chip), key=lambda row: row["operator"]):
        yield from _limit(row, chip)
    unknown = [name for name, chips in tables["evidence"].items() if chip not in chips]
    yield f"\nNo evidence on a {chip}, for {len(unknown)} of {len(tables['evidence'])} operators:"
    yield from textwrap.wrap(" ".join(unknown), 100)


def _of_operator(tables: Json, chip: str, name: str) -> Iterator[str]:
    if chip not in tables["evidence"].get(name, [chip]):
        yield f"No evidence is particular to {name} on a {chip}, which may refuse it."
    for row in _rows(tables, "limits", chip):
        if name in (row["covers"] or row["operator"].replace(",", " ").split()):
            yield from _limit(row, chip)
    for row in _rows(tables, "known", chip):
        if name in row["covers"]:
            yield f"{name}: runs" + ("" if row["types"] == "-" else f" with {row['types']}")
            yield _source(row, chip)


def main(arguments: argparse.Namespace) -> int:
    import difflib
    import json

    from pyacl import api

    tables = json.loads((PREFIX / "share" / "chips.json").read_bytes())
    if arguments.chip is None:
        print("\n".join(_coverage(tables)))
        return 0
    os.environ["PYACL_SOC"] = arguments.chip  # the runtime knows the spellings
    chip = json.loads(api.pyaclGetChipProfile()[0])["chip"]
    name = arguments.operator and arguments.operator.removesuffix("GetWorkspaceSize")
    names = {*tables["evidence"], *(each for row in tables["limits"] for each in row["covers"])}
    if name is not None and name not in names:
        close = difflib.get_close_matches(name, names) or ["a name from `pyacl info --json`"]
        tell(f"pyacl chips: there is no operator {name!r}; give {' or '.join(close)}")
        return 2
    print("\n".join(_of_chip(tables, chip) if name is None else _of_operator(tables, chip, name)))
    return 0

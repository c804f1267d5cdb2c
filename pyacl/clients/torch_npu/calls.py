"""The operators that each `torch_npu.npu_*` call reaches, which calls.tsv lists.

Its columns `forward` and `gradient` hold a call's forms, with spaces between them. The arguments
choose the form. In one, `A|B+C` means that the wheel uses A if that exists, and else both B and C.
`wheel` and `libatb` stand for a call that needs no operator of its own, and one that ATB serves.
`reason` is a key of REASONS, for a call that is absent. `limits` names what our operators refuse.
"""

import csv
from collections.abc import Set
from dataclasses import dataclass
from pathlib import Path

PLACES = frozenset({"wheel", "libatb"})

REASONS = {
    "950": "Only on an Ascend 950",
    "A3": "Only on an Atlas A3 or later",
    "meaning": "No public source fixes its meaning",
    "format": "No public source fixes its compressed format",
    "unwritten": "Not written",
}

# These stand in the table as operators do.
RUNTIME_CALLS = ("aclrtCmoAsync",)


def _lacks(form: str, operators: Set[str]) -> list[str]:
    """Nothing if some choice is whole, or else what the first choice lacks."""
    choices = [
        [name for name in choice.split("+") if name not in operators and name not in PLACES]
        for choice in form.split("|")
    ]
    return choices[0] if all(choices) else []


def lacking(forms: str, operators: Set[str]) -> list[str]:
    return list(dict.fromkeys(name for form in forms.split() for name in _lacks(form, operators)))


@dataclass(frozen=True)
class Call:
    call: str
    forward: str
    gradient: str
    reason: str
    limits: str

    def status(self, operators: Set[str]) -> str:
        if all(_lacks(form, operators) for form in self.forward.split()):
            return "absent"
        is_limited = self.limits or lacking(f"{self.forward} {self.gradient}", operators)
        return "partly" if is_limited else "working"


def read() -> list[Call]:
    with Path(__file__).with_suffix(".tsv").open(encoding="utf-8", newline="") as file:
        return [Call(**row) for row in csv.DictReader(file, restval="", dialect="excel-tab")]

"""The operator reference page."""

from itertools import groupby

from single_spec import SingleType
from spec import Operator
from spec_arguments import Argument
from spec_entries import Column

_HINT = "a hint, which cannot change the result"


def _row(argument: Argument) -> str:
    role = {"in": "", "out": "output", "inout": "read and written"}[argument.role]
    notes = [role, "may be null" if argument.optional else "", _HINT if argument.is_hint else ""]
    dtypes = ", ".join(argument.dtypes) if argument.is_tensor else ""
    return f"| `{argument.name}` | {argument.type} | {', '.join(filter(None, notes))} | {dtypes} |"


def _combinations(columns: tuple[Column, ...]) -> list[str]:
    if not columns:
        return []
    rows = zip(*(column.cells for column in columns), strict=True)
    return [
        "",
        "The element types must match one of these rows:",
        "",
        f"| {' | '.join(f'`{column.name}`' for column in columns)} |",
        "|---" * len(columns) + "|",
        *(f"| {' | '.join(map(', '.join, row))} |" for row in rows),
    ]


def reference_page(operators: list[Operator], about: dict[str, str]) -> str:
    """`about` has the notes on whole families."""
    lines = [
        "# Operator reference",
        "",
        "`aclnn<Name>GetWorkspaceSize` takes the arguments listed, then `uint64_t *workspaceSize`",
        "and `aclOpExecutor **executor`.",
    ]
    for family, members in groupby(operators, lambda op: op.family):
        lines += ["", f"## {family.replace('_', ' ').capitalize()}"]
        lines += ["", about[family]] if about.get(family) else []
        for op in members:
            lines += [
                "",
                f"### {', '.join(op.symbols)}",
                "",
                op.doc,
                "",
                f"Header: `{op.header}`",
                "",
            ]
            lines += ["| Argument | Type | Notes | Element types |", "|---|---|---|---|"]
            lines += map(_row, op.arguments)
            lines += _combinations(op.combinations)
    return "\n".join(lines) + "\n"


def _single_row(argument: Argument, source: str) -> str:
    place = {"in": "input", "out": "output", "inout": "input and output"}[argument.role]
    place = "input, written in place" if source == "INPUT" else place
    if source == "ATTRIBUTE":
        place = "attribute"
    elif not argument.is_tensor:
        place = "constant input"
    notes = [
        place,
        "a whole storage" if source == "STORAGE" else "",
        _HINT if argument.is_hint else "",
    ]
    if argument.optional:
        notes.append(f"default `{argument.default}`" if argument.default else "optional")
    dtypes = ", ".join(argument.dtypes) if argument.is_tensor else ""
    return f"| `{argument.name}` | {argument.type} | {', '.join(filter(None, notes))} | {dtypes} |"


def single_types_section(types: list[SingleType]) -> str:
    lines = ["", "## Single-operator types", ""]
    lines += ["For `aclopExecuteV2`. Inputs and outputs are passed in the order listed."]
    for single in types:
        lines += ["", f"### {single.name}", "", single.doc, ""]
        lines += ["| Argument | Type | Notes | Element types |", "|---|---|---|---|"]
        lines += map(_single_row, single.arguments, single.sources)
        lines += _combinations(single.combinations)
    return "\n".join(lines) + "\n"

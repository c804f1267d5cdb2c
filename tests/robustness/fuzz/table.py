"""Writes the table that call.h declares, from the spec: table.py OUTPUT."""

import sys
from pathlib import Path

LIBACL = Path(__file__).resolve().parents[3] / "libacl"
sys.path.insert(0, str(LIBACL / "gen"))

from single_spec import load_single_types  # noqa: E402
from spec import load_operators  # noqa: E402
from spec_arguments import TYPES  # noqa: E402

OPERATORS = load_operators(LIBACL / "ops")
SINGLES = load_single_types(LIBACL / "ops", OPERATORS)
NEED_ANOTHER_CHIP = {f"NPU{verb}FloatStatus{v}" for verb in ("Get", "Clear") for v in ("", "V2")}
MEMBERS = {"DTYPE": "integer", "INT": "integer", "REAL": "real", "STRING": "string"}


def parameter(argument, source="OPERAND"):
    kind = "BOOL" if argument.type == "bool" else TYPES[argument.type].kind
    role = "ATTRIBUTE" if source == "ATTRIBUTE" else argument.role.upper()
    role = "UPDATED" if (source, role) == ("INPUT", "INOUT") else role
    return f'{{"{argument.name}", {kind}, {role}}}'


def entry(name, parameters, calls="NULL, NULL"):
    listed = ", ".join(parameters)
    return f'    {{"{name}", (const Parameter[]){{{listed}}}, {len(parameters)}, {calls}}},\n'


def planner(op):
    members = (MEMBERS.get(TYPES[argument.type].kind, "handle") for argument in op.arguments)
    passed = "".join(f"given[{i}].{member}, " for i, member in enumerate(members))
    return f"""\
#include "include/{op.header}"
static aclnnStatus plan_{op.name}(const Given *given, uint64_t *size, aclOpExecutor **executor) {{
    return aclnn{op.name}GetWorkspaceSize({passed}size, executor);
}}
"""


def table():
    entries = [entry(t.name, list(map(parameter, t.arguments, t.sources))) for t in SINGLES]
    entries += [
        entry(f"aclnn{op.name}", [*map(parameter, op.arguments)], f"plan_{op.name}, aclnn{op.name}")
        for op in OPERATORS
    ]
    return (
        f'#include "call.h"\n{"".join(map(planner, OPERATORS))}'
        f"const Operator operators[] = {{\n{''.join(sorted(entries))}}};\n"
        f"const int operator_count = {len(entries)};\n"
    )


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(table(), encoding="utf-8")

"""Each operator's public header, entry points and plan prototype."""

import re
import textwrap
from collections.abc import Sequence
from dataclasses import replace

from spec import DTYPES, TYPES, Argument, Operator


def _declare(c_type: str, argument: Argument) -> str:
    if argument.type == "Tensor" and argument.role != "in":
        c_type = c_type.removeprefix("const ")
    return c_type + argument.name


def _public(argument: Argument) -> str:
    return _declare(TYPES[argument.type].public, argument)


def _as_planned(op: Operator) -> list[Argument]:
    """The arguments as `op.call` sees them."""
    suffix = "List" if op.per_member else ""
    return [replace(a, type=a.type.removesuffix(suffix)) for a in op.arguments]


def _planned(argument: Argument) -> str:
    return _declare(TYPES[argument.type].planned, argument)


def _phase_one(operator: Operator, symbol: str) -> str:
    parameters = [*map(_public, operator.arguments), "uint64_t *workspaceSize"]
    return (
        f"aclnnStatus {symbol}GetWorkspaceSize({', '.join(parameters)}, aclOpExecutor **executor)"
    )


def _phase_two(symbol: str) -> str:
    return (
        f"aclnnStatus {symbol}(void *workspace, uint64_t workspaceSize, "
        "aclOpExecutor *executor, aclrtStream stream)"
    )


def _comment(text: str) -> str:
    return "/* " + "\n * ".join(textwrap.wrap(text, 94)) + " */"


def public_header(path: str, operators: list[Operator], others: list[str]) -> str:
    guard = "PYACL_" + re.sub(r"\W", "_", path).upper()
    includes = "".join(f'#include "{name}"\n' for name in ["aclnn/aclnn_base.h", *others])
    body = "\n".join(
        f"{_comment(op.doc)}\n{_phase_one(op, symbol)};\n{_phase_two(symbol)};\n"
        for op in operators
        for symbol in op.symbols
    )
    if not operators and not others:
        body = _comment("Programs include this header, but its operators are not implemented.")
    return f"""\
#ifndef {guard}
#define {guard}

{includes}
#ifdef __cplusplus
extern "C" {{
#endif
#pragma GCC visibility push(default)

{body}
#pragma GCC visibility pop
#ifdef __cplusplus
}}
#endif

#endif
"""


def plan_header(operators: list[Operator]) -> str:
    lines = ["#pragma once", '#include "plan/plan.h"']
    for op in operators:
        if op.declares_plan:
            parameters = ", ".join(map(_planned, _as_planned(op)))
            lines += [_comment(op.doc), f"Status plan_{op.snake_name}(Plan *plan, {parameters});"]
    return "\n".join(lines) + "\n"


def parameter_entry(argument: Argument) -> str:
    dtypes = sum(1 << list(DTYPES).index(name) for name in argument.dtypes)
    return (
        f'{{"{argument.name}", PARAMETER_{TYPES[argument.type].kind}, '
        f"ROLE_{argument.role.upper()}, {str(argument.optional).lower()}, {dtypes:#x}, "
        f"{str(argument.is_moved).lower()}, {str(argument.takes_blocks).lower()}}}"
    )


def _given(argument: Argument) -> str:
    member = TYPES[argument.type].member
    if member == "dtype":
        member = "integer"
    elif member not in ("integer", "real", "string"):
        member = "handle"
    return f"{{.{member} = {argument.name}}}"


def function_of_arguments(arguments: Sequence[Argument], call: str) -> str:
    """The body of a C function that evaluates `call` on an array of captured arguments."""
    # A spec may leave an argument out of its call: hints that mean nothing on a CPU.
    unpack = "".join(
        f"    {_planned(a)} = arguments[{i}].{TYPES[a.type].member};\n"
        for i, a in enumerate(arguments)
        if re.search(rf"\b{a.name}\b", call)
    )
    return f"{unpack}    return {call};\n}}\n"


def _plan_function(op: Operator) -> str:
    head = f"_of_{op.name}(Plan *plan, const Argument *arguments) {{\n"
    body = function_of_arguments(_as_planned(op), op.call)
    if not op.per_member:
        return f"static Status plan{head}{body}"
    count = len(op.arguments)
    return f"""\
static Status member{head}{body}
static Status plan{head}    _Static_assert({count} <= FOREACH_MAX_ARGUMENTS, "too many arguments");
    return plan_foreach(plan, parameters_of_{op.name}, arguments, {count}, member_of_{op.name});
}}
"""


def _entries(op: Operator, symbol: str) -> str:
    return f"""
static const Operator operator_{symbol} = {{
    "{symbol}", "{symbol}GetWorkspaceSize", parameters_of_{op.name},
    {len(op.arguments)}, OVERLAP_{op.overlap.upper()}, plan_of_{op.name},
    {str(op.dynamic).lower()}, {str(op.channels_first).lower()}}};

{_phase_one(op, symbol)} {{
    Argument arguments[] = {{{", ".join(map(_given, op.arguments))}}};
    return aclnn_plan(&operator_{symbol}, arguments, workspaceSize, executor);
}}

{_phase_two(symbol)} {{
    return aclnn_launch(&operator_{symbol}, workspace, workspaceSize, executor, stream);
}}
"""


def _definition(op: Operator) -> str:
    return f"""
static const Parameter parameters_of_{op.name}[] = {{
    {", ".join(map(parameter_entry, op.arguments))}}};

{_plan_function(op)}{"".join(_entries(op, symbol) for symbol in op.symbols)}"""


def entry_points(family: str, operators: list[Operator], includes: list[str]) -> str:
    headers = [
        "exec/aclnn/two_phase.h",
        "plan/foreach.h",
        "engines/map/map.h",
        f"plans_{family}.h",
        *includes,
    ]
    headers += sorted({f"include/{op.header}" for op in operators})
    return "".join(f'#include "{h}"\n' for h in headers) + "".join(map(_definition, operators))


def name_table(operators: list[Operator]) -> str:
    names = "".join(f'    "aclnn{name}",\n' for name in sorted(op.name for op in operators))
    return (
        '#include "exec/aclnn/two_phase.h"\n'
        f"const char *const aclnn_operator_names[] = {{\n{names}}};\n"
        f"const size_t aclnn_operator_count = {len(operators)};\n"
    )

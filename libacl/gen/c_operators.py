"""Each operator's public header, tables and entry points."""

import re
from collections.abc import Iterable

from c_plans import Caller, Structs, comment, margin_function, planning_function
from spec import Operator
from spec_arguments import DTYPES, TYPES, Argument


def _public(argument: Argument) -> str:
    is_written = argument.type == "Tensor" and argument.role != "in"
    return TYPES[argument.type].public.removeprefix("const " if is_written else "") + argument.name


def _phase_one(operator: Operator, symbol: str, suffix: str = "GetWorkspaceSize") -> str:
    parameters = [*map(_public, operator.arguments), "uint64_t *workspaceSize"]
    return f"aclnnStatus {symbol}{suffix}({', '.join(parameters)}, aclOpExecutor **executor)"


def _max_workspace(operator: Operator, symbol: str, ending: str) -> str:
    if not operator.max_workspace:
        return ""
    return f"{_phase_one(operator, symbol, 'GetMaxWorkspaceSize')}{ending}\n"


def _phase_two(symbol: str) -> str:
    return (
        f"aclnnStatus {symbol}(void *workspace, uint64_t workspaceSize, "
        "aclOpExecutor *executor, aclrtStream stream)"
    )


def public_header(path: str, operators: list[Operator], others: list[str]) -> str:
    guard = "PYACL_" + re.sub(r"\W", "_", path).upper()
    includes = "".join(f'#include "{name}"\n' for name in ["aclnn/aclnn_base.h", *others])
    body = "\n".join(
        f"{comment(op.doc)}\n{_phase_one(op, symbol)};\n{_phase_two(symbol)};\n"
        + _max_workspace(op, symbol, ";")
        for op in operators
        for symbol in op.symbols
    )
    if not operators and not others:
        body = comment("Programs include this header, but its operators are not implemented.")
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


def _dtype_set(names: Iterable[str]) -> str:
    return hex(sum(1 << list(DTYPES).index(name) for name in names))


def _parameter(argument: Argument) -> str:
    dtypes = _dtype_set(argument.dtypes)
    return (
        f'{{"{argument.name}", PARAMETER_{TYPES[argument.type].kind}, '
        f"ROLE_{argument.role.upper()}, {str(argument.optional).lower()}, {dtypes}, "
        f"{str(argument.is_moved).lower()}, {str(argument.takes_blocks).lower()}}}"
    )


def parameter_table(suffix: str, caller: Caller) -> str:
    entries = ", ".join(map(_parameter, caller.arguments))
    return f"static const Parameter parameters_of_{suffix}[] = {{\n    {entries}}};\n"


def combinations_table(caller: Caller) -> str:
    """A C expression for Operator.combinations."""
    index_of = {a.name: i for i, a in enumerate(caller.arguments) if a.is_tensor}
    columns = [column for column in caller.combinations if column.name in index_of]
    if not columns:
        return "NULL"
    rows = list(zip(*(column.cells for column in columns), strict=True))
    indices = ", ".join(str(index_of[column.name]) for column in columns)
    cells = ", ".join(_dtype_set(cell) for row in rows for cell in row)
    text = f"({', '.join(column.name for column in columns)}) one of these combinations: "
    text += ", ".join(f"({', '.join(map('|'.join, row))})" for row in rows)
    return (
        f"&(const Combinations){{{len(rows)}, {len(columns)}, (const int[]){{{indices}}}, "
        f'(const DTypeSet[]){{{cells}}}, "{text}"}}'
    )


def _given(argument: Argument) -> str:
    member = TYPES[argument.type].member
    if member == "dtype":
        member = "integer"
    elif member not in ("integer", "real", "string"):
        member = "handle"
    return f"{{.{member} = {argument.name}}}"


def _plan_function(op: Operator, structs: Structs) -> str:
    if not op.per_member:
        return planning_function(f"plan_of_{op.name}", op, structs)
    count = len(op.arguments)
    return f"""\
{planning_function(f"member_of_{op.name}", op, structs)}
static Status plan_of_{op.name}(Plan *plan, const Argument *arguments) {{
    _Static_assert({count} <= FOREACH_MAX_ARGUMENTS, "too many arguments");
    return plan_foreach(plan, parameters_of_{op.name}, arguments, {count}, member_of_{op.name});
}}
"""


def _planning_body(op: Operator, symbol: str, function: str, *more: str) -> str:
    given = ", ".join([f"&operator_{symbol}", "arguments", *more])
    return f""" {{
    Argument arguments[] = {{{", ".join(map(_given, op.arguments))}}};
    return {function}(__func__, {given}, workspaceSize, executor);
}}"""


def _entries(op: Operator, symbol: str) -> str:
    body = largest = _planning_body(op, symbol, "aclnn_plan")
    if isinstance(op.max_workspace, str):
        largest = _planning_body(op, symbol, "aclnn_plan_with_margin", f"margin_of_{op.name}")
    return f"""
static const Operator operator_{symbol} = {{
    "{symbol}", "{symbol}GetWorkspaceSize", parameters_of_{op.name},
    {len(op.arguments)}, OVERLAP_{op.overlap.upper()}, plan_of_{op.name},
    {str(op.dynamic).lower()}, {str(op.channels_first).lower()},
    .combinations = {combinations_table(op)}}};

{_phase_one(op, symbol)}{body}

{_phase_two(symbol)} {{
    return aclnn_launch(&operator_{symbol}, workspace, workspaceSize, executor, stream);
}}
{_max_workspace(op, symbol, largest)}"""


def _definition(op: Operator, structs: Structs) -> str:
    entries = "".join(_entries(op, symbol) for symbol in op.symbols)
    if isinstance(op.max_workspace, str):
        entries = margin_function(f"margin_of_{op.name}", op, structs) + entries
    return f"\n{parameter_table(op.name, op)}\n{_plan_function(op, structs)}{entries}"


def entry_points(family: str, operators: list[Operator], structs: Structs) -> str:
    headers = ["exec/aclnn/two_phase.h", "plan/foreach.h", "engines/map/map.h", f"plans_{family}.h"]
    headers += sorted({f"include/{op.header}" for op in operators})
    includes = "".join(f'#include "{header}"\n' for header in headers)
    return includes + "".join(_definition(op, structs) for op in operators)


def tables(library: str, prefix: str, operators: list[Operator], structs: Structs) -> str:
    """For a library whose operations have no functions of their own: C names their tables."""
    text = f'#include "plan/operator.h"\n#include "plans_{library}.h"\n'
    for op in operators:
        text += f"""
{parameter_table(op.name, op)}
{_plan_function(op, structs)}
const Operator {library}_operator_{op.name} = {{
    "{prefix}{op.name}", "{prefix}{op.name}", parameters_of_{op.name}, {len(op.arguments)},
    OVERLAP_{op.overlap.upper()}, plan_of_{op.name}, .combinations = {combinations_table(op)}}};
"""
    return text


def name_table(operators: list[Operator]) -> str:
    names = "".join(f'    "aclnn{name}",\n' for name in sorted(op.name for op in operators))
    return (
        '#include "exec/aclnn/two_phase.h"\n'
        f"const char *const aclnn_operator_names[] = {{\n{names}}};\n"
        f"const size_t aclnn_operator_count = {len(operators)};\n"
    )

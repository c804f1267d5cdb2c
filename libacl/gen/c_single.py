"""The table of single-operator types."""

from c_operators import combinations_table, parameter_table
from c_plans import Structs, planning_function, struct_literal
from single_spec import SingleType
from spec_arguments import TYPES, Argument
from spec_calls import PlanCall


def _origin(argument: Argument, source: str) -> str:
    member = TYPES[argument.type].member
    if argument.default is None:
        fallback = ".dtype = DT_NONE" if member == "dtype" else ".ints = {NULL, 0}"
    elif member == "ints":
        values = argument.default.strip("(),")
        fallback = f".ints = {{(const int64_t[]){{{values}}}, {len(values.split(','))}}}"
    else:
        fallback = f".{member} = " + argument.default.replace("'", '"')
    return f"{{FROM_{source}, {{{fallback}}}}}"


def _type(single: SingleType, suffix: str, more: str = "") -> str:
    return f"""
const SingleType single_type_{single.name} = {{
    .op = {{.name = "{single.name}", .planning_call = "{single.name}",
           .parameters = parameters_of_{suffix}, .parameter_count = {len(single.arguments)},
           .overlap = OVERLAP_{single.overlap.upper()}, .plan = plan_of_{suffix},
           .is_dynamic = {str(single.dynamic).lower()},
           .combinations = {combinations_table(single)}}},
    .is_pointwise = {str(single.pointwise).lower()}, .converts = {str(single.converts).lower()},
    {more}}};
"""


def _definition(single: SingleType, structs: Structs) -> str:
    if single.base:
        return _type(single, single.base.name)
    suffix = f"single_{single.name}"
    origins = ", ".join(map(_origin, single.arguments, single.sources))
    text = f"""
{parameter_table(suffix, single)}static const Origin origins_of_{suffix}[] = {{{origins}}};
{planning_function(f"plan_of_{suffix}", single, structs)}"""
    more = f".origins = origins_of_{suffix},"
    if "STORAGE" in single.sources and isinstance(single.call, PlanCall):
        text += f"""\
static Status narrow_of_{suffix}(const Argument *arguments) {{
    return narrow_{single.call.plan}({struct_literal(single, single.call, structs)});
}}
"""
        more += f" .narrow = narrow_of_{suffix},"
    return text + _type(single, suffix, more)


def definitions(types: list[SingleType], structs: Structs) -> str:
    """For the end of a family's entry points, whose tables and plans some types share."""
    return '#include "plan/single_type.h"\n' + "".join(_definition(t, structs) for t in types)


def type_table(types: list[SingleType]) -> str:
    entries = "".join(f"    &single_type_{t.name},\n" for t in types)
    return (
        '#include "exec/aclop/types.h"\n'
        + "".join(f"extern const SingleType single_type_{t.name};\n" for t in types)
        + f"const SingleType *const single_types[] = {{\n{entries}}};\n"
        + f"const size_t single_type_count = {len(types)};\n"
    )

"""The table of single-operator types."""

from dataclasses import replace

from c_operators import function_of_arguments, parameter_entry
from single_spec import SingleType
from spec import TYPES, Argument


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
           .overlap = OVERLAP_{single.overlap.upper()}, .plan = plan_of_{suffix}}},
    .is_pointwise = {str(single.pointwise).lower()}, .converts = {str(single.converts).lower()},
    {more}}};
"""


def derived_types(family: str, types: list[SingleType]) -> str:
    """For the end of a family's entry points, whose tables and plans they share."""
    return '#include "plan/single_type.h"\n' + "".join(
        _type(t, t.base.name) for t in types if t.base and t.base.family == family
    )


def _definition(single: SingleType) -> str:
    name, arguments = single.name, single.arguments
    text = f"""
static const Parameter parameters_of_{name}[] = {{{", ".join(map(parameter_entry, arguments))}}};
static const Origin origins_of_{name}[] = {{{", ".join(map(_origin, arguments, single.sources))}}};
static Status plan_of_{name}(Plan *plan, const Argument *arguments) {{
{function_of_arguments(arguments, single.call)}"""
    more = f".origins = origins_of_{name},"
    if single.narrow:
        # Storages are changed in place, so none is const. The first failure ends the chain.
        written = [replace(a, role="inout") for a in arguments]
        text += f"static Status narrow_of_{name}(const Argument *arguments) {{\n"
        text += "    Status status_;\n"
        chain = " || ".join(f"(status_ = {call})" for call in single.narrow)
        text += function_of_arguments(written, f"{chain} ? status_ : ACL_SUCCESS")
        more += f" .narrow = narrow_of_{name},"
    return text + _type(single, name, more)


def type_table(types: list[SingleType], includes: list[str]) -> str:
    headers = ["exec/aclop/types.h", "engines/map/map.h", *includes]
    entries = "".join(f"    &single_type_{t.name},\n" for t in types)
    return (
        "".join(f'#include "{header}"\n' for header in headers)
        + "".join(f"extern const SingleType single_type_{t.name};\n" for t in types)
        + "".join(_definition(t) for t in types if not t.base)
        + f"const SingleType *const single_types[] = {{\n{entries}}};\n"
        + f"const size_t single_type_count = {len(types)};\n"
    )

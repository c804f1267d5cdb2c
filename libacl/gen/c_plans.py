"""A family's structs of arguments, the prototypes of its plans, and the calls of those."""

import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce

from single_spec import SingleType
from spec import Operator
from spec_arguments import DTYPES, TYPES, Argument
from spec_calls import Fixed, KernelCall, PlanCall, Source, camel_case

Caller = Operator | SingleType

# A field that entries give in different types takes the last of these.
_WIDENING = ("bool ", "int ", "int64_t ", "double ", "const Scalar *", "const Tensor *", "Tensor *")
_TENSORS = _WIDENING[-3:]


@dataclass
class Field:
    c_type: str
    givers: list[str] = field(default_factory=list)
    is_optional: bool = False


Structs = dict[str, dict[str, Field]]


def comment(text: str) -> str:
    return "/* " + "\n * ".join(textwrap.wrap(text, 94)) + " */"


def _given(caller: Caller) -> Iterator[tuple[str, Argument | Fixed]]:
    arguments = {a.name: a for a in caller.planned_arguments}
    if isinstance(caller.call, PlanCall):
        for name, source in zip(caller.call.fields, caller.call.sources, strict=True):
            yield name, source if isinstance(source, Fixed) else arguments[source]


def _c_type(name: str, given: Argument | Fixed) -> str:
    if isinstance(given, Fixed):
        numbers = {bool: "bool ", int: "int ", float: "double "}
        return numbers.get(type(given.value), camel_case(name) + " ")
    is_written = given.type == "Tensor" and given.role != "in"
    return "Tensor *" if is_written else TYPES[given.type].planned


def collect_structs(callers: Sequence[Caller]) -> Structs:
    """A struct has each field that any of its entries gives."""
    structs: Structs = {}
    for caller in callers:
        if not isinstance(caller.call, PlanCall):
            continue
        fields = structs.setdefault(caller.call.struct, {})
        for name, given in _given(caller):
            c_type = _c_type(name, given)
            known = fields.setdefault(name, Field(c_type))
            # An in-place form writes its first argument through the field `out`, and no other.
            if c_type != known.c_type and not (caller.base and c_type == "Tensor *"):
                if not {c_type, known.c_type} <= set(_WIDENING):
                    raise SystemExit(
                        f"{caller.name} gives {name} to {caller.call.struct} as {c_type.strip()}, "
                        f"and {known.givers[0]} as {known.c_type.strip()}; rename one"
                    )
                known.c_type = max(c_type, known.c_type, key=_WIDENING.index)
            known.givers.append(caller.name)
            known.is_optional |= isinstance(given, Argument) and given.optional
    return structs


def _enumerations(callers: Sequence[Caller]) -> Iterator[str]:
    members: dict[str, dict[str, None]] = defaultdict(dict)
    for caller in callers:
        for name, given in _given(caller):
            if isinstance(given, Fixed) and isinstance(given.value, str):
                members[camel_case(name)][f"{name}_{given.value}".upper()] = None
    for name, constants in members.items():
        yield f"typedef enum {name} {{ {', '.join(constants)} }} {name};"


def _struct(name: str, fields: dict[str, Field], users: int) -> str:
    lines = []
    for field_name, f in fields.items():
        notes = ["optional"] if f.is_optional else []
        notes += [f"only from {', '.join(f.givers)}"] if len(f.givers) < users else []
        note = f" /* {'; '.join(notes)} */" if notes else ""
        lines.append(f"    {f.c_type}{field_name};{note}\n")
    return f"\ntypedef struct {name} {{\n{''.join(lines)}}} {name};"


def plan_header(callers: Sequence[Caller], structs: Structs) -> str:
    lines = [
        comment("A field that is optional, or that an operator lacks, may be null, 0 or DT_NONE."),
        "#pragma once",
        '#include "plan/plan.h"',
        *_enumerations(callers),
    ]
    planned = [(c, c.call) for c in callers if isinstance(c.call, PlanCall)]
    for name, fields in structs.items():
        users = [(caller, call) for caller, call in planned if call.struct == name]
        lines.append(_struct(name, fields, len(users)))
        for plan in dict.fromkeys(call.plan for _, call in users):
            own = [caller for caller, call in users if call.plan == plan and not caller.base]
            lines += [comment(f"{caller.name}: {caller.doc}") for caller in own]
            lines.append(f"Status plan_{plan}(Plan *plan, const {name} *args);")
            lines += [
                f"Status {c.max_workspace}(const {name} *args, int64_t *bytes);"
                for c in own
                if isinstance(c, Operator) and isinstance(c.max_workspace, str)
            ]
            if any(isinstance(c, SingleType) and "STORAGE" in c.sources for c in own):
                lines.append(f"Status narrow_{plan}(const {name} *args);")
    return "\n".join(lines) + "\n"


def _value(caller: Caller, name: str, source: Source, c_type: str) -> str:
    """A C expression. Where a tensor is wanted, a number becomes a scalar."""
    if isinstance(source, Fixed):
        if isinstance(source.value, str):
            return f"{name}_{source.value}".upper()
        text = str(source.value).lower()
        member = "real" if isinstance(source.value, float) else "integer"
    else:
        index = [a.name for a in caller.arguments].index(source)
        member = TYPES[caller.planned_arguments[index].type].member
        text = f"arguments[{index}].{member}"
    is_number = member in ("integer", "real")
    return f"{member.upper()}({text})" if is_number and c_type in _TENSORS else text


def struct_literal(caller: Caller, call: PlanCall, structs: Structs) -> str:
    fields = structs[call.struct]
    values = {name: "DT_NONE" for name, f in fields.items() if f.c_type == "DType "}
    for name, source in zip(call.fields, call.sources, strict=True):
        values[name] = _value(caller, name, source, fields[name].c_type)
    return f"&({call.struct}){{{', '.join(f'.{n} = {text}' for n, text in values.items())}}}"


def _map(caller: Caller, call: KernelCall) -> str:
    dtypes = [
        f"DT_{DTYPES[word]}" if word in DTYPES else _value(caller, "", word, "") + "->dtype"
        for word in call.compute_in
    ]
    dtype = reduce("dtype_promote({}, {})".format, dtypes or ["DT_NONE"])
    operands = ", ".join(_value(caller, "", source, "Tensor *") for source in call.sources)
    return f"MAP_AS(plan, {call.kernel}, {dtype}, {operands})"


def planning_function(name: str, caller: Caller, structs: Structs) -> str:
    """The C function that makes an entry's call from an array of captured arguments."""
    call = caller.call
    if isinstance(call, KernelCall):
        text = _map(caller, call)
    else:
        text = f"plan_{call.plan}(plan, {struct_literal(caller, call, structs)})"
    head = f"static Status {name}(Plan *plan, const Argument *arguments)"
    return f"{head} {{\n    return {text};\n}}\n"


def margin_function(name: str, operator: Operator, structs: Structs) -> str:
    """The same for the function that its `max_workspace` names."""
    if not isinstance(operator.call, PlanCall):
        raise SystemExit(f"{operator.name} has a kernel and no plan; give max_workspace as true")
    text = f"{operator.max_workspace}({struct_literal(operator, operator.call, structs)}, bytes)"
    head = f"static Status {name}(const Argument *arguments, int64_t *bytes)"
    return f"{head} {{\n    return {text};\n}}\n"

"""What an entry runs: an elementwise kernel, or a plan function with a struct of arguments."""

import re
from dataclasses import dataclass, replace

from spec_arguments import DTYPES, Argument, snake_case
from spec_entries import Entry


@dataclass(frozen=True)
class Fixed:
    """A value that the spec gives, and not the caller. A string is a member of an enumeration."""

    value: bool | int | float | str


Source = str | Fixed  # a string is the name of an argument


@dataclass(frozen=True)
class KernelCall:
    kernel: str
    sources: tuple[Source, ...]  # the output, then the operands
    compute_in: tuple[str, ...]  # nothing, an element type, or tensors whose types are promoted


@dataclass(frozen=True)
class PlanCall:
    plan: str  # without "plan_"
    struct: str
    fields: tuple[str, ...]
    sources: tuple[Source, ...]  # one a field


Call = KernelCall | PlanCall


def camel_case(name: str) -> str:
    return "".join(word.capitalize() for word in name.split("_"))


def with_source(call: Call, old: str, new: Source) -> Call:
    return replace(call, sources=tuple(new if s == old else s for s in call.sources))


def _name(key: str, text: object, pattern: str = r"[a-z][a-z0-9_]*") -> str:
    if not isinstance(text, str) or not re.fullmatch(pattern, text):
        raise ValueError(
            f"{key} is {text!r}; give one name that matches {pattern}. A spec holds no C: write "
            "that in a plan function of the family"
        )
    return text


def _chosen(key: str, text: str, names: list[str]) -> tuple[str, ...]:
    if not set(text.split()) <= set(names):
        raise ValueError(f"{key} is {text!r}; a spec holds no C, so choose from {' '.join(names)}")
    return tuple(text.split())


def _kernel_call(entry: Entry, arguments: list[Argument]) -> KernelCall:
    if extra := [key for key in ("plan", "struct", "rename", "fixed") if entry.get(key)]:
        raise ValueError(f"{extra[0]} is for plans, and this entry has a kernel")
    inputs = [a.name for a in arguments if a.role != "out"]
    outputs = [a.name for a in arguments if a.role != "in"]
    if len(outputs) != 1:
        raise ValueError(f"a kernel has one output, and not {outputs}")
    operands = _chosen("operands", entry.get("operands", " ".join(inputs)), inputs)
    dtype = entry.get("compute_in", "")
    tensors = [a.name for a in arguments if a.type == "Tensor" and a.role != "out"]
    compute_in = (dtype,) if dtype in DTYPES else _chosen("compute_in", dtype, tensors)
    return KernelCall(_name("kernel", entry["kernel"]), (*outputs, *operands), compute_in)


def _plan_call(entry: Entry, arguments: list[Argument], usual_plan: str) -> PlanCall:
    if extra := sorted(entry.keys() & {"operands", "compute_in"}):
        raise ValueError(f"{extra[0]} is for kernels, and this entry has a plan")
    plan = _name("plan", entry.get("plan", usual_plan))
    struct = _name("struct", entry.get("struct", camel_case(plan)), r"[A-Z][A-Za-z0-9]*")
    renamed = entry.get("rename", {})
    pairs: list[tuple[str, Source]] = [
        (_name(f"rename.{a.name}", renamed.get(a.name, snake_case(a.name))), a.name)
        for a in arguments
    ]
    for field, value in entry.get("fixed", {}).items():
        checked = value if isinstance(value, int | float) else _name(f"fixed.{field}", value)
        pairs.append((_name("a key of fixed", field), Fixed(checked)))
    fields = tuple(field for field, _ in pairs)
    if twice := sorted({field for field in fields if fields.count(field) > 1}):
        raise ValueError(f"the fields {twice} are given twice")
    return PlanCall(plan, struct + "Arguments", fields, tuple(source for _, source in pairs))


def read_call(entry: Entry, arguments: tuple[Argument, ...], plan_prefix: str = "") -> Call:
    """A hint reaches neither a kernel nor a plan."""
    if unknown := set(entry.get("rename", {})) - {a.name for a in arguments}:
        raise ValueError(f"rename names {sorted(unknown)}, which are not arguments")
    read = [a for a in arguments if not a.is_hint]
    if "kernel" in entry:
        return _kernel_call(entry, read)
    return _plan_call(entry, read, plan_prefix + snake_case(entry["origin"]))

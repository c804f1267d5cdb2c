"""Reads libacl/ops/*/spec.toml. docs/adding-an-operator.md describes the format."""

import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class ArgumentType:
    public: str  # in the operator's header
    planned: str  # in its plan function
    kind: str  # ParameterKind in plan/operator.h
    member: str  # of the Argument union, once captured


def _number(c_type: str) -> ArgumentType:
    if c_type in ("float", "double"):
        return ArgumentType(c_type + " ", "double ", "REAL", "real")
    return ArgumentType(c_type + " ", "bool " if c_type == "bool" else "int64_t ", "INT", "integer")


TYPES = {
    "Tensor": ArgumentType("const aclTensor *", "const Tensor *", "TENSOR", "tensor"),
    "TensorList": ArgumentType("const aclTensorList *", "TensorList ", "TENSOR_LIST", "list"),
    "Scalar": ArgumentType("const aclScalar *", "const Scalar *", "SCALAR", "tensor"),
    "ScalarList": ArgumentType("const aclScalarList *", "TensorList ", "SCALAR_LIST", "list"),
    "IntArray": ArgumentType("const aclIntArray *", "IntArray ", "INT_ARRAY", "ints"),
    "FloatArray": ArgumentType("const aclFloatArray *", "FloatArray ", "FLOAT_ARRAY", "floats"),
    "BoolArray": ArgumentType("const aclBoolArray *", "BoolArray ", "BOOL_ARRAY", "bools"),
    "DType": ArgumentType("aclDataType ", "DType ", "DTYPE", "dtype"),
    "String": ArgumentType("const char *", "const char *", "STRING", "string"),
} | {
    name: _number(name)
    for name in ("bool", "int8_t", "int32_t", "int64_t", "uint64_t", "float", "double")
}

# In the order of base/dtype_id.h.
DTYPES = {
    "bool": "BOOL", "uint8": "U8", "int8": "I8", "uint16": "U16", "int16": "I16",
    "uint32": "U32", "int32": "I32", "uint64": "U64", "int64": "I64",
    "float16": "F16", "bfloat16": "BF16", "float32": "F32", "float64": "F64",
    "complex64": "C64", "complex128": "C128",
    "complex32": "C32", "float8_e5m2": "F8_E5M2", "float8_e4m3fn": "F8_E4M3", "int4": "I4",
}  # fmt: skip

DTYPE_GROUPS = {
    "int": "uint8 int8 int16 int32 int64",
    "index": "int32 int64",
    "float": "float16 bfloat16 float32 float64",
    "complex": "complex64 complex128",
    "real": "bool int float",
    "all": "real complex",
    "any": " ".join(name for name in DTYPES if name != "int4"),
}

OVERLAP_RULES = ("copy", "elementwise", "first", "uniform", "selective", "successive", "statistics")

_DYNAMIC_DOC = (
    " The launch waits for the result, and gives its shape to the descriptor of each output, which"
    " must be contiguous and large enough."
)


@dataclass(frozen=True)
class Argument:
    name: str
    type: str
    role: str  # "in", "out" or "inout"
    optional: bool
    default: str | None  # a Python expression, for pyacl.ops
    dtypes: tuple[str, ...]
    is_moved: bool = False  # nothing is computed from its values
    takes_blocks: bool = False  # the plan takes it in a blocked layout too
    is_hint: bool = False  # it cannot change a correct result, and is not read

    @property
    def is_tensor(self) -> bool:
        return self.type in ("Tensor", "TensorList")


@dataclass(frozen=True)
class Operator:
    name: str  # without "aclnn"
    family: str
    doc: str
    arguments: tuple[Argument, ...]
    header: str  # relative to include/
    call: str  # C expression over `plan` and the arguments' names
    overlap: str
    base: str | None = None  # the operator that this form is derived from
    declares_plan: bool = False  # `call` is to a function with this operator's own arguments
    per_member: bool = False  # `call` plans one member of the lists
    single: str | None = None  # its type as a single operator, which takes only its tensors
    dynamic: bool = False  # the data decide its outputs' shapes
    alias: str | None = None  # a second name for its functions, in full
    channels_first: bool = False  # it takes its tensors as [image, channel, ...]

    @property
    def symbols(self) -> list[str]:
        return ["aclnn" + self.name, *([self.alias] if self.alias else [])]

    @property
    def snake_name(self) -> str:
        return snake_case(self.name)


def snake_case(name: str) -> str:
    name = re.sub(r"(?<=\d)D(?![a-z])", "d", name)
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name).lower()


def _expand_dtypes(words: str) -> tuple[str, ...]:
    found: set[str] = set()
    for word in words.replace("|", " ").split():
        if word not in DTYPES and word not in DTYPE_GROUPS:
            raise ValueError(f"unknown dtype {word!r}")
        found.update([word] if word in DTYPES else _expand_dtypes(DTYPE_GROUPS[word]))
    return tuple(name for name in DTYPES if name in found)


_ARGUMENT = re.compile(r"(?:(out|inout) )?(\w+)(\?)? (\w+)(?::([\w|]+))?(?:=(.+))?")


def _parse_argument(text: str, default_dtypes: str) -> Argument:
    match = _ARGUMENT.fullmatch(" ".join(text.split()))
    if match is None or match[2] not in TYPES:
        raise ValueError(f"cannot read argument {text.strip()!r}")
    role, type_name, optional, name, dtypes, default = match.groups()
    allowed = _expand_dtypes(dtypes or default_dtypes)
    return Argument(name, type_name, role or "in", bool(optional), default, allowed)


def parse_arguments(text: str, default_dtypes: str) -> tuple[Argument, ...]:
    return tuple(_parse_argument(t, default_dtypes) for t in re.split(r",(?![^(]*\))", text))


_MARKS = {"moves": "is_moved", "blocked": "takes_blocks", "hints": "is_hint"}


def marked(arguments: tuple[Argument, ...], entry: dict[str, Any]) -> tuple[Argument, ...]:
    """Takes the keys that list arguments out of `entry`."""
    for key, field in _MARKS.items():
        names = entry.pop(key, "").split()
        if unknown := set(names) - {a.name for a in arguments}:
            raise ValueError(f"{key} names {sorted(unknown)}, which are not arguments")
        change: dict[str, Any] = {field: True}
        arguments = tuple(replace(a, **change) if a.name in names else a for a in arguments)
    return arguments


def read_entries(path: Path) -> dict[str, dict[str, Any]]:
    """The keys above a file's first entry are defaults for every entry."""
    table = tomllib.loads(path.read_text(encoding="utf-8"))
    shared = {key: value for key, value in table.items() if not isinstance(value, dict)}
    return {name: shared | entry for name, entry in table.items() if name not in shared}


def _rename(text: str, old: str, new: str) -> str:
    return re.sub(rf"\b{old}\b", new, text)


def _derived(base: Operator, **changes: Any) -> Operator:
    return replace(base, base=base.name, declares_plan=False, single=None, alias=None, **changes)


def _scalar_form(base: Operator, name: str) -> Operator:
    arguments = tuple(replace(a, type="Scalar") if a.name == "other" else a for a in base.arguments)
    return _derived(base, name=name, arguments=arguments)


def _foreach_form(base: Operator, name: str, changes: str) -> Operator:
    """Tensors become lists. `changes` has words such as other:ScalarList and alpha=INTEGER(1)."""
    arguments = {
        a.name: replace(a, type="TensorList") if a.type == "Tensor" else a for a in base.arguments
    }
    call, doc = base.call, f"aclnn{base.name} on each member of the lists"
    for change in changes.split():
        argument, sign, value = re.split("([:=])", change, maxsplit=1)
        if sign == ":":
            arguments[argument] = replace(arguments[argument], type=value)
        else:
            del arguments[argument]
            call, doc = _rename(call, argument, value), f"{doc}, without {argument}"
    return _derived(
        base,
        name=name,
        doc=f"{doc}. To work in place, give an input list as out.",
        arguments=tuple(arguments.values()),
        header=f"aclnnop/aclnn_{snake_case(name)}.h",
        call=call,
        per_member=True,
    )


def _inplace_form(base: Operator) -> Operator:
    first, *rest = (a for a in base.arguments if a.name != "out")
    return _derived(
        base,
        name="Inplace" + base.name,
        doc=_rename(base.doc, "out", first.name),
        arguments=(replace(first, role="inout"), *rest),
        call=_rename(base.call, "out", first.name),
    )


def _forms(name: str, family: str, entry: dict[str, Any]) -> Iterator[Operator]:
    """The operator that an entry describes, then those derived from it."""
    dtypes = entry.pop("dtypes")
    arguments = marked(parse_arguments(entry.pop("args"), dtypes), entry)
    names = [a.name for a in arguments]
    kernel, call = entry.pop("kernel", None), entry.pop("plan", None)
    if kernel:
        call = f"MAP(plan, {kernel}, {', '.join([names[-1], *names[:-1]])})"
    single = entry.pop("single", None)
    dynamic = entry.pop("dynamic", False)
    base = Operator(
        name=name,
        family=family,
        doc=entry.pop("doc") + (_DYNAMIC_DOC if dynamic else ""),
        dynamic=dynamic,
        arguments=arguments,
        header=entry.pop("header", f"aclnnop/aclnn_{snake_case(name)}.h"),
        call=call or f"plan_{snake_case(name)}(plan, {', '.join(names)})",
        overlap=entry.pop("overlap", "elementwise" if kernel else "copy"),
        declares_plan=call is None,
        per_member=entry.pop("per_member", False),
        alias=entry.pop("alias", None),
        channels_first=entry.pop("channels_first", False),
        single=name if single is True else single,
    )
    if base.overlap not in OVERLAP_RULES:
        raise ValueError(f"overlap is {base.overlap!r}; choose from {OVERLAP_RULES}")
    forms = [base]
    if "scalar" in entry:
        forms.append(_scalar_form(base, entry.pop("scalar")))
    yield from forms
    if entry.pop("inplace", False):
        yield from map(_inplace_form, forms)
    foreach = entry.pop("foreach", {})
    for list_name, changes in ({"Foreach" + name: ""} if foreach is True else foreach).items():
        yield _foreach_form(base, list_name, changes)
    if entry:
        raise ValueError(f"unknown keys {sorted(entry)}")


def load_operators(folder: Path) -> list[Operator]:
    operators: dict[str, Operator] = {}
    for path in sorted(folder.glob("*/spec.toml")):
        for name, entry in read_entries(path).items():
            try:
                for operator in _forms(name, path.parent.name, entry):
                    if operators.setdefault(operator.name, operator) is not operator:
                        raise ValueError(f"{operator.name} is defined twice")
            except (KeyError, ValueError) as error:
                raise SystemExit(f"{path}: [{name}]: {error!r}") from error
    return list(operators.values())


def load_header_aliases(path: Path, operators: list[Operator]) -> dict[str, list[str]]:
    """For each header in the table, the headers beside it that it must include."""
    header_of = {op.name: op.header.removeprefix("aclnnop/") for op in operators}
    aliases = {}
    for name, expected in tomllib.loads(path.read_text(encoding="utf-8")).items():
        if unknown := set(expected) - set(header_of):
            raise SystemExit(f"{path}: {name} names {sorted(unknown)}, which are not operators")
        aliases[f"aclnnop/{name}"] = sorted({header_of[op] for op in expected} - {name})
    return aliases

"""The types of the spec, and its lists of arguments."""

import re
from dataclasses import dataclass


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


def snake_case(name: str) -> str:
    name = re.sub(r"(?<=\d)D(?![a-z])", "d", name)
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name).lower()


def expand_dtypes(words: str) -> tuple[str, ...]:
    found: set[str] = set()
    for word in words.replace("|", " ").split():
        if word not in DTYPES and word not in DTYPE_GROUPS:
            raise ValueError(f"unknown dtype {word!r}")
        found.update([word] if word in DTYPES else expand_dtypes(DTYPE_GROUPS[word]))
    return tuple(name for name in DTYPES if name in found)


_ARGUMENT = re.compile(r"(?:(out|inout) )?(\w+)(\?)? (\w+)(?::([\w|]+))?(?:=(.+))?")
_LITERAL = re.compile(r"-?\d[\d.e-]*|[Tt]rue|[Ff]alse|None|'\w*'|\([-\d, ]*\)")


def _parse_argument(text: str, default_dtypes: str) -> Argument:
    match = _ARGUMENT.fullmatch(" ".join(text.split()))
    if match is None or match[2] not in TYPES:
        raise ValueError(f"cannot read argument {text.strip()!r}")
    role, type_name, optional, name, dtypes, default = match.groups()
    if default is not None and not _LITERAL.fullmatch(default):
        raise ValueError(f"the default of {name} is {default!r}; give a literal value")
    allowed = expand_dtypes(dtypes or default_dtypes)
    return Argument(name, type_name, role or "in", bool(optional), default, allowed)


def split_arguments(text: str) -> list[str]:
    return re.split(r",(?![^(]*\))", text) if text else []


def argument_name(text: str) -> str:
    return re.split("[:=]", text)[0].split()[-1]


def parse_arguments(text: str, default_dtypes: str) -> tuple[Argument, ...]:
    return tuple(_parse_argument(t, default_dtypes) for t in split_arguments(text))

"""Reads the condition of a chip's limit into a tree. docs/chips.md describes the language.

Every value is a number, or unknown: an axis that a tensor lacks, say. A comparison with an unknown
value is false, and so is its opposite. So the tree has no `not`: it is moved into the comparisons.
"""

import ast
import difflib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from spec_arguments import DTYPES, Argument

FORMATS = {
    "NCHW": 0, "NHWC": 1, "ND": 2, "NC1HWC0": 3, "FRACTAL_Z": 4, "HWCN": 16, "NDHWC": 27, "NZ": 29,
    "NCDHW": 30, "NDC1HWC0": 32, "FRACTAL_Z_3D": 33, "NC": 35, "NCL": 47,
}  # fmt: skip

# As in chips/attention_sizes.h.
SIZES = ("batch", "heads", "kv_heads", "query_length", "key_length", "head_size", "value_head_size")
ANY_TENSOR = "any_tensor"


@dataclass(frozen=True)
class Fact:
    """Something about a call, which the function given_<what> of chips/given.h finds."""

    what: str
    argument: str  # for the fact "attention", one of SIZES
    member: int | None = None  # of a list; with None, each in turn
    index: int = 0  # of an axis or an item


@dataclass(frozen=True)
class Arithmetic:
    operator: str
    left: "Number"
    right: "Number"


Number = Fact | Arithmetic | float


@dataclass(frozen=True)
class Comparison:
    operator: str
    left: Number
    right: Number


@dataclass(frozen=True)
class TextIs:
    argument: str
    text: str
    is_equal: bool


@dataclass(frozen=True)
class Junction:
    """With no parts, `and` is true and `or` is false."""

    operator: str
    parts: tuple["Condition", ...]


Condition = Comparison | TextIs | Junction
ALWAYS = Junction("and", ())

_COMPARISONS = {
    ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=",
}  # fmt: skip
_OPPOSITES = {"==": "!=", "!=": "==", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}
_ARITHMETIC = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.FloorDiv: "//", ast.Mod: "%", ast.Pow: "**",
}  # fmt: skip
_ATTRIBUTES = {
    "dtype": "type", "format": "format", "rank": "number", "size": "number", "itemsize": "number",
    "contiguous": "number",
}  # fmt: skip
_ARRAYS = ("IntArray", "FloatArray", "BoolArray")


def negation(condition: Condition) -> Condition:
    match condition:
        case Comparison(operator, left, right):
            return Comparison(_OPPOSITES[operator], left, right)
        case TextIs(argument, text, is_equal):
            return TextIs(argument, text, not is_equal)
        case Junction(operator, parts):
            return Junction("or" if operator == "and" else "and", tuple(map(negation, parts)))


def _join(operator: str, parts: Iterable[Condition]) -> Condition:
    listed = tuple(parts)
    return listed[0] if len(listed) == 1 else Junction(operator, listed)


def facts(node: Condition | Number) -> Iterator[Fact]:
    match node:
        case Fact():
            yield node
        case TextIs(argument):
            yield Fact("text", argument)
        case Junction(_, parts):
            for part in parts:
                yield from facts(part)
        case Comparison(_, left, right) | Arithmetic(_, left, right):
            yield from facts(left)
            yield from facts(right)


def suggestion(word: str, choices: Iterable[str]) -> str:
    close = difflib.get_close_matches(word, list(choices), n=3)
    return f" (did you mean {' or '.join(close)}?)" if close else ""


class NoSuchArgumentError(ValueError):
    pass


class _Reader:
    def __init__(self, arguments: Sequence[Argument]) -> None:
        self.arguments = {a.name: a for a in arguments}
        self.types = {a.name: a.type for a in arguments}
        if any(a.is_tensor for a in arguments):
            self.types[ANY_TENSOR] = "Tensor"

    def name(self, node: ast.expr) -> str:
        if not isinstance(node, ast.Name):
            raise ValueError(f"cannot read `{ast.unparse(node)}`; an argument's name belongs there")
        name = node.id if node.id in self.types else node.id.removesuffix("_")
        if name not in self.types:
            hint = suggestion(name, [*self.types, *DTYPES, *FORMATS, *SIZES])
            listed = ", ".join(f"{a.type} {a.name}" for a in self.arguments.values())
            raise NoSuchArgumentError(
                f"{name} is no argument{hint}; "
                + (f"it has {listed}" if listed else "a runtime call can only be refused by `True`")
            )
        return name

    def type_of(self, node: ast.expr) -> str | None:
        return self.types.get(node.id) if isinstance(node, ast.Name) else None

    def integer(self, node: ast.expr) -> int:
        try:
            return int(ast.unparse(node))
        except ValueError:
            raise ValueError(f"the index `{ast.unparse(node)}` must be an integer") from None

    def tensor(self, node: ast.expr) -> tuple[str, int | None]:
        if isinstance(node, ast.Subscript):
            name = self.name(node.value)
            if self.types[name] != "TensorList":
                raise ValueError(f"{name} is a {self.types[name]}, and no list of tensors")
            return name, self.integer(node.slice)
        name = self.name(node)
        if self.types[name] not in ("Tensor", "TensorList"):
            raise ValueError(f"{name} is a {self.types[name]}; write `{name}` alone for its value")
        return name, None

    def array(self, node: ast.expr) -> str:
        name = self.name(node)
        if self.types[name] not in _ARRAYS:
            raise ValueError(f"{name} is a {self.types[name]}, and no array of numbers")
        return name

    def word(self, node: ast.Name) -> tuple[Number, str]:
        if node.id not in self.types:
            if node.id in DTYPES:
                return list(DTYPES).index(node.id), "type"
            if node.id in FORMATS:
                return FORMATS[node.id], "format"
            if node.id in SIZES:
                if not {"query", "key", "value", "inputLayout"} <= self.types.keys():
                    raise NoSuchArgumentError(
                        f"{node.id} needs the arguments query, key, value and inputLayout; "
                        "use a tensor's shape"
                    )
                return Fact("attention", node.id), "number"
        name = self.name(node)
        if self.types[name].endswith(("Tensor", "List", "Array", "String")):
            raise ValueError(
                f"{name} is a {self.types[name]}, and no number; write such as `{name} is not None`"
            )
        return Fact("value", name), "type" if self.types[name] == "DType" else "number"

    def function(self, name: str, operands: list[ast.expr]) -> Number:
        match name, operands:
            case "len", [ast.Attribute(owner, "shape")]:
                return Fact("rank", *self.tensor(owner))
            case "len", [operand] if self.types[self.name(operand)].endswith(("List", "Array")):
                return Fact("length", self.name(operand))
            case "min" | "max" | "sum", [operand]:
                return Fact(name, self.array(operand))
            case "min" | "max", [left, right]:
                return Arithmetic(name, self.number(left), self.number(right))
        raise ValueError("the functions are len of a list or array, and min, max and sum")

    def value(self, node: ast.expr) -> tuple[Number, str]:
        """The value, and whether it is a number, a type or a format."""
        match node:
            case ast.Constant(int() | float() as number):
                return number + 0, "number"
            case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as number)):
                return -number, "number"
            case ast.Name():
                return self.word(node)
            case ast.Attribute(owner, what) if what in _ATTRIBUTES:
                return Fact(what, *self.tensor(owner)), _ATTRIBUTES[what]
            case ast.Attribute():
                raise ValueError(
                    f"cannot read `{ast.unparse(node)}` as a number; a tensor has shape[i], "
                    f"strides[i], {', '.join(_ATTRIBUTES)}"
                )
            case ast.Subscript(ast.Attribute(owner, "shape" | "strides" as what), index):
                return Fact(what, *self.tensor(owner), self.integer(index)), "number"
            case ast.Subscript(owner, index):
                return Fact("item", self.array(owner), None, self.integer(index)), "number"
            case ast.BinOp(left, operator, right) if type(operator) in _ARITHMETIC:
                sign = _ARITHMETIC[type(operator)]
                return Arithmetic(sign, self.number(left), self.number(right)), "number"
            case ast.Call(ast.Name(name), operands, []):
                return self.function(name, operands), "number"
        raise ValueError(f"cannot read `{ast.unparse(node)}`; see docs/chips.md")

    def number(self, node: ast.expr) -> Number:
        value, kind = self.value(node)
        if kind != "number":
            raise ValueError(f"`{ast.unparse(node)}` is a {kind}, and no number")
        return value

    def sequence(self, node: ast.expr) -> tuple[Number, list[Number]] | None:
        """The length and the items of a shape, an array or a tuple."""
        if isinstance(node, ast.Tuple | ast.List):
            return len(node.elts), [self.number(item) for item in node.elts]
        if isinstance(node, ast.Attribute) and node.attr == "shape":
            owner = self.tensor(node.value)
            return Fact("rank", *owner), [Fact("shape", *owner, axis) for axis in range(8)]
        if self.type_of(node) in _ARRAYS:
            name = self.name(node)
            return Fact("length", name), [Fact("item", name, None, i) for i in range(8)]
        return None

    def equality(self, left: ast.expr, right: ast.expr) -> Condition:
        if isinstance(right, ast.Constant) and isinstance(right.value, str):
            if self.types[self.name(left)] != "String":
                raise ValueError(f"{self.name(left)} is no String")
            return TextIs(self.name(left), right.value, is_equal=True)
        first, second = self.sequence(left), self.sequence(right)
        if first and second:
            items = [Comparison("==", a, b) for a, b in zip(first[1], second[1], strict=False)]
            parts: list[Condition] = [*items]
            if isinstance(first[0], Fact) and isinstance(second[0], Fact):
                ends = (Comparison("<=", first[0], i) for i in range(len(items)))
                parts = [Junction("or", pair) for pair in zip(ends, items, strict=True)]
            return Junction("and", (Comparison("==", first[0], second[0]), *parts))
        (a, kind), (b, other_kind) = self.value(left), self.value(right)
        if kind != other_kind:
            raise ValueError(
                f"`{ast.unparse(left)}` is a {kind}, but `{ast.unparse(right)}` is a {other_kind}"
            )
        return Comparison("==", a, b)

    def comparison(self, left: ast.expr, operator: ast.cmpop, right: ast.expr) -> Condition:
        match operator, right:
            case ast.NotEq(), _:
                return negation(self.equality(left, right))
            case ast.NotIn(), _:
                return negation(self.comparison(left, ast.In(), right))
            case ast.IsNot(), _:
                return negation(self.comparison(left, ast.Is(), right))
            case ast.Eq(), _:
                return self.equality(left, right)
            case ast.Is(), ast.Constant(None):
                return Comparison("==", Fact("present", self.name(left)), 0)
            case ast.In(), ast.Tuple(items) | ast.List(items):
                return _join("or", (self.equality(left, item) for item in items))
            case ast.In() | ast.Is(), _:
                raise ValueError("`in` needs a tuple, such as (float16,), and `is` needs None")
        return Comparison(_COMPARISONS[type(operator)], self.number(left), self.number(right))

    def condition(self, node: ast.expr) -> Condition:
        match node:
            case ast.Constant(True):
                return ALWAYS
            case ast.BoolOp(operator, parts):
                word = "and" if isinstance(operator, ast.And) else "or"
                return Junction(word, tuple(map(self.condition, parts)))
            case ast.UnaryOp(ast.Not(), operand):
                return negation(self.condition(operand))
            case ast.Compare(first, operators, others):
                return _join("and", map(self.comparison, [first, *others], operators, others))
        return Comparison("!=", self.number(node), 0)


def read_condition(text: str, arguments: Sequence[Argument]) -> Condition:
    try:
        tree = ast.parse(text.strip(), mode="eval")
    except SyntaxError as error:
        raise ValueError(f"cannot read `{text}`: {error.msg}") from None
    return _Reader(arguments).condition(tree.body)

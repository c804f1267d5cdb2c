"""Calls as plain values, what a limit's condition says of one, and a search for one."""

import itertools
import math
import random
from typing import NamedTuple

from limit_conditions import ANY_TENSOR, FORMATS, Arithmetic, Comparison, Junction, TextIs, facts
from limit_reasoning import evaluate, holds
from spec_arguments import DTYPES

TYPES = list(DTYPES)
BYTES = dict(zip(TYPES, [1, 1, 1, 2, 2, 4, 4, 8, 8, 2, 2, 4, 8, 8, 16, 4, 1, 1, 1], strict=True))
LAYOUTS = ("BNSD", "BSND", "BSH", "TND")


class Tensor(NamedTuple):
    dtype: str = "float16"
    shape: tuple = (2, 2)
    format: int = FORMATS["ND"]
    order: str = "rows"  # or "columns", or "gaps"

    @property
    def strides(self):
        if self.order == "columns":
            return [math.prod(self.shape[:axis]) for axis in range(len(self.shape))]
        step = 2 if self.order == "gaps" else 1
        return [step * math.prod(self.shape[axis + 1 :]) for axis in range(len(self.shape))]

    def facts(self):
        dense = zip(self.shape, self.strides, self._replace(order="rows").strides, strict=True)
        return {
            "dtype": TYPES.index(self.dtype),
            "itemsize": BYTES[self.dtype],
            "format": self.format,
            "rank": len(self.shape),
            "size": math.prod(self.shape),
            "contiguous": 0 in self.shape or all(n == 1 or a == b for n, a, b in dense),
            "shape": self.shape,
            "strides": self.strides,
        }


def usual(argument):
    tensor = Tensor("float16" if "float16" in argument.dtypes else argument.dtypes[0])
    values = {"Tensor": tensor, "TensorList": [tensor], "String": "BNSD", "DType": "float16"}
    return values.get(argument.type, [1] if argument.type.endswith(("List", "Array")) else 1)


def item(sequence, index):
    return sequence[index] if -len(sequence) <= index < len(sequence) else None


def members(value):
    return value if isinstance(value, list) else [] if value is None else [value]


def attention_sizes(call):
    """By their names in a condition, leaving out those that the call does not give."""
    letters = (call["inputLayout"] or "").partition("_")[0]
    query, key, value = (item(members(call[name]), 0) for name in ("query", "key", "value"))
    q, k, v = (
        dict(zip(letters, x.shape, strict=True)) if x and len(x.shape) == len(letters) else {}
        for x in (query, key, value)
    )

    def ratio(a, b):
        return a / b if a is not None and b else None

    def positive(name):
        return call[name] if call.get(name, 0) > 0 else None

    heads, kv_heads = q.get("N", positive("headNum")), positive("numKeyValueHeads")
    size = q.get("D", ratio(q.get("H"), heads))
    sizes = {"batch": q.get("B"), "heads": heads, "query_length": q.get("S"), "head_size": size}
    if call.get("blockTable"):
        sizes["kv_heads"], shape = kv_heads or heads, value.shape if value else ()
        by_rank = {3: ratio(item(shape, 2), sizes["kv_heads"]), 5: math.prod(shape[2::2])}
        sizes["value_head_size"] = by_rank.get(len(shape), item(shape, -1))
    else:
        sizes["key_length"] = k.get("S")
        sizes["kv_heads"] = kv_heads or k.get("N", ratio(k.get("H"), size))
        sizes["value_head_size"] = v.get("D", ratio(v.get("H"), sizes["kv_heads"]))
    return sizes


def answer(fact, call, member):
    if fact.what == "attention":
        return attention_sizes(call).get(fact.argument)
    value = call[fact.argument]
    listed = members(value)
    if fact.what in ("text", "value"):
        return TYPES.index(value) if fact.what == "value" and value in TYPES else value
    if fact.what in ("present", "length"):
        return len(listed) if fact.what == "length" else bool(listed)
    if fact.what == "item":
        return item(listed, fact.index)
    if fact.what in ("min", "max", "sum"):
        return {"min": min, "max": max, "sum": sum}[fact.what](listed) if listed else None
    each = member if isinstance(value, list) else 0
    tensor = item(listed, each if fact.member is None else fact.member)
    found = tensor and tensor.facts()[fact.what]
    return item(found, fact.index) if tensor and fact.what in ("shape", "strides") else found


def readings(condition, call):
    """The values of its facts, for each tensor and each member that it is tried on."""
    asked = set(facts(condition))
    names = {fact.argument for fact in asked}
    tensors = (x for value in call.values() for x in members(value) if isinstance(x, Tensor))
    lists = (members(call.get(name)) for name in names)
    longest = max([1, *(len(each) for each in lists if each and isinstance(each[0], Tensor))])
    for tensor in tensors if ANY_TENSOR in names else [None]:
        for member in range(longest if any(f.member is None for f in asked) else 1):
            values = {fact: answer(fact, call | {ANY_TENSOR: tensor}, member) for fact in asked}
            yield {fact: value for fact, value in values.items() if value is not None}


def meets(condition, call):
    return any(holds(condition, values) for values in readings(condition, call))


def distance(condition, values):
    """0 if it holds. An unknown value is farther than a wrong one."""
    if isinstance(condition, Junction):
        parts = [distance(part, values) for part in condition.parts]
        return sum(parts) if condition.operator == "and" else min(parts)
    is_unknown = isinstance(condition, Comparison) and math.isnan(evaluate(condition, values))
    return 0 if holds(condition, values) else 1 + is_unknown / 2


def constants(node):
    if isinstance(node, Junction):
        return [each for part in node.parts for each in constants(part)]
    if isinstance(node, Comparison | Arithmetic):
        is_constant = not list(facts(node))
        return [evaluate(node, {})] if is_constant else constants(node.left) + constants(node.right)
    return [node.text] if isinstance(node, TextIs) else [node] * isinstance(node, int | float)


class Search:
    """Changes one thing that the condition asks about at a time, and keeps what is no worse."""

    def __init__(self, condition, arguments):
        self.condition, self.arguments = condition, {a.name: a for a in arguments}
        self.random = random.Random(0)
        found = constants(condition)
        self.texts = [*LAYOUTS, *(each for each in found if isinstance(each, str))]
        numbers = [each for each in found if not isinstance(each, str)]
        self.numbers = [1, 2, 3, *(n + step for n in numbers for step in (-1, 0, 0, 1, n))]
        self.numbers += [a * b for a, b in itertools.pairwise(numbers)]
        self.sizes = [int(n) for n in self.numbers if 0 <= n < 2**33]

    def tensor(self, tensor, fact):
        choose, shape = self.random.choice, list(tensor.shape)
        if fact.what in ("dtype", "itemsize"):
            return tensor._replace(dtype=choose(TYPES))
        if fact.what == "format":
            return tensor._replace(format=choose(list(FORMATS.values())))
        if fact.what in ("contiguous", "strides") and choose([True, False]):
            return tensor._replace(order=choose(["rows", "columns", "gaps"]))
        if fact.what == "rank" or not shape or choose([True, False, False]):
            return tensor._replace(shape=(*shape, *[choose([1, 2])] * 9)[: choose(range(10))])
        is_named = fact.what == "shape" and item(shape, fact.index) is not None
        shape[fact.index if is_named else choose(range(len(shape)))] = choose(self.sizes)
        return tensor._replace(shape=tuple(shape)) if math.prod(shape) < 2**50 else tensor

    def changed(self, call, fact):
        choose, name = self.random.choice, fact.argument
        if fact.what == "attention":
            names = ["query", "query", "key", "value", "headNum", "numKeyValueHeads", "inputLayout"]
            name = choose([each for each in names if each in call])
        elif name == ANY_TENSOR:
            name = choose([a.name for a in self.arguments.values() if a.is_tensor])
        argument = self.arguments[name]
        value = usual(argument) if call[name] in (None, []) else call[name]
        if fact.what == "present":
            value = None if argument.optional and call[name] is not None else value
        elif fact.what == "length" or (isinstance(value, list) and choose(range(8)) == 0):
            value = (value * 5000)[: choose(self.sizes if fact.what == "length" else [1, 2, 3, 8])]
        elif isinstance(value, list):
            at = choose(range(len(value)))
            new = self.tensor(value[at], fact) if argument.is_tensor else int(choose(self.numbers))
            value = [
                *value[:at],
                new % 2 if argument.type == "BoolArray" else new,
                *value[at + 1 :],
            ]
        elif argument.is_tensor:
            value = self.tensor(value, fact)
        else:
            whole = [int(n) for n in self.numbers if argument.type != "int8_t" or abs(n) < 128]
            choices = {"String": self.texts, "DType": TYPES[:-1], "bool": [0, 1]}
            value = choose(
                choices.get(argument.type, whole if "int" in argument.type else self.numbers)
            )
        return call | {name: value}

    def witness(self, attempts=40):
        """None if it finds no call that meets the condition."""
        asked = list(facts(self.condition))
        for _ in range(attempts):
            call = {a.name: None if a.optional else usual(a) for a in self.arguments.values()}
            nearest, trial = math.inf, call
            for _ in range(1000):
                found = (distance(self.condition, v) for v in readings(self.condition, trial))
                if (gap := min(found, default=math.inf)) <= nearest:
                    call, nearest = trial, gap
                if nearest == 0:
                    return call
                trial = self.changed(call, self.random.choice(asked))
        return None

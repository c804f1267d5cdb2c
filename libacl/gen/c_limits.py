"""The tables that chips/tables.h declares."""

import json
from collections.abc import Iterable, Sequence

from chip_profiles import CHIPS
from limit_conditions import (
    ANY_TENSOR,
    Arithmetic,
    Comparison,
    Condition,
    Fact,
    Junction,
    Number,
    TextIs,
    facts,
)
from limit_tables import Limit, Signatures
from spec_arguments import DTYPES, Argument

MAX_PARAMETERS = 64  # as in chips/given.h

_FUNCTIONS = {
    "//": "quotient_of", "%": "remainder_of", "**": "pow", "min": "min_of", "max": "max_of",
    "!=": "islessgreater",
}  # fmt: skip
_OF_TENSORS = ("dtype", "itemsize", "format", "rank", "size", "contiguous", "shape", "strides")


def _fact(fact: Fact, indices: dict[str, int]) -> str:
    if fact.what == "attention":
        return f"given_attention(call).{fact.argument}"
    owner = f"call, {indices[fact.argument]}"
    if fact.what in _OF_TENSORS:
        owner = f"given_tensor({owner}, {'EACH_MEMBER' if fact.member is None else fact.member})"
    index = f", {fact.index}" if fact.what in ("shape", "strides", "item") else ""
    return f"given_{fact.what}({owner}{index})"


def _expression(node: Condition | Number, indices: dict[str, int]) -> str:
    match node:
        case Fact():
            return _fact(node, indices)
        case TextIs(argument, text, is_equal):
            return f"(given_text_is(call, {indices[argument]}, {_text(text)}) == {int(is_equal)})"
        case Junction(word, parts):
            sign = " && " if word == "and" else " || "
            joined = sign.join(_expression(part, indices) for part in parts)
            return f"({joined or int(word == 'and')})"
        case Arithmetic(sign, left, right) | Comparison(sign, left, right):
            a, b = _expression(left, indices), _expression(right, indices)
            return f"{_FUNCTIONS[sign]}({a}, {b})" if sign in _FUNCTIONS else f"({a} {sign} {b})"
    return repr(float(node))


def _text(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("??", "?\\?")


def _chip_set(chips: Iterable[str]) -> str:
    return hex(sum(1 << CHIPS.index(chip) for chip in set(chips)))


def _types_taken(condition: Condition) -> str:
    """A sentence for each `x.dtype not in (...)`."""
    if not isinstance(condition, Junction):
        return ""
    names, owners = [], set()
    for part in condition.parts if condition.operator == "and" else ():
        match part:
            case Comparison("!=", Fact("dtype", argument), int() as number):
                names.append(list(DTYPES)[number])
                owners.add(argument.replace(ANY_TENSOR, "a tensor"))
    if len(owners) == 1 and len(names) == len(condition.parts):
        return f"For {owners.pop()} it takes {', '.join(names)}. "
    return "".join(map(_types_taken, condition.parts))


def _fix(condition: Condition) -> str:
    asked = {fact.what for fact in facts(condition)}
    if not asked:
        return "on this chip, do without that call"
    if asked == {"dtype"}:
        return "convert to a type that the chip takes, or do this step on the CPU"
    return "change those arguments to what the chip takes, or use another operator"


def _limit(limit: Limit) -> str:
    condition, columns = next(iter(limit.conditions.values())), limit.columns
    note = _types_taken(condition) + columns["note"][0].upper() + columns["note"][1:].rstrip(".")
    toolkit = "" if columns["toolkit"] == "-" else columns["toolkit"]
    texts = limit.code, toolkit, columns["evidence"], note, _fix(condition)
    return (
        f"{{{_chip_set(limit.chips)}, {_chip_set(limit.inferred_chips)}, "
        f"{int(limit.effect == 'wrong')}, {limit.status}, {', '.join(map(_text, texts))}}}"
    )


def _rule(condition: Condition, arguments: Sequence[Argument], functions: dict[str, str]) -> str:
    """All of a Rule but its limit. `functions` has the name of each distinct expression."""
    indices = {a.name: i for i, a in enumerate(arguments)} | {ANY_TENSOR: -1}
    function = functions.setdefault(_expression(condition, indices), f"holds_{len(functions)}")
    shown: dict[int, None] = {}
    for fact in facts(condition):
        names = ["query", "inputLayout"] if fact.what == "attention" else [fact.argument]
        names += {"key_length": ["key"], "value_head_size": ["value"]}.get(fact.argument, [])
        shown |= dict.fromkeys(indices[name] for name in names)
    return f"{function}, {len(shown)}, (const int8_t[]){{{', '.join(map(str, shown)) or 0}}}"


def limit_tables(
    limits: list[Limit], signatures: Signatures, with_evidence: dict[str, set[str]]
) -> str:
    # The first that holds is the verdict. So those that say most come first.
    imposed = [limit for limit in limits if limit.conditions]
    imposed.sort(key=lambda x: (x.effect == "wrong", x.is_general, x.columns["status"] == "-"))
    functions: dict[str, str] = {}
    rules: dict[str, list[str]] = {name: [] for name in sorted(signatures) if signatures[name]}
    absent = ""
    for index, limit in enumerate(imposed):
        for name, condition in limit.conditions.items():
            if name in rules:
                rule = _rule(condition, signatures[name], functions)
                rules[name].append(f"{{&limits[{index}], {rule}}}")
            else:
                absent += f'{{"{name}", &limits[{index}]}}, '
    if max(map(len, signatures.values())) > MAX_PARAMETERS:
        raise SystemExit(f"an operator has more than {MAX_PARAMETERS} arguments; see chips/given.h")
    lines = ['#include "chips/attention_sizes.h"', '#include "chips/tables.h"']
    lines += ["static const Limit limits[] = {", *(f"    {_limit(x)}," for x in imposed), "};"]
    for expression, name in functions.items():
        lines += [f"static bool {name}(const GivenCall *call) {{"]
        lines += ["    (void)call;", f"    return {expression};", "}"]
    lines += ["const ChipOperator chip_operators[] = {"]
    for name, own in rules.items():
        listed = f"(const Rule[]){{{', '.join(own) or '{0}'}}}"
        lines += [f'    {{"{name}", {_chip_set(with_evidence[name])}, {len(own)}, {listed}}},']
    lines += ["};", f"const size_t chip_operator_count = {len(rules)};"]
    return "\n".join([*lines, f"const AbsentCall absent_calls[] = {{{absent}{{0}}}};", ""])

"""What follows from a limit's condition, without running it."""

import math
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping

from limit_conditions import (
    ANY_TENSOR,
    Arithmetic,
    Comparison,
    Condition,
    Fact,
    Junction,
    Number,
    TextIs,
)
from limit_tables import Known, Limit
from spec_arguments import DTYPES

Values = Mapping[Fact, float | str]

_OPERATORS: dict[str, Callable[[float, float], float]] = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "//": operator.floordiv,
    "%": operator.mod, "**": operator.pow, "min": min, "max": max,
    "==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le, ">": operator.gt,
    ">=": operator.ge,
}  # fmt: skip


def evaluate(node: Number | Comparison, values: Values) -> float:
    """NaN if it is not known."""
    match node:
        case Fact():
            return float(values.get(node, math.nan))
        case Arithmetic(sign, left, right) | Comparison(sign, left, right):
            a, b = evaluate(left, values), evaluate(right, values)
            is_known = not (math.isnan(a) or math.isnan(b) or (sign in ("//", "%") and b == 0))
            return _OPERATORS[sign](a, b) if is_known else math.nan
    return node


def holds(condition: Condition, values: Values) -> bool:
    """Whether it is true of every call that has these values."""
    match condition:
        case Comparison():
            return evaluate(condition, values) == 1
        case TextIs(argument, text, is_equal):
            given = values.get(Fact("text", argument))
            return given is not None and (given == text) == is_equal
        case Junction(word, parts):
            return (all if word == "and" else any)(holds(part, values) for part in parts)


def _calls_seen(known: Known) -> Iterator[tuple[str, Values]]:
    def typed(argument: str, name: str) -> Values:
        number = list(DTYPES).index(name)
        owners = [(argument, None), (argument, 0), (ANY_TENSOR, None)]
        found = {Fact(what, *owner): number for what in ("dtype", "value") for owner in owners}
        return found | {Fact("present", argument): 1}

    yield "it", {}
    certain: dict[Fact, float | str] = {}
    for argument, names in known.types.items():
        certain |= typed(argument, names[0]) if len(names) == 1 else {}
    for argument, names in known.types.items():
        for name in names:
            yield f"{argument} of {name}", {**certain, **typed(argument, name)}


def contradictions(limits: Iterable[Limit], seen: Iterable[Known]) -> Iterator[str]:
    """A line for each limit that refuses what is known to run."""
    by_operator: dict[str, list[Known]] = {}
    for known in seen:
        for name in known.operators:
            by_operator.setdefault(name, []).append(known)
    for limit in limits:
        for name, condition in limit.conditions.items() if limit.effect == "refused" else ():
            for known in by_operator.get(name, []):
                chips = " ".join(chip for chip in limit.chips if chip in known.chips)
                refused = [what for what, values in _calls_seen(known) if holds(condition, values)]
                if chips and refused:
                    yield (
                        f"{limit.place}: {name} on {chips} refuses {refused[0]}, but {known.place} "
                        f"saw that run ({known.columns['evidence']})"
                    )

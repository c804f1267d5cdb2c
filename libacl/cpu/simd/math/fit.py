"""What derive.py and derive_f64.py ask of a polynomial."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Function = Callable[[Any], Any]


@dataclass(frozen=True)
class Fit:
    """Finds the P for which `factor(x) * P(variable(x))` is nearest `target(x)`.

    The error is measured as a fraction of `scale(x)`.
    """

    name: str
    degree: int
    interval: tuple[float, float]
    target: Function
    factor: Function
    variable: Function
    scale: Function
    c_type: str = "float"  # of the terms, for the float32 functions


def heading(script: str) -> str:
    return f"/* Polynomials fitted by {Path(script).name}, lowest power first. */\n#pragma once\n"


def odd(name: str, degree: int, limit: float, function: Function) -> Fit:
    """function(x) = x + x^3 P(x^2)."""
    return Fit(
        name,
        degree,
        (0, limit),
        lambda x: function(x) - x,
        lambda x: x**3,
        lambda x: x * x,
        function,
    )

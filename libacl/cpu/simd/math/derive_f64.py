"""Fits the float64 polynomials: `.venv/bin/python libacl/cpu/simd/math/derive_f64.py`.

Rewrites f64/coefficients.h. Run `./dev format` and `./dev accuracy --float64` afterwards.
"""

from pathlib import Path
from typing import Any

from fit import Fit, Function, heading, odd
from mpmath import mp

POINTS = 80


def power(exponent: int) -> Function:
    return lambda x: x**exponent


def scaled_erfc(x: Any) -> Any:
    return mp.erfc(x) * mp.exp(x * x) * (x + 0.625) / 0.625


FITS = [
    Fit("EXP", 10, (-0.347, 0.347), lambda x: mp.expm1(x) - x, power(2), power(1), mp.expm1),
    Fit("LOG", 6, (0, 0.1716), lambda s: 2 * (mp.atanh(s) - s - s**3 / 3), power(5), power(2),
        lambda s: 2 * s),
    Fit("ERF_SMALL", 12, (0, 1), lambda x: mp.erf(x) - x, power(1), power(2), mp.erf),
    Fit("ERF_LARGE", 17, (1, 6), lambda x: mp.log(mp.erfc(x)), power(0), lambda x: x - 1,
        lambda x: 1 / mp.erfc(x)),
    Fit("ERFC", 23, (0, 26.5), lambda x: scaled_erfc(x) - 1, power(0),
        lambda x: 3 / (x + 3) - 0.5, scaled_erfc),
    odd("SIN", 5, 0.786, mp.sin),
    Fit("COS", 6, (0, 0.786), lambda x: mp.cos(x) - 1, power(2), power(2), mp.cos),
    odd("ASIN", 12, 0.5, mp.asin),
    odd("ATAN", 14, 0.661, mp.atan),
]  # fmt: skip


def solve(fit: Fit) -> tuple[list[float], float]:
    """Least squares at Chebyshev's points. Substituting back finds the lowest power first, so the
    higher ones make up for its rounding."""
    low, high = fit.interval
    shares = ((1 - mp.cospi(mp.mpf(i + 0.5) / POINTS)) / 2 for i in range(POINTS))
    points = [low + (high - low) * share for share in shares]
    count = fit.degree + 1
    rows = [(fit.factor(x) / fit.scale(x), fit.variable(x)) for x in points]
    basis = mp.matrix([[w * v**k for k in reversed(range(count))] for w, v in rows])
    target = mp.matrix([fit.target(x) / fit.scale(x) for x in points])
    q, r = mp.qr(basis, mode="skinny")
    projected = q.T * target
    terms = [0.0] * count
    for i in reversed(range(count)):
        known = mp.fsum(r[i, j] * terms[j] for j in range(i + 1, count))
        terms[i] = float((projected[i] - known) / r[i, i])
    return terms[::-1], float(mp.norm(basis * mp.matrix(terms) - target, mp.inf))


def declaration(fit: Fit) -> str:
    terms, error = solve(fit)
    return (
        f"/* On {list(fit.interval)}, within {error:.1e}. */\n"
        f"static const double {fit.name}_TERMS_F64[] = {{{', '.join(map(repr, terms))}}};\n"
    )


def in_parts(name: str, value: Any, count: int = 2) -> str:
    parts: list[float] = []
    for _ in range(count):
        parts.append(float(value - mp.fsum(parts)))
    return f"static const double {name}_PARTS[] = {{{', '.join(map(repr, parts))}}};"


def main() -> None:
    mp.dps = 80
    constants = [
        "/* Constants as sums, the largest part first. */",
        in_parts("LN2", mp.log(2)),
        in_parts("LOG2E", 1 / mp.log(2)),
        in_parts("LOG10E", 1 / mp.log(10)),
        in_parts("TWO_THIRDS", mp.mpf(2) / 3),
        in_parts("HALF_PI", mp.pi / 2, 3),
    ]
    text = "\n".join([heading(__file__), *map(declaration, FITS), *constants, ""])
    (Path(__file__).parent / "f64/coefficients.h").write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()

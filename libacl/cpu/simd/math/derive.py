"""Fits the polynomials of the vector math: `.venv/bin/python libacl/cpu/simd/math/derive.py`.

Rewrites both coefficients headers. Run `./dev format` and `./dev accuracy` afterwards.
"""

import math
from pathlib import Path
from statistics import NormalDist

import numpy as np
from fit import Fit, Function, heading, odd
from numpy.typing import NDArray

Array = NDArray[np.float64]

POINTS = 1000
ROUNDS = 60


def one(_: float) -> float:
    return 1.0


def same(x: float) -> float:
    return x


def square(x: float) -> float:
    return x * x


def scaled_erfc(x: float) -> float:
    return math.erfc(x) * math.exp(x * x) * (x + 0.75) / 0.75


def log2_of_ratio(s: float) -> float:
    return 2 * math.atanh(s) / math.log(2)


FITS = [
    Fit("EXP", 4, (-0.347, 0.347), lambda x: math.expm1(x) - x, square, same, math.expm1),
    Fit("LOG", 8, (-0.293, 0.4143), lambda x: math.log1p(x) - x, square, same, math.log1p),
    Fit("LOG2_RATIO", 4, (0, 0.1716), log2_of_ratio, same, square, log2_of_ratio, "double"),
    Fit("ERF_SMALL", 6, (0, 1), lambda x: math.erf(x) - x, same, square, math.erf),
    Fit("ERF_LARGE", 6, (1, 4), lambda x: math.log(math.erfc(x)), one, lambda x: x - 1,
        lambda x: 1 / math.erfc(x)),
    Fit("ERFC", 9, (0, 10.27), lambda x: scaled_erfc(x) - 1, one, lambda x: 2 / (x + 2) - 0.5,
        scaled_erfc),
    Fit("BELL", 5, (-0.694, 0.694), lambda x: math.expm1(x / 2), same, same,
        lambda x: math.exp(x / 2)),
    odd("SIN", 2, 0.8, math.sin),
    Fit("COS", 3, (0, 0.8), lambda x: math.cos(x) - 1, square, square, math.cos),
    odd("TAN", 6, 0.8, math.tan),
    odd("ASIN", 4, 0.5, math.asin),
    odd("ATAN", 7, 1, math.atan),
]  # fmt: skip


def inverse_erf_ratio(w: float) -> float:
    """erfinv(x) / x, where w = -log(1 - x^2)."""
    x = math.sqrt(-math.expm1(-w))
    return -NormalDist().inv_cdf(math.exp(-w) / (1 + x) / 2) / math.sqrt(2) / x


INVERSE_ERF_FITS = [
    Fit("ERFINV_NEAR", 10, (0, 6), inverse_erf_ratio, one, lambda w: w - 3, inverse_erf_ratio),
    Fit("ERFINV_FAR", 8, (6, 16), inverse_erf_ratio, one, lambda w: w**0.5 - 3, inverse_erf_ratio),
]


def minimax(basis: Array, target: Array) -> Array:
    """Lawson's method: least squares, with the weight moved to where the error is greatest."""
    weights = np.ones(len(target))
    for _ in range(ROUNDS):
        root = np.sqrt(weights / weights.sum())
        solution = np.linalg.lstsq(basis * root[:, None], target * root, rcond=None)[0]
        error = np.abs(basis @ solution - target)
        weights *= error / error.max() + 1e-3
    return np.asarray(solution, np.float64)


def solve(fit: Fit) -> tuple[list[str], float]:
    """Rounds one coefficient at a time, and fits the later ones to make up for it."""
    low, high = fit.interval
    points = low + (high - low) * (1 - np.cos(np.pi * (np.arange(POINTS) + 0.5) / POINTS)) / 2
    target, factor, variable, scale = (
        np.array([function(x) for x in points])
        for function in (fit.target, fit.factor, fit.variable, fit.scale)
    )
    basis = np.vander(variable, fit.degree + 1, increasing=True) * (factor / scale)[:, None]
    residual = target / scale
    literals = []
    for power in range(fit.degree + 1):
        best = minimax(basis[:, power:], residual)[0]
        rounded = np.float32(best) if fit.c_type == "float" else best
        residual -= float(rounded) * basis[:, power]
        literals.append(str(rounded) + ("F" if fit.c_type == "float" else ""))
    return literals, float(np.abs(residual).max())


def declaration(fit: Fit) -> str:
    literals, error = solve(fit)
    return (
        f"/* On {list(fit.interval)}, within {error:.1e}. */\n"
        f"static const {fit.c_type} {fit.name}_TERMS[] = {{{', '.join(literals)}}};\n"
    )


def normal_tail(x: float) -> float:
    return math.erfc(x / math.sqrt(2)) / 2


def hazard(above: int, below: int, limit: float) -> str:
    """The quotient V for which bell(a) / normal_tail(a) = 2 + a (sqrt(2 pi) - V(a)).

    As in erf.h, the root is a float, and so is the ln 2 by which e^(-a^2 / 2) is reduced. The
    denominator's last coefficient is 1. Each round weighs the errors by the last denominator.
    """
    root, stretch = (
        float(np.float32(math.sqrt(2 * math.pi))),
        math.log(2) / float(np.float32(math.log(2))),
    )
    a = limit * (1 - np.cos(np.pi * (np.arange(POINTS) + 0.5) / POINTS)) / 2
    ratio = np.exp(-a * a / 2 * stretch) / np.array([normal_tail(x) for x in a])
    target = root - (ratio - 2) / a
    powers = np.vander(a, below + 1, increasing=True)
    terms = np.hstack([powers[:, : above + 1], -powers[:, :below] * target[:, None]])
    found, denominator = np.zeros(terms.shape[1]), (a + 2) ** below
    for rounded in range(len(found)):
        for _ in range(3):
            weight = a / ratio / denominator
            rest = target * powers[:, below] - terms[:, :rounded] @ found[:rounded]
            found[rounded:] = minimax(terms[:, rounded:] * weight[:, None], rest * weight)
            denominator = powers @ [*found[above + 1 :], 1]
        found[rounded] = np.float32(found[rounded])
    error = np.abs((terms @ found - target * powers[:, below]) * a / ratio / denominator).max()
    literals = [f"{np.float32(term)!s}F" for term in (*found, 1)]
    return (
        f"/* On [0, HAZARD_LIMIT], within {error:.1e}. */\n#define HAZARD_LIMIT {limit}F\n"
        f"static const float HAZARD_ABOVE_TERMS[] = {{{', '.join(literals[: above + 1])}}};\n"
        f"static const float HAZARD_BELOW_TERMS[] = {{{', '.join(literals[above + 1 :])}}};\n"
    )


def pieces(name: str, function: Function, width: float, count: int = 32, degree: int = 6) -> str:
    """Piece i is a polynomial in the distance from i * width."""

    def piece(middle: float) -> tuple[list[str], float]:
        interval = (max(middle - 0.501 * width, 0), middle + 0.501 * width)
        return solve(Fit(name, degree, interval, function, one, lambda x: x - middle, function))

    fitted, errors = zip(*(piece(i * width) for i in range(count)), strict=True)
    powers = ", ".join(f"{{{', '.join(terms)}}}" for terms in zip(*fitted, strict=True))
    return (
        f"/* By power, then by piece; within {max(errors):.1e}. */\n"
        f"#define {name}_WIDTH {width}F\n"
        f"static const float {name}_PIECES[{degree + 1}][{count}] = {{{powers}}};\n"
    )


def main() -> None:
    tables = pieces("NORMAL_TAIL", normal_tail, 3 / 16), pieces("ERFC", math.erfc, 1 / 8)
    text = "\n".join([heading(__file__), *map(declaration, FITS), hazard(3, 4, 12.0), *tables])
    Path(__file__).with_name("coefficients.h").write_text(text, encoding="utf-8")
    text = "\n".join([heading(__file__), *map(declaration, INVERSE_ERF_FITS)])
    Path(__file__).with_name("erfinv_coefficients.h").write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()

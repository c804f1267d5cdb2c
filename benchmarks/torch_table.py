"""The comparison with PyTorch, as the manual's table and chart."""

import math
import statistics
from dataclasses import dataclass
from html import escape


@dataclass(frozen=True)
class Result:
    name: str
    ours: float  # seconds, in the round with the median speed-up
    theirs: float
    low: float  # the speed-up's quartiles
    high: float
    floor: float
    share: str  # of the machine's limit
    counts_in_mean: bool

    @property
    def speedup(self) -> float:
        return self.theirs / self.ours

    def cells(self) -> list[str]:
        spread = f"{self.speedup:.2f} ({self.low:.2f} to {self.high:.2f})"
        verdict = f"{self.floor:g}" + (", **missed**" if self.speedup < self.floor else "")
        return [self.name, _time(self.ours), _time(self.theirs), spread, verdict, self.share]


def _time(seconds: float) -> str:
    """With at least three digits, so that the speed-up can be worked out from the times."""
    value, unit = (seconds * 1e6, "us") if seconds < 1e-3 else (seconds * 1e3, "ms")
    return f"{value:.{max(0, 2 - math.floor(math.log10(value)))}f} {unit}"


def mean_speedup(results: list[Result]) -> float:
    return statistics.geometric_mean(r.speedup for r in results if r.counts_in_mean)


def _section(title: str, results: list[Result]) -> list[str]:
    return [
        f"## {title}",
        "",
        f"The geometric mean of the speed-ups is **{mean_speedup(results):.2f}**.",
        "",
        "| Row | `npu` | `cpu` | Speed-up (quartiles) | Floor | Share of the limit |",
        "|---|---|---|---|---|---|",
        *(f"| {' | '.join(result.cells())} |" for result in results),
        "",
    ]


def page(isa: str, setting: str, models: list[Result], others: list[Result]) -> str:
    lines = [
        f"# Against PyTorch, on {isa}",
        "",
        "`./dev versus --write` writes this page. [Speed](speed.md) has the method.",
        "",
        setting,
        "",
        *_section("Whole models", models),
        *_section("Single calls, and models in float32", others),
        f"![Each row's speed-up](versus-{isa}.svg)",
    ]
    return "\n".join(lines) + "\n"


def chart(results: list[Result]) -> str:
    """Bars from 1, on a logarithmic axis from 1/2 to 8."""

    def x(speedup: float) -> int:
        return round(430 + 100 * math.log2(min(max(speedup, 0.5), 8)))

    height = 18 * len(results) + 30
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="780" height="{height}"',
        'font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="white"/>',
    ]
    for tick in (0.5, 1, 2, 4, 8):
        parts.append(f'<path d="M{x(tick)} 20V{height}" stroke="#ccc"/>')
        parts.append(f'<text x="{x(tick)}" y="14" text-anchor="middle">{tick:g}x</text>')
    for index, result in enumerate(results):
        y, colour = 32 + 18 * index, "#2a7" if result.speedup >= 1 else "#d54"
        parts += [
            f'<text x="320" y="{y + 4}" text-anchor="end">{escape(result.name)}</text>',
            f'<path d="M{x(1)} {y}H{x(result.speedup)}" stroke="{colour}" stroke-width="12"/>',
            f'<text x="{x(max(result.speedup, 1)) + 6}" y="{y + 4}">{result.speedup:.2f}</text>',
        ]
    return "\n".join([*parts, "</svg>"]) + "\n"

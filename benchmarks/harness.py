"""What the benchmarks share: fair timing, and one way to print a row."""

import platform
import re
import statistics
import time
from collections.abc import Callable
from itertools import repeat
from pathlib import Path

# Does the work so many times, and returns the seconds that it took.
Timer = Callable[[int], float]

ROUNDS = 15
ROUND_SECONDS = 0.05


def cpu_name() -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return model[1] if model else platform.machine()


def timer(work: Callable[[], object]) -> Timer:
    def timed(count: int) -> float:
        start = time.perf_counter()
        for _ in repeat(None, count):
            work()
        return time.perf_counter() - start

    return timed


def require(condition: object, what: str) -> None:
    """Ends the run: a wrong result has no speed."""
    if not condition:
        raise SystemExit(f"wrong result: {what}")


def wait_until_idle() -> None:
    """Waits for threads that spin after their work, for a second at most."""
    for _ in range(50):
        before = time.process_time()
        time.sleep(0.02)
        if time.process_time() - before < 0.001:
            return


def _count_for_a_round(side: Timer) -> int:
    side(1)
    count = 1
    while (seconds := side(count)) < ROUND_SECONDS / 4:
        count *= 4
    return max(1, round(count * ROUND_SECONDS / seconds))


def _duration(seconds: float) -> str:
    return f"{seconds * 1e6:.2f} us" if seconds < 1e-3 else f"{seconds * 1e3:.2f} ms"


def report(title: str, figures: str, value: float, at_most: float) -> None:
    verdict = "met" if value <= at_most else "MISSED"
    print(f"{title}\n    {figures}; target at most {at_most:g}: {verdict}", flush=True)


def take_turns(ours: Timer, theirs: Timer, rounds: int = ROUNDS) -> tuple[list[float], list[float]]:
    """Each side's seconds a job, round by round. They take turns to go first."""
    counts = {side: _count_for_a_round(side) for side in (ours, theirs)}
    times: dict[Timer, list[float]] = {ours: [], theirs: []}
    for index in range(rounds):
        for side in (theirs, ours) if index % 2 else (ours, theirs):
            wait_until_idle()
            if counts[side] > 1:
                side(max(1, counts[side] // 4))  # wakes its threads and fills the caches
            times[side].append(side(counts[side]) / counts[side])
    return times[ours], times[theirs]


def median_round(first: list[float], second: list[float]) -> tuple[float, float]:
    """Both figures of the round with the median ratio, so that they and the ratio agree."""
    return sorted(zip(first, second, strict=True), key=lambda pair: pair[0] / pair[1])[
        len(first) // 2
    ]


def compare(title: str, ours: Timer, theirs: Timer, *, rival: str, at_most: float) -> None:
    """Prints the median and quartiles of our time over theirs."""
    our_times, their_times = take_turns(ours, theirs)
    ratios = [a / b for a, b in zip(our_times, their_times, strict=True)]
    low, _, high = statistics.quantiles(ratios)
    our_time, their_time = median_round(our_times, their_times)
    ratio = our_time / their_time
    figures = (
        f"pyacl {_duration(our_time)}, {rival} {_duration(their_time)}, "
        f"ratio {ratio:.2f} ({low:.2f} to {high:.2f})"
    )
    report(title, figures, ratio, at_most)

"""Planted mistakes in PyTorch programs, which test_mistakes.py runs in one checked process.

Each other module here holds the cases of one topic:

    @mistake("stream-race")
    def side_stream_does_not_wait(mended):
        x = torch.ones(1000, device="npu") * 2  # earlier
        if mended:
            side.wait_stream(torch.npu.current_stream())
        with torch.npu.stream(side):
            x + 1  # found

It must give one finding at each line marked `found`, and none when it is mended. A line marked
`earlier` must be that of the other access, and one marked `backward` or `replay` that origin of the
first. A `@correct` case takes no flag, and must give none.
"""

import inspect
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module

CASES = {}


@dataclass
class Case:
    function: Callable
    kind: str | None = None
    fix: str = ""
    needs_queue: bool = False

    def marked(self, word):
        lines, first = inspect.getsourcelines(self.function)
        file = self.function.__code__.co_filename
        return [[file, n] for n, line in enumerate(lines, first) if line.endswith(f"# {word}\n")]


def _add(case):
    topic = case.function.__module__.rpartition(".")[2]
    CASES[f"{topic}.{case.function.__name__}"] = case
    return case.function


def mistake(kind, fix="", needs_queue=False):
    """The finding's fix must contain `fix`. Some are mistakes only behind the wheel's queue."""
    return lambda function: _add(Case(function, kind, fix, needs_queue))


def correct(function):
    return _add(Case(function))


def all_cases():
    for module in pkgutil.iter_modules(__path__):
        if module.name != "__main__":
            import_module(f"{__name__}.{module.name}")
    return CASES

"""Turns recorded stacks (libacl/check/sites/site.h) into source lines, and picks the user's."""

import os
import re
import subprocess
from collections import defaultdict
from collections.abc import Iterable
from itertools import takewhile
from typing import NamedTuple

from pyacl.check import owners
from pyacl.check.records import Json

_ADDRESS = re.compile(r"^0x[0-9a-f]+\n", re.MULTILINE)
_SOURCE_LINE = re.compile(r"(.+):([1-9]\d*)(?: \(discriminator \d+\))?")


class Frame(NamedTuple):
    """A Python frame has no module. A native one has a file only with debug information."""

    file: str | None = None
    line: int | None = None
    function: str | None = None
    module: str | None = None
    offset: int | None = None

    @property
    def is_users(self) -> bool:
        return not any(owners.is_library(path) for path in (self.module, self.file) if path)

    @property
    def is_packages(self) -> bool:
        return self.module is None and owners.is_package(self.file or "")

    @property
    def place(self) -> str | None:
        if self.file is not None:
            return f"{self.file}:{self.line}"
        return None if self.module is None else f"{self.module}+{self.offset:#x}"


def headline(stack: list[Frame]) -> Frame:
    """The innermost line of the user's; or else the best that there is."""
    users = [frame for frame in stack if frame.is_users]
    with_lines = [frame for frame in users if frame.file is not None]
    others = [frame for frame in stack if not owners.is_plumbing(frame.module or frame.file or "")]
    packages = [frame for frame in stack if frame.is_packages]
    return next(iter(with_lines or users or packages or others or stack), Frame())


def inside_package(stack: list[Frame]) -> Frame | None:
    """The innermost line of an installed package, if the headline led to one."""
    outer = headline(stack)
    return next((f for f in takewhile(lambda f: f is not outer, stack) if f.is_packages), None)


def _addr2line(module: str, offsets: list[int]) -> list[str]:
    """For each offset, pairs of lines: a function and its place, inlined ones first."""
    try:
        output = subprocess.run(
            ["addr2line", "--addresses", "--functions", "--inlines", "--demangle", "-e", module],
            input="".join(f"{offset:#x}\n" for offset in offsets).encode(),
            capture_output=True,
            env=os.environ | {"DEBUGINFOD_URLS": ""},  # no waiting for a server
            check=False,
        ).stdout
    except OSError:
        output = b""
    answers = _ADDRESS.split(os.fsdecode(output))[1:]
    return answers if len(answers) == len(offsets) else [""] * len(offsets)


def _frames_of(answer: str, module: str, offset: int) -> list[Frame]:
    frames = []
    lines = answer.split("\n")
    for function, place in zip(lines[::2], lines[1::2], strict=False):
        match = _SOURCE_LINE.fullmatch(place)
        file, line = (os.path.normpath(match[1]), int(match[2])) if match else (None, None)
        frames.append(Frame(file, line, None if function == "??" else function, module, offset))
    return frames or [Frame(module=module, offset=offset)]


def inner_native_frames(site: Json) -> list[Json]:
    """Those called by the innermost Python frame, or all if there is none."""
    if not site["python"]:
        return list(site["native"])
    return list(
        takewhile(lambda frame: not owners.is_python(frame["module"] or ""), site["native"])
    )


class Symbols:
    def __init__(self) -> None:
        self._known: dict[tuple[str, int], list[Frame]] = {}

    def learn(self, sites: Iterable[Json]) -> None:
        """Looks up all their new addresses, with one run of addr2line for each module."""
        wanted = defaultdict[str, set[int]](set)
        for site in sites:
            for frame in inner_native_frames(site):
                module, offset = frame["module"], frame["offset"]
                if (
                    module
                    and (module, offset) not in self._known
                    and owners.is_worth_naming(module)
                ):
                    wanted[module].add(offset)
        for module, unordered in wanted.items():
            offsets = sorted(unordered)
            for offset, answer in zip(offsets, _addr2line(module, offsets), strict=True):
                self._known[module, offset] = _frames_of(answer, module, offset)

    def stack(self, site: Json) -> list[Frame]:
        """Innermost first, with Python's frames in place of the interpreter's."""
        stack: list[Frame] = []
        for frame in inner_native_frames(site):
            module, offset = frame["module"] or None, frame["offset"]
            stack += self._known.get((module or "", offset), [Frame(module=module, offset=offset)])
        return stack + [Frame(f["file"], f["line"], f["function"]) for f in site["python"]]

"""Runs each case of each tests/runtime/c program that uses harness.h, in a process of its own."""

import functools
import re

import pytest

from support import toolkit

SOURCES = sorted((toolkit.ROOT / "tests/runtime/c").glob("*.c"))
MARKS = {
    "small_stacks_for_every_rank": pytest.mark.unsanitized("they need larger stacks"),
    "small_stacks_for_every_thread": pytest.mark.unsanitized("they need larger stacks"),
    "fork_before_init_while_another_thread_is_inside_calls": pytest.mark.unsanitized(
        "the child of a process with threads may start none", only="thread"
    ),
}
CASES = [
    pytest.param(source, case, id=f"{source.stem}-{case}", marks=MARKS.get(case, ()))
    for source in SOURCES
    for case in re.findall(r"^CASE\((\w+)\)", source.read_text(encoding="utf-8"), re.MULTILINE)
]


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("c_programs")
    return functools.cache(lambda source: toolkit.compile_c([source], folder / source.stem))


@pytest.mark.parametrize(("source", "case"), CASES)
def test_case(program, source, case):
    toolkit.run([program(source), case])

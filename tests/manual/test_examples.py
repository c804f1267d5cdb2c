"""Runs the manual's blocks of sh, console and python. docs/testing.md has the rules."""

import re

import pytest

from manual import reader
from manual.pages import BLOCKS
from support.toolkit import compile_c


def case(block):
    return pytest.param(
        block, id=str(block), marks=[pytest.mark.with_wheel] * block.needs_the_wheel
    )


@pytest.mark.unsanitized("a shell starts compilers and programs alike")
@pytest.mark.parametrize("block", [case(block) for block in BLOCKS if block.runs])
def test_the_example_runs(block, tmp_path, tmp_path_factory):
    reader.furnish(tmp_path, block.files)
    commands = [reader.make_commands(tmp_path_factory.mktemp("commands"))]
    if block.needs_the_wheel:
        commands.insert(0, reader.borrow_the_wheel(tmp_path / "npu"))
    if "./app" in block.text and "-o app" not in block.text:
        compile_c([tmp_path / "app.c"], tmp_path / "app")

    script, shown = block.text, []
    if block.language == "python":
        (tmp_path / "example.py").write_text(block.text, encoding="utf-8")
        script = "pyacl run python example.py"
    elif block.language == "console":
        script, shown = reader.split_console(block.text)
    result = reader.type_in(script, tmp_path, commands, HOME=str(tmp_path))

    shows_a_failure = re.search(r"Error: |^  fix: ", "\n".join(shown), re.MULTILINE)
    assert (result.returncode != 0) == bool(shows_a_failure), result.stdout
    missing = reader.first_missing(shown, result.stdout, numbers_vary=block.note == "numbers vary")
    assert missing is None, result.stdout


@pytest.mark.parametrize(
    ("shown", "numbers_vary", "missing"),
    [
        (["a ... 12", "c"], False, None),
        (["c", "a"], False, "a"),
        (["b 13"], False, "b 13"),
        (["b 1.5"], True, None),
        (["d 12"], True, "d 12"),
    ],
)
def test_shown_output_is_compared(shown, numbers_vary, missing):
    assert reader.first_missing(shown, "a b  12\nc\n", numbers_vary=numbers_vary) == missing

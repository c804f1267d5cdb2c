"""Samples what `./dev accuracy` can measure in full."""

import re
import subprocess

import pytest

from support.toolkit import BUILD, ROOT


def accuracy(*arguments):
    command = [BUILD / "tests/operators/accuracy/accuracy", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("options", [["--step", "4099"], ["--step", "200000", "--float64"]])
def test_every_function_is_within_the_bound_that_the_manual_states(options):
    manual = (ROOT / "docs" / "accuracy.md").read_text(encoding="utf-8")
    stated = dict(re.findall(r"^\| `(\w+)` \| ([\d.]+) \|", manual, re.MULTILINE))
    result = accuracy(*options)
    assert result.returncode == 0, result.stdout
    rows = re.findall(r"^(\w+) +\w+ +([\d.]+) ULP, within ([\d.]+),", result.stdout, re.MULTILINE)
    assert {name: bound for name, _, bound in rows} == stated
    # Rounding alone costs half an ULP, so less would mean that nothing was measured.
    assert all(float(error) >= 0.499 for _, error, _ in rows)


@pytest.mark.parametrize("arguments", [["erfx"], ["--step", "0"], ["--step", "7x"], ["--step"]])
def test_bad_arguments_are_named(arguments):
    result = accuracy(*arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert f"'{arguments[-1]}'" in result.stderr

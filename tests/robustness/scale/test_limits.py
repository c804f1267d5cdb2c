"""Runs each case of limits.c in a process of its own."""

import re
from pathlib import Path

import pytest

from support.toolkit import compile_c, run

pytestmark = pytest.mark.unsanitized("its shadow memory fits under no cap")

SOURCE = Path(__file__).with_name("limits.c")


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return compile_c([SOURCE], tmp_path_factory.mktemp("limits") / "limits")


@pytest.mark.parametrize("case", re.findall(r"^CASE\((\w+)\)", SOURCE.read_text(), re.MULTILINE))
def test_case(program, case, tmp_path):
    run([program, case], cwd=tmp_path)

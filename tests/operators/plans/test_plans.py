"""Runs each case of main.c, which tests libacl/plan/ from the inside."""

import re
import signal
from pathlib import Path

import pytest

from support import toolkit

SOURCE = Path(__file__).with_name("main.c").read_text(encoding="utf-8")
CASES = re.findall(r"^CASE\((\w+)\)", SOURCE, re.MULTILINE)


def run(case, **options):
    return toolkit.run([toolkit.BUILD / "tests/operators/plans/plans", case], **options)


@pytest.mark.parametrize("case", [c for c in CASES if not c.startswith(("crash", "poisoned"))])
def test_case(case):
    run(case)


@pytest.mark.parametrize("case", [case for case in CASES if case.startswith("crash")])
def test_an_undeclared_access_cannot_pass(case):
    result = run(case, check=False)
    assert result.returncode in (-signal.SIGSEGV, -signal.SIGBUS) or "SEGV" in result.stderr


@pytest.mark.skipif(toolkit.SANITIZER != "address", reason="needs the address sanitizer's build")
def test_a_dead_temporary_is_poisoned():
    assert "use-after-poison" in run("poisoned_once_dead", check=False).stderr

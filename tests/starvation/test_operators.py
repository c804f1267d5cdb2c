"""The operators' own tests, in a pytest of their own under plugin.py."""

import re
import sys

import pytest

from starvation import ENVIRONMENT
from toolkit import ROOT, run


def run_starved(*arguments):
    command = [sys.executable, "-P", "-m", "pytest", "-q", "-p", "no:cacheprovider"]
    result = run(
        [*command, "-p", "starvation.plugin", *arguments], ENVIRONMENT, cwd=ROOT, timeout=3600
    )
    refused, passed = re.search(
        r"refused (\d+)\n.*?(\d+) passed", result.stdout, re.DOTALL
    ).groups()
    print(f"{refused} requests were refused in {passed} tests")
    assert int(refused) > int(passed)


def test_some_of_each_family():
    run_starved("tests/starvation/each_family.py")


@pytest.mark.long
@pytest.mark.parametrize("folder", ["operators", "single"])
def test_all_their_tests(folder):
    run_starved(f"tests/{folder}")

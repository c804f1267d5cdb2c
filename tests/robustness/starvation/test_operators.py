"""The operators' own tests, in a pytest of their own under plugin.py."""

import re
import sys

import pytest

from robustness.starvation import ENVIRONMENT
from support.toolkit import ROOT, TWO_PHASE_TESTS, run


def run_starved(*arguments):
    command = [sys.executable, "-P", "-m", "pytest", "-q", "-p", "no:cacheprovider"]
    result = run(
        [*command, "-p", "robustness.starvation.plugin", *arguments],
        ENVIRONMENT,
        cwd=ROOT,
        timeout=3600,
    )
    refused, passed = re.search(
        r"refused (\d+)\n.*?(\d+) passed", result.stdout, re.DOTALL
    ).groups()
    print(f"{refused} requests were refused in {passed} tests")
    assert int(refused) > int(passed)


def test_some_of_each_family():
    run_starved("tests/robustness/starvation/each_family.py")


@pytest.mark.long
@pytest.mark.parametrize(
    "tests", [TWO_PHASE_TESTS, ["tests/operators/single"]], ids=["operators", "single"]
)
def test_all_their_tests(tests):
    run_starved(*tests)

"""Fails a test in which the wheel computes on the CPU, or a cure acts, unless the test names it:

    @pytest.mark.cpu_fallback("aten::logit")
    @pytest.mark.cure("gelu-tanh")

The wheel warns once a process for each operator, so only the first test to use one is caught.

A cure that a test names must print its line exactly once; a test that runs a program copies that
program's standard error to its own. test_cures.py runs these tests again with PYACL_CURES=off,
where each cure must have a test that fails.

Other releases of the wheel than the pinned one have other faults, so there only results count.
"""

import os
import re
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

os.environ["PYACL_DEVICE_COUNT"] = "2"
os.environ["PYACL_DEVICE_MEMORY"] = "2G"

# Either of these would silence the warning.
for name in ("TORCH_NPU_DISABLED_WARNING", "RANK"):
    os.environ.pop(name, None)

FALLBACK = re.compile(r"CAUTION: The operator '?([\w:.]*\w).*run on the CPU")
NOTICE = re.compile(r"^pyacl: a chip will differ: .* \[([\w-]+), seen with .*\]$", re.MULTILINE)
CURES_ARE_OFF = os.environ.get("PYACL_CURES") == "off"
needed_cures = set()
ROOT = Path(__file__).resolve().parents[3]
PINS = (ROOT / "requirements/torch-npu.txt").read_text("utf-8").split()
IS_PINNED_RELEASE = f"torch-npu=={version('torch-npu').partition('+')[0]}" in PINS


def marked(item, name):
    return {argument for mark in item.iter_markers(name) for argument in mark.args}


def pytest_configure(config):
    config.addinivalue_line("markers", "cpu_fallback(*operators): these may run on the CPU")
    config.addinivalue_line("markers", "cure(*names): these cures act, and say so")
    config.addinivalue_line("markers", "every_release: ./dev test-wheels runs it too")
    if config.getoption("capture") != "fd":
        raise pytest.UsageError("CPU fallbacks are found in captured output; use -rP to see it")


def pytest_runtest_setup(item):
    if CURES_ARE_OFF and marked(item, "cure") <= needed_cures:
        pytest.skip("its cure is already known to be needed")
    if module := sys.modules.get("pyacl_torch_npu.notices"):
        module.said.clear()


def pytest_terminal_summary(terminalreporter):
    if CURES_ARE_OFF:
        terminalreporter.write_line(f"needed cures: {' '.join(sorted(needed_cures))}")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    cures = marked(item, "cure")
    if CURES_ARE_OFF:
        if call.when == "call" and report.failed and len(cures) == 1:
            needed_cures.update(cures)
        return report
    if not IS_PINNED_RELEASE:
        return report
    stderr = dict(report.sections).get(f"Captured stderr {call.when}", "")
    unexpected = sorted(set(FALLBACK.findall(stderr)) - marked(item, "cpu_fallback"))
    said, expected = sorted(NOTICE.findall(stderr)), sorted(cures) if call.when == "call" else []
    if report.passed and unexpected:
        report.outcome = "failed"
        report.longrepr = f"these operators fell back to the CPU: {', '.join(unexpected)}"
    elif report.passed and said != expected:
        report.outcome = "failed"
        report.longrepr = f"the cures that spoke are {said}, not {expected}"
    return report

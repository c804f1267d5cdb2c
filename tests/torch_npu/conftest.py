"""Fails a test in which the wheel computes on the CPU, unless the test names the operator:

    @pytest.mark.cpu_fallback("aten::logit")

The wheel warns once a process for each operator, so only the first test to use one is caught.
"""

import os
import re

import pytest

os.environ["PYACL_DEVICE_COUNT"] = "2"
os.environ["PYACL_DEVICE_MEMORY"] = "2G"

# Either of these would silence the warning.
for name in ("TORCH_NPU_DISABLED_WARNING", "RANK"):
    os.environ.pop(name, None)

FALLBACK = re.compile(r"CAUTION: The operator '?([\w:.]*\w).*run on the CPU")


def pytest_configure(config):
    config.addinivalue_line("markers", "cpu_fallback(*operators): these may run on the CPU")
    if config.getoption("capture") != "fd":
        raise pytest.UsageError("CPU fallbacks are found in captured output; use -rP to see it")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    allowed = {name for mark in item.iter_markers("cpu_fallback") for name in mark.args}
    stderr = dict(report.sections).get(f"Captured stderr {call.when}", "")
    unexpected = sorted(set(FALLBACK.findall(stderr)) - allowed)
    if unexpected and report.passed:
        report.outcome = "failed"
        report.longrepr = f"these operators fell back to the CPU: {', '.join(unexpected)}"
    return report

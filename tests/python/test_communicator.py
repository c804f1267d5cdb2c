"""The typed layer's collectives, against NumPy. The cases are in communicator_cases.py."""

import sys
from pathlib import Path

from support.toolkit import PYACL, run

PROGRAM = [sys.executable, Path(__file__).with_name("communicator_cases.py")]


def test_results_and_their_order_are_right_and_clean_under_the_checker(tmp_path):
    cases, findings = ["results", "order", "one_thread"], tmp_path / "findings"
    options = ["--devices", 3, "--check", "--report", findings, "--ignore-kinds", "not-on-chip"]
    assert run([*PYACL, "run", *options, *PROGRAM, *cases]).stdout.split() == cases
    assert findings.read_text() == ""


def test_meetings_and_mistakes():
    cases = ["meetings", "mistakes"]
    assert run([*PROGRAM, *cases], {"PYACL_DEVICE_COUNT": 3}).stdout.split() == cases

"""Repeats the operator tests under the instruction sets and thread counts that this process does
not use, since both are fixed at a process's first call."""

import itertools
import json
import sys

import pytest

import toolkit

INFO = json.loads(toolkit.run([*toolkit.PYACL, "info", "--json"]).stdout)
OTHERS = [
    setting
    for setting in itertools.product(INFO["isas"], sorted({1, INFO["threads"]}))
    if setting != (INFO["isa"], INFO["threads"])
]


@pytest.mark.parametrize(("isa", "threads"), OTHERS)
def test_operators(isa, threads):
    # Each other instruction set runs every operator once.
    everything = isa != INFO["isa"] and threads == 1
    tests = "tests/operators" if everything else "tests/operators/test_add_custom.py"
    toolkit.run(
        [sys.executable, "-P", "-m", "pytest", "-q", "-p", "no:cacheprovider", tests],
        env={"PYACL_ISA": isa, "PYACL_NUM_THREADS": threads},
        cwd=toolkit.ROOT,
        timeout=600,
    )

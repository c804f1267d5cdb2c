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


def passes_under(isa, threads, *tests):
    toolkit.run(
        [sys.executable, "-P", "-m", "pytest", "-q", "-p", "no:cacheprovider", *tests],
        env={"PYACL_ISA": isa, "PYACL_NUM_THREADS": threads},
        cwd=toolkit.ROOT,
        timeout=1200,
    )


@pytest.mark.parametrize(("isa", "threads"), OTHERS)
def test_add_custom(isa, threads):
    passes_under(isa, threads, "tests/operators/test_add_custom.py")


@pytest.mark.every_isa
@pytest.mark.parametrize("isa", [isa for isa in INFO["isas"] if isa != INFO["isa"]])
def test_every_operator(isa):
    passes_under(isa, 1, "tests/operators", "tests/single")

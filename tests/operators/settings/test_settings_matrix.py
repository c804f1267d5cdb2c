"""Repeats the operator tests under the instruction sets and thread counts that this process does
not use, since both are fixed at a process's first call."""

import json
import sys

import pytest

from support import toolkit

INFO = json.loads(toolkit.run([*toolkit.PYACL, "info", "--json"]).stdout)
OTHER_ISAS = [isa for isa in INFO["isas"] if isa != INFO["isa"]]

# test_every_operator has the other instruction sets on one thread.
OTHERS = [(isa, INFO["threads"]) for isa in OTHER_ISAS]
if INFO["threads"] > 1:
    OTHERS.append((INFO["isa"], 1))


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
@pytest.mark.parametrize("isa", OTHER_ISAS)
def test_every_operator(isa):
    passes_under(isa, 1, *toolkit.TWO_PHASE_TESTS, "tests/operators/single")

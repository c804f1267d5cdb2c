"""The fuzzers' past findings, and a few mutants of each, in whichever build is under test."""

import pytest

from support.toolkit import BUILD, ROOT, run

LINES = (ROOT / "tests/robustness/fuzz/mended.txt").read_text(encoding="utf-8").splitlines()
MENDED = [line.split(" -> ") for line in LINES if line and not line.startswith("#")]


def replay(calls, mutants, folder):
    command = [BUILD / "tests/robustness/fuzz/replay_operators", mutants, 0, folder / "progress"]
    output = run(command, {"FUZZ_VERBOSE": 1}, input="\n".join(calls), timeout=600).stdout
    return [line[len("outcome ") :] for line in output.splitlines() if line.startswith("outcome")]


@pytest.mark.parametrize(("call", "outcome"), MENDED, ids=[call.split()[0] for call, _ in MENDED])
def test_a_mended_call(call, outcome, tmp_path):
    [found] = replay([call], 0, tmp_path)
    assert found.startswith(outcome)


def test_every_mutant_is_a_call(tmp_path):
    outcomes = replay([call for call, _ in MENDED], 10, tmp_path)
    assert len(outcomes) == 11 * len(MENDED)
    assert {text.split()[0] for text in outcomes} == {"refused", "planned", "faulted", "launched"}

"""The cases in mistakes/. Only those that pytest selects are run, so `-k` is quick."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import chain

import pytest
from mistakes import all_cases
from test_checked import HERE, checked

CASES = all_cases()
PROCESSES, RUNS = 2, int(os.environ.get("MISTAKE_RUNS", "100"))
SPIN = "import os\nparent = os.getppid()\nwhile os.getppid() == parent: pass"


def selected(request, test):
    items = [item for item in request.session.items if getattr(item, "function", None) is test]
    return list(dict.fromkeys(item.callspec.params["name"] for item in items))


def outcomes_of(folder, runs, names, **variables):
    file = folder / "outcomes"
    path = os.pathsep.join([str(HERE), *filter(None, [os.environ.get("PYTHONPATH")])])
    variables |= {"PYTHONPATH": path, "GLOO_SOCKET_IFNAME": "lo"}
    result, _ = checked(folder, "-m", "mistakes", file, str(runs), *names, **variables)
    assert result.returncode in (0, 66), result.stderr[-10000:]
    return [json.loads(line) for line in file.read_text().splitlines()]


def places(finding):
    return [[access["file"], access["line"]] for access in finding["accesses"]]


def summary(outcome):
    return [(f["kind"], f["message"], places(f)) for f in outcome["findings"]]


def judge(name, outcomes, runs):
    case, own = CASES[name], [outcome for outcome in outcomes if outcome["case"] == name]
    assert len(own) == runs * (2 if case.kind else 1)
    for outcome in own:
        assert outcome["error"] is None, outcome["error"]
        if not outcome["planted"]:
            assert summary(outcome) == []
            continue
        lines = [(f["kind"], [f["file"], f["line"]]) for f in outcome["findings"]]
        assert lines == [(case.kind, line) for line in case.marked("found")], summary(outcome)
        finding = outcome["findings"][0]
        assert case.marked("earlier") in ([], places(finding)[1:]), summary(outcome)
        assert case.fix in finding["fix"]
        access = finding["accesses"][0]
        assert access["step"] == getattr(case.function, "step", access["step"])
        for origin in filter(case.marked, ("backward", "replay")):
            assert [[access[origin]["file"], access[origin]["line"]]] == case.marked(origin)


@pytest.fixture(scope="module", params=["0", "1"], ids=["direct", "queued"])
def one_run(request, tmp_path_factory):
    names = selected(request, test_a_mistake_is_found_and_correct_code_is_clean)
    return outcomes_of(tmp_path_factory.mktemp("run"), 1, names, TASK_QUEUE_ENABLE=request.param)


@pytest.mark.parametrize("name", CASES)
def test_a_mistake_is_found_and_correct_code_is_clean(one_run, name):
    judge(name, one_run, 1)


@contextmanager
def every_core_busy():
    spinners = [subprocess.Popen([sys.executable, "-c", SPIN]) for _ in os.sched_getaffinity(0)]
    try:
        yield
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()


@pytest.fixture(scope="module", params=["prompt", "delayed"])
def many_runs(request, tmp_path_factory):
    """Half of them behind the wheel's queue."""
    names = selected(request, test_every_run_under_load_finds_the_same)
    folders = [tmp_path_factory.mktemp("runs") for _ in range(PROCESSES)]

    def run(process):
        variables = {"TASK_QUEUE_ENABLE": str(process % 2)}
        if request.param == "delayed":
            variables["PYACL_DELAY_STREAMS"] = str(process + 1)
        return outcomes_of(folders[process], RUNS // PROCESSES, names, **variables)

    with every_core_busy(), ThreadPoolExecutor(PROCESSES) as pool:
        return list(chain.from_iterable(pool.map(run, range(PROCESSES))))


@pytest.mark.long
@pytest.mark.parametrize("name", CASES)
def test_every_run_under_load_finds_the_same(many_runs, name):
    judge(name, many_runs, RUNS // PROCESSES * PROCESSES)
    planted = [o["findings"] for o in many_runs if o["case"] == name and o["planted"]]
    calls = {str([(a["call"], a["file"], a["line"]) for a in f["accesses"]]) for f, *_ in planted}
    assert len(calls) <= 1

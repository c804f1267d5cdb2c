"""Every public call of `torch.npu` works, or raises and says why. `public_calls/` has the cases."""

import inspect
import json
import os
import re
from pathlib import Path

import pytest
import torch
import torch_npu
from programs import python
from public_calls import cases

HERE = Path(__file__).parent
CASES = cases.load()
BLAMES_THE_TOOLKIT = re.compile(r"Failed to find function|not in libopapi|(?i:upgrade.*CANN)")


@pytest.fixture(scope="module")
def results(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("public_calls") / "results.json"
    ours = [item for item in request.session.items if item.originalname == "test_case"]
    chosen = [item.callspec.params["title"] for item in ours if item.path == request.path]
    folders = os.pathsep.join(filter(None, [str(HERE), os.environ.get("PYTHONPATH")]))
    result = python("-m", "public_calls", path, *chosen, PYTHONPATH=folders)
    assert result.returncode == 0
    return json.loads(path.read_text(encoding="utf-8"))


def test_each_public_call_has_a_case(results):
    assert {"npu.Stream.query", "npu.amp.GradScaler.step", "npu.seed"} <= set(results["names"])
    assert sorted(set(results["names"]) - set(results["covered"])) == []


def test_each_case_uses_what_it_names():
    unused = []
    for case in CASES.values():
        body = inspect.getsource(case.function).partition(f"def {case.function.__name__}")[2]
        words = {*re.findall(r"\w+", body), *case.arguments}
        unused += [name for name in case.names if name.rpartition(".")[2] not in words]
    assert unused == []


@pytest.mark.parametrize("title", CASES)
def test_case(results, title):
    if title not in results["outcomes"]:
        pytest.skip(f"torch-npu {torch_npu.__version__} has no {CASES[title].names[0]}")
    outcome = results["outcomes"][title]
    if outcome["status"] != 0 or BLAMES_THE_TOOLKIT.search(outcome["output"]):
        pytest.fail(f"status {outcome['status']}\n{outcome['output']}", pytrace=False)


@pytest.mark.cure("late-queue")
@pytest.mark.skipif(not hasattr(torch.npu, "set_task_queue_enable"), reason="an older release")
def test_no_work_is_lost_to_a_queue_that_is_turned_on_late():
    x = torch.zeros(3).npu()
    torch.npu.set_task_queue_enable(1)
    try:
        x += 1
    finally:
        torch.npu.set_task_queue_enable(0)
    assert x.tolist() == [1] * 3

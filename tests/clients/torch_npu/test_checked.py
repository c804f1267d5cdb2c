"""PyTorch programs under `pyacl run --check`."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent

SIDE_STREAM = """\
import sys, torch
side = torch.npu.Stream()
x = torch.ones(1000, device="npu") * 2
if sys.argv[1] == "waits":
    side.wait_stream(torch.npu.current_stream())
with torch.npu.stream(side):
    y = x + 1
torch.npu.synchronize()
"""


def checked(folder, *arguments, **variables):
    """The finished process, and its findings."""
    report = folder / "findings"
    pyacl = [
        HERE.parents[2] / ".venv/bin/python",
        "-P",
        "-m",
        "pyacl",
        "run",
        "--check",
        "--report",
        report,
    ]
    result = subprocess.run(
        [*pyacl, sys.executable, "-P", *arguments],
        env=os.environ | variables,
        capture_output=True,
        text=True,
        timeout=900,
        check=False,
    )
    return result, [json.loads(line) for line in report.read_text().splitlines()]


def test_the_models_and_the_runtime_are_clean(tmp_path):
    tests = [HERE / f"test_{name}.py" for name in ("models", "training", "runtime", "graphs")]
    result, findings = checked(tmp_path, "-m", "pytest", "-q", *tests)
    assert (result.returncode, findings) == (0, []), result.stdout + result.stderr


def test_training_is_clean_behind_the_wheels_queue_on_expandable_segments(tmp_path):
    tests = [HERE / "test_training.py", "-k", "dropout or scaler or resnet-sgd"]
    settings = {"TASK_QUEUE_ENABLE": "1", "PYTORCH_NPU_ALLOC_CONF": "expandable_segments:True"}
    result, findings = checked(tmp_path, "-m", "pytest", "-q", *tests, **settings)
    assert (result.returncode, findings) == (0, []), result.stdout + result.stderr


@pytest.mark.parametrize(("queue", "expandable"), [("1", False), ("0", True)])
def test_tensors_and_events_pass_between_processes(tmp_path, queue, expandable):
    allocator = f"expandable_segments:{expandable}"
    settings = {"TASK_QUEUE_ENABLE": queue, "PYTORCH_NPU_ALLOC_CONF": allocator}
    result, findings = checked(tmp_path, HERE / "pass_tensors.py", **settings)
    assert (result.returncode, result.stdout, findings) == (0, f"{expandable}\n", []), result.stderr


@pytest.mark.parametrize("queue", ["0", "1"])
def test_a_side_stream_that_does_not_wait_is_reported_with_its_lines(tmp_path, queue):
    script = tmp_path / "side.py"
    script.write_text(SIDE_STREAM)
    result, (finding,) = checked(tmp_path, script, "forgets", TASK_QUEUE_ENABLE=queue)
    assert (result.returncode, finding["kind"]) == (66, "stream-race")
    places = [(access["file"], access["line"]) for access in finding["accesses"]]
    assert places == [(str(script), 7), (str(script), 3)]
    assert f"{script}:7" in result.stderr


def test_a_side_stream_that_waits_is_clean(tmp_path):
    result, findings = checked(tmp_path, "-c", SIDE_STREAM, "waits")
    assert (result.returncode, findings) == (0, [])

"""PyTorch programs under `pyacl run --check`."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from programs import PYACL

HERE = Path(__file__).parent


def checked(folder, *arguments, **variables):
    """The finished process, and its findings."""
    report = folder / "findings"
    pyacl = [*PYACL, "run", "--check", "--report", report]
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


def test_the_manual_shows_the_real_program_and_finding(tmp_path, monkeypatch):
    monkeypatch.chdir(HERE)
    result, _ = checked(tmp_path, "prefetch.py", TASK_QUEUE_ENABLE="2")
    manual = (HERE.parents[2] / "docs/checking-pytorch.md").read_text()
    assert f"```python\n{(HERE / 'prefetch.py').read_text()}```" in manual
    # What follows the count depends on the tables of chips' limits.
    output = result.stderr[result.stderr.index("pyacl: ") : result.stderr.index(" times\n")]
    assert f"python prefetch.py\n{output} times\n" in manual, output
    assert "\npyacl: 1 finding; checked" in result.stderr

"""Runs the commands of samples/ci/github.yml in a small project, as a runner would.

`./dev packaging` runs this with its wheel, which PYACL_WHEEL names.
"""

import json
import os
import shutil
import subprocess

import yaml

from manual import reader
from manual.pages import ROOT

RECIPE = (ROOT / "samples/ci/github.yml").read_text(encoding="utf-8")
STEPS = yaml.safe_load(RECIPE)["jobs"]["test"]["steps"]
SCRIPTS = {step["name"]: step["run"] for step in STEPS if "run" in step}


def results(log):
    return json.loads(log.read_text(encoding="utf-8"))["runs"][0]["results"]


def test_the_job_passes_and_then_finds_a_planted_mistake(tmp_path):
    project, commands = tmp_path / "project", [reader.borrow_the_wheel(tmp_path / "python")]
    subprocess.run(["git", "init", "--quiet", project], check=True)
    (project / "tests").mkdir()
    shutil.copy(ROOT / "samples/ci/test_model.py", project / "tests")
    shutil.copy(ROOT / "samples/torch_npu/data_parallel.py", project / "train.py")

    def step(script):
        source = os.environ["PYACL_WHEEL"]
        return reader.type_in(script, project, commands, HOME=str(tmp_path), PYACL_SOURCE=source)

    output = ""
    for script in SCRIPTS.values():
        done = step(script)
        assert done.returncode == 0, done.stdout
        output += done.stdout
    assert (commands[0] / "pyacl").exists()
    assert "1 passed" in output
    assert "2 ranks found y = 3.00 x + 2.00" in output
    assert "no process reached" not in output
    uploads = [
        each["with"]["sarif_file"] for each in STEPS if "upload-sarif" in each.get("uses", "")
    ]
    assert [results(project / name) for name in uploads] == [[], []]

    test = project / "tests/test_model.py"
    lines = test.read_text().splitlines(keepends=True)
    test.write_text("".join(line for line in lines if "wait_stream" not in line))
    failed = step(SCRIPTS["Test"])
    assert failed.returncode != 0, failed.stdout
    found = results(project / uploads[0])[0]
    assert found["ruleId"] == "stream-race"
    place = found["locations"][0]["physicalLocation"]
    assert place["artifactLocation"]["uri"] == "tests/test_model.py"

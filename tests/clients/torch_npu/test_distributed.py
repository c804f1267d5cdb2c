"""torch.distributed under torchrun. One job runs all of the chosen scenarios in ranks/."""

import json
import os
import sys
from collections import Counter
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pytest
from jobs import HERE, finish, torchrun
from ranks import calls, fused, training  # noqa: F401
from ranks.scenario import SCENARIOS

QUICK = {(2, False), (3, True)}
JOBS = [
    pytest.param(
        (size, checks),
        id=f"{size}-{'checked' if checks else 'plain'}",
        marks=() if (size, checks) in QUICK else pytest.mark.every_job,
    )
    for size in (1, 2, 3, 8)
    for checks in (False, True)
]


@dataclass
class Ended:
    folder: Path
    status: int
    output: str


@pytest.fixture(scope="module")
def ended(request, tmp_path_factory):
    shared = tmp_path_factory.mktemp("shared")
    chosen = [item.callspec.params for item in request.session.items if hasattr(item, "callspec")]

    @cache
    def run(job):
        size, checks = job
        folder = tmp_path_factory.mktemp("job")
        names = [each["scenario"] for each in chosen if "scenario" in each and each["job"] == job]
        options = ["--check", "--report", folder / "findings", "--trace", folder / "trace.json"]
        variables = {
            "PYTHONPATH": f"{HERE}:{os.environ['PYTHONPATH']}",
            "SCENARIO_FOLDER": str(shared),
            "TRITON_CACHE_DIR": str(shared),  # which DeepSpeed would make in the home folder
        }
        program = "-m", "ranks", folder, *names
        started = torchrun(size, *program, options=options if checks else (), **variables)
        return Ended(folder, *finish(started))

    return run


@pytest.mark.parametrize("scenario", [pytest.param(n, marks=f.marks) for n, f in SCENARIOS.items()])
@pytest.mark.parametrize("job", JOBS)
def test_scenario(ended, job, scenario):
    folder, size = ended(job).folder, job[0]
    logs = [path.read_text() for path in sorted(folder.glob(f"{scenario}.*.err"))]
    lines = Counter()
    for log in logs:
        lines |= Counter(log.splitlines(keepends=True))  # once, if each rank said it once
    sys.stderr.writelines(lines.elements())
    assert len(list(folder.glob(f"{scenario}.*.ok"))) == size, logs or ended(job).output


@pytest.mark.parametrize("job", JOBS)
def test_the_job_ends_cleanly(ended, job):
    (size, checks), result = job, ended(job)
    findings = []
    if checks:
        # ranks/fused.py has operators that only a 910_93 has, and sizes too small for a chip.
        findings = list(map(json.loads, (result.folder / "findings").read_text().splitlines()))
        places = {(finding["kind"], Path(finding["file"]).name) for finding in findings}
        assert places <= {("not-on-chip", "fused.py")}, result.output
        events = json.loads((result.folder / "trace.json").read_text())
        events = events["traceEvents"] if isinstance(events, dict) else events
        sums = [
            e for e in events if e.get("name") == "HcclAllReduce" and "rank" in e.get("args", ())
        ]
        assert {event["args"]["rank"] for event in sums} == set(range(size))
        assert len({event["pid"] for event in sums}) == size
    assert result.status == (66 if findings else 0), result.output


@pytest.mark.every_job
def test_the_sample():
    status, output = finish(torchrun(2, HERE.parents[2] / "samples/torch_npu/data_parallel.py"))
    assert status == 0, output
    assert "2 ranks found y = 3.00 x + 2.00" in output

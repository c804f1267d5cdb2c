"""Models from transformers through the torch_npu wheel, against the same code on `cpu`."""

import math
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from harness import median_round, report, require

ROOT = Path(__file__).resolve().parent.parent
VENV = Path(os.environ.get("TORCH_NPU_VENV", ROOT / ".venv-torch-npu"))
ROUNDS = 5
JOBS = [
    *(f"{name}-{task}" for name in ("gpt2", "llama") for task in ("infer", "train", "generate")),
    *(f"{name}-{task}" for name in ("bert", "resnet") for task in ("infer", "train")),
]


class Side:
    """A process that does a job when asked."""

    def __init__(self, job: str, device: str, options: Sequence[str] = ()) -> None:
        command = [
            str(VENV / "bin" / "python"),
            str(ROOT / "benchmarks" / "model_job.py"),
            job,
            device,
        ]
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "pyacl", "run", *options, *command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | {"TORCH_NPU_DISABLED_WARNING": "1", "TRANSFORMERS_VERBOSITY": "error"},
        )
        self.seconds: list[float] = []
        self.results: list[float] = []
        self.peak_mib = 0.0

    def work(self) -> None:
        assert self.process.stdin
        assert self.process.stdout
        self.process.stdin.write("\n")
        self.process.stdin.flush()
        seconds, result, peak = map(float, self.process.stdout.readline().split())
        self.seconds.append(seconds)
        self.results.append(result)
        self.peak_mib = peak / 1024
        time.sleep(0.1)  # for its threads to stop spinning


def compare(job: str, ours: Side, theirs: Side, rival: str, at_most: tuple[float, float]) -> None:
    """The limits are on time and on memory. The first round warms up, and is not counted."""
    for index in range(ROUNDS + 1):
        for side in (theirs, ours) if index % 2 else (ours, theirs):
            side.work()
    for side in (ours, theirs):
        side.process.communicate()
        require(side.process.returncode == 0, f"{job} exited with {side.process.returncode}")
    for got, wanted in zip(ours.results[:2], theirs.results, strict=False):
        require(math.isclose(got, wanted, rel_tol=1e-2), f"{job} gave {got}, not {wanted}")
    times = median_round(ours.seconds[1:], theirs.seconds[1:])
    ratio = times[0] / times[1]
    figures = f"{times[0]:.3f} s, {rival} {times[1]:.3f} s, ratio {ratio:.2f}"
    report(f"{job}: time", figures, ratio, at_most[0])
    ratio = ours.peak_mib / theirs.peak_mib
    figures = f"{ours.peak_mib:.0f} MiB, {rival} {theirs.peak_mib:.0f} MiB, ratio {ratio:.2f}"
    report(f"{job}: peak memory", figures, ratio, at_most[1])


def require_wheel() -> None:
    if not VENV.exists():
        raise SystemExit(f"there is no {VENV}; run `./dev test-torch-npu` once, which makes it")


def main() -> None:
    require_wheel()
    for job in os.environ.get("JOBS", "").split() or JOBS:
        compare(job, Side(job, "npu"), Side(job, "cpu"), "cpu", at_most=(2, 1.5))

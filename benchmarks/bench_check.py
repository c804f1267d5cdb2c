"""What the checker costs: a GPT-2 training step, and launches late in a long run."""

import subprocess
import sys
import time

from add_job import AddJob
from bench_models import Side, compare
from harness import report
from pyacl import api

LAUNCHES = 20_000


def print_launch_times() -> None:
    """Ten stretches of launches, with no wait between any of them."""
    api.aclInit(None)
    api.aclrtSetDevice(0)
    with AddJob(8, 2048) as job:
        for _ in range(10):
            start = time.perf_counter()
            for _ in range(LAUNCHES):
                size, executor = api.aclnnAddCustomGetWorkspaceSize(*job.tensors)
                api.aclnnAddCustom(None, size, executor, job.stream)
            print((time.perf_counter() - start) / LAUNCHES * 1e6)
        api.aclrtSynchronizeStream(job.stream)


def main() -> None:
    job = "gpt2-train"
    compare(f"{job}, checked", Side(job, "npu", ["--check"]), Side(job, "npu"), "unchecked", 1.5)

    command = [sys.executable, "-P", "-m", "pyacl", "run", "--check", sys.executable, __file__]
    first, *_, last = map(float, subprocess.check_output(command).split())
    figures = f"{first:.1f} us at first, {last:.1f} us after {9 * LAUNCHES:,}"
    report(
        "A checked launch from Python", f"{figures}, ratio {last / first:.2f}", last / first, 1.2
    )


if __name__ == "__main__":
    print_launch_times()

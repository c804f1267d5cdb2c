"""What the checker costs: training steps, launches late in a long run, and interleaved columns."""

import os
import subprocess
import sys
import time

from add_job import AddJob
from bench_models import Side, compare
from harness import report
from pyacl import api

JOBS = ["gpt2-train", "llama-train", "resnet-train", "tiny-train", "tall-train"]
LAUNCHES = 20_000
COLUMNS = (2_000, 20_000)


def print_launch_times() -> None:
    """Ten stretches of launches, with no wait between any of them."""
    with AddJob(8, 2048) as job:
        for _ in range(10):
            start = time.perf_counter()
            for _ in range(LAUNCHES):
                size, executor = api.aclnnAddCustomGetWorkspaceSize(*job.tensors)
                api.aclnnAddCustom(None, size, executor, job.stream)
            print((time.perf_counter() - start) / LAUNCHES * 1e6)
        api.aclrtSynchronizeStream(job.stream)


def print_column_times() -> None:
    """Two streams clear alternate columns of a matrix, with no wait."""
    streams = [api.aclrtCreateStream() for _ in range(2)]
    for columns in COLUMNS:
        data = api.aclrtMalloc(8 * columns * 4, api.ACL_MEM_MALLOC_HUGE_FIRST)
        start = time.perf_counter()
        for i in range(columns):
            column = api.aclCreateTensor(
                [8], api.ACL_FLOAT, [columns], i, api.ACL_FORMAT_ND, [8 * columns], data
            )
            size, executor = api.aclnnInplaceZeroGetWorkspaceSize(column)
            api.aclnnInplaceZero(None, size, executor, streams[i % 2])
            api.aclDestroyTensor(column)
        api.aclrtSynchronizeDevice()
        print(time.perf_counter() - start)
        api.aclrtFree(data)
    for stream in streams:
        api.aclrtDestroyStream(stream)


def checked(function: str) -> list[float]:
    command = [sys.executable, "-P", "-m", "pyacl", "run", "--check", sys.executable, __file__]
    return [float(figure) for figure in subprocess.check_output([*command, function]).split()]


def main() -> None:
    for job in os.environ.get("JOBS", " ".join(JOBS)).split():
        sides = Side(job, "npu", ["--check"]), Side(job, "npu")
        compare(f"{job}, checked", *sides, "unchecked", at_most=(1.3, 1.3))

    first, *_, last = checked("print_launch_times")
    figures = f"{first:.1f} us at first, {last:.1f} us after {9 * LAUNCHES:,}"
    report(
        "A checked launch from Python", f"{figures}, ratio {last / first:.2f}", last / first, 1.2
    )

    few, many = checked("print_column_times")
    figures = f"{few:.2f} s, then {many:.2f} s, ratio {many / few:.1f}"
    report("Two streams write 2,000 interleaved columns, then 20,000", figures, many / few, 13)


if __name__ == "__main__":
    api.aclInit(None)
    api.aclrtSetDevice(0)
    globals()[sys.argv[1]]()

"""What the runtime costs its host over a long run, and while it has nothing to do."""

import os
import time
from pathlib import Path

from add_job import AddJob
from harness import report, timer


def resident_kib() -> int:
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") // 1024


def main() -> None:
    with AddJob(8, 2048) as job:
        launches = timer(job.launch)
        launches(10_000)
        before = resident_kib()
        launches(1_000_000)
        growth = resident_kib() - before
    report("Resident memory over a million launches", f"grew {growth} KiB", growth, at_most=256)

    # Large enough to start the stream's thread and the pool.
    with AddJob(2048, 2048) as job:
        job.launch()
        time.sleep(0.5)
        start = time.process_time()
        time.sleep(2)
        used = (time.process_time() - start) * 1e3
    report("CPU time of the whole process in 2 idle seconds", f"{used:.2f} ms", used, at_most=1)

"""Two processes, each with a device, find the mean of a table of which each holds half.

Run it under `pyacl run --devices 2`.
"""

import multiprocessing
import tempfile
from pathlib import Path

import numpy as np

from pyacl import Communicator, Tensor

RANKS = 2


def run_rank(rank: int, meeting: Path) -> None:
    table = np.arange(24, dtype=np.float32).reshape(8, 3)
    with Communicator(rank, RANKS, meeting) as ranks:
        rows = Tensor(np.split(table, RANKS)[rank])
        mean = ranks.all_reduce(rows.sum(axis=0)) / len(table)
        centred = ranks.all_gather(rows - mean)
        np.testing.assert_array_equal(centred.numpy(), table - table.mean(axis=0))
        if rank == 0:
            print(repr(mean))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        jobs = [
            multiprocessing.Process(target=run_rank, args=(rank, Path(folder, "meeting")))
            for rank in range(RANKS)
        ]
        for job in jobs:
            job.start()
        for job in jobs:
            job.join()
    if any(job.exitcode for job in jobs):
        raise SystemExit("test fail")
    print("test pass")

"""AddCustom from Python, against PyTorch's CPU kernel."""

import numpy as np
import torch

from add_job import AddJob
from harness import compare, require, timer


def against_torch(rows: int, columns: int) -> None:
    with AddJob(rows, columns) as job:
        # Copies, so that PyTorch works on memory from its own allocator.
        x, y = torch.from_numpy(job.x).clone(), torch.from_numpy(job.y).clone()
        z = torch.zeros_like(x)
        title = f"AddCustom from Python, {rows} x {columns} float32: plan, execute, synchronise"
        theirs = timer(lambda: torch.add(x, y, out=z))
        compare(title, timer(job.launch), theirs, rival="torch.add", at_most=1)
        require(np.array_equal(z.numpy(), job.x + job.y), "PyTorch's sums")


def main() -> None:
    against_torch(8, 2048)
    against_torch(8192, 8192)

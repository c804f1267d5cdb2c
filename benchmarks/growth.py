"""Time and workspace at ten times the job, through the torch_npu wheel."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import torch_npu
from torch.nn import functional

from harness import Timer, take_turns
from torch_rows import Call, on

causal = partial(functional.scaled_dot_product_attention, is_causal=True)

# Each gives a call at size n, and the power of n by which the arithmetic grows.
JOBS: dict[str, tuple[Callable[[int], Any], int]] = {
    "Add": (lambda n: on(torch.add, n << 23, n << 23), 1),
    "Softmax": (lambda n: on(lambda x: x.softmax(1), (8192 * n, 1024)), 1),
    "Sum along axis 0": (lambda n: on(lambda x: x.sum(0), (16384 * n, 1024)), 1),
    "Matmul, by rows": (lambda n: on(torch.mm, (512 * n, 1024), (1024, 1024)), 1),
    "Matmul, by depth": (lambda n: on(torch.mm, (512, 1024 * n), (1024 * n, 512)), 1),
    "Convolution": (lambda n: on(functional.conv2d, (2 * n, 64, 56, 56), (64, 64, 3, 3)), 1),
    "Causal attention, by length": (lambda n: on(causal, *[(1, 4, 1024 * n, 64)] * 3), 2),
}


def memory_taken(call: Call) -> int:
    """The result and the workspace."""
    torch_npu.npu.reset_peak_memory_stats()
    before = torch_npu.npu.memory_allocated()
    call()
    return int(torch_npu.npu.max_memory_allocated() - before)


def lines(timer_of: Callable[[Call], Timer]) -> list[str]:
    table = [
        "| At ten times the size | Arithmetic | Time | Result and workspace |",
        "|---" * 4 + "|",
    ]
    for name, (job, power) in JOBS.items():
        small, large = job(1)("npu"), job(10)("npu")
        memory = memory_taken(large) / memory_taken(small)
        short, long = map(min, take_turns(timer_of(small), timer_of(large), rounds=3))
        table.append(f"| {name} | x {10**power} | x {long / short:.1f} | x {memory:.1f} |")
        print(table[-1], flush=True)
    return table

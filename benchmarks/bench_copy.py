"""Transposing copies, against PyTorch's CPU kernel."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from harness import compare, require, timer
from pyacl import Stream, Tensor, ops


def transpose(side: int, dtype: type, at_most: float) -> None:
    host: NDArray[Any] = np.random.default_rng(0).integers(0, 100, (side, side)).astype(dtype)
    x, y = Tensor(host).T, Tensor.empty(host.shape, dtype)
    source = torch.from_numpy(host).clone().T
    target = torch.zeros(host.shape, dtype=source.dtype)
    stream = Stream.current()

    def ours() -> None:
        ops.copy_(y, x)
        stream.synchronize()

    title = f"A transposing copy, {side} x {side} {host.dtype}"
    theirs = timer(lambda: target.copy_(source))
    compare(title, timer(ours), theirs, rival="Tensor.copy_", at_most=at_most)
    require(np.array_equal(y.numpy(), host.T), "the transpose")
    require(np.array_equal(target.numpy(), host.T), "PyTorch's transpose")


def main() -> None:
    transpose(4096, np.float32, at_most=0.33)
    transpose(4096, np.float16, at_most=0.33)

"""Two busy streams, on one device and on two: each one's share, and their sum against one alone."""

import os
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from harness import report, require
from pyacl import Device, Stream, Tensor, api, ops

SECONDS, ROUNDS = 0.25, 5


class Products:
    """A stream that multiplies square matrices."""

    def __init__(self, device: int, side: int) -> None:
        self.device, self.side = Device(device), side
        with self.device:
            self.stream = Stream()
            self.x, self.out = (Tensor(np.ones((side, side), np.float32)) for _ in range(2))

    def rate(self) -> float:
        """Multiply-adds a second."""
        batch, done = max((768 // self.side) ** 3, 1), 0
        start = time.perf_counter()
        with self.device:
            while (seconds := time.perf_counter() - start) < SECONDS:
                for _ in range(batch):
                    ops.matmul(self.x, self.x, out=self.out, stream=self.stream)
                self.stream.synchronize()
                done += batch
            require((self.out.numpy() == self.side).all(), "the product")
        return done * self.side**3 / seconds


def share(title: str, *pair: Products) -> None:
    rounds = []
    with ThreadPoolExecutor(2) as threads:
        for _ in range(ROUNDS):
            alone = [products.rate() for products in pair]
            rounds.append(np.divide(list(threads.map(Products.rate, pair)), alone))
    first, second = (statistics.median(shares) for shares in zip(*rounds, strict=True))
    total = first + second
    figures = (
        f"{first:.0%} and {second:.0%} of their speeds alone, {total:.0%} in all; "
        f"the slower takes {0.5 / min(first, second):.2f} times as long as with an even half"
    )
    report(f"{title}, {api.pyaclGetThreadCount()} threads", figures, 0.5 / min(first, second), 1.15)


def measure() -> None:
    share("Two streams of 768-wide products", Products(0, 768), Products(0, 768))
    share("Two devices, of 768-wide and 256-wide products", Products(0, 768), Products(1, 256))


def main() -> None:
    for threads in dict.fromkeys((api.pyaclGetThreadCount(), 4)):
        variables = {"PYACL_NUM_THREADS": str(threads), "PYACL_DEVICE_COUNT": "2"}
        subprocess.run([sys.executable, __file__], env=os.environ | variables, check=True)


if __name__ == "__main__":
    measure()

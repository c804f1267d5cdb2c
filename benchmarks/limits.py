"""The machine's limits, measured on as many threads as the benchmark uses."""

import ctypes
import mmap
import subprocess
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref, c_char, c_float, c_int64
from pathlib import Path

BYTES_A_THREAD = 256 << 20


def _build(isa: str) -> ctypes.CDLL:
    with tempfile.TemporaryDirectory() as folder:
        flags = ["-O3", "-march=native", "-shared", "-fPIC", *["-DHOLD_TO_AVX2"] * (isa == "avx2")]
        source = Path(__file__).with_suffix(".c")
        subprocess.run(["cc", *flags, source, "-o", f"{folder}/limits.so"], check=True)
        library = ctypes.CDLL(f"{folder}/limits.so")
    for name in ("multiply_and_add", "multiply_bytes", "copy_past_caches", "read_all"):
        getattr(library, name).restype = ctypes.c_double
    return library


def _buffer() -> object:
    memory = mmap.mmap(-1, BYTES_A_THREAD, mmap.MAP_PRIVATE)
    memory.madvise(mmap.MADV_HUGEPAGE)
    ctypes.memset(first := byref(c_char.from_buffer(memory)), 0, BYTES_A_THREAD)
    return first


def measure(isa: str, threads: int) -> dict[str, float]:
    """Operations a second for "fma" and "int8", and bytes a second for "copy" and "read"."""
    library, size = _build(isa), c_int64(BYTES_A_THREAD)
    buffers = [(_buffer(), _buffer()) for _ in range(threads)]
    jobs: dict[str, Callable[[int], float]] = {
        "fma": lambda _: library.multiply_and_add(c_int64(20_000_000), byref(c_float(0.5))),
        "int8": lambda _: library.multiply_bytes(c_int64(10_000_000)),
        "copy": lambda thread: library.copy_past_caches(*buffers[thread], size),
        "read": lambda thread: library.read_all(*buffers[thread], size),
    }
    with ThreadPoolExecutor(threads) as pool:

        def rate(job: Callable[[int], float]) -> float:
            start = time.perf_counter()
            return sum(pool.map(job, range(threads))) / (time.perf_counter() - start)

        return {name: max(rate(job) for _ in range(7)) for name, job in jobs.items()}

"""Runs the benchmarks, each bench_<name>.py in this folder being one with a main()."""

import argparse
import importlib
from pathlib import Path

import torch

from harness import cpu_name
from pyacl import api


def main() -> None:
    known = sorted(p.stem.removeprefix("bench_") for p in Path(__file__).parent.glob("bench_*.py"))
    parser = argparse.ArgumentParser(prog="./dev bench", description="Runs the benchmarks.")
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(known)}; all by default")
    names = parser.parse_args().names or known
    if unknown := set(names) - set(known):
        parser.error(f"no benchmark {', '.join(sorted(unknown))}; there are {', '.join(known)}")

    api.aclInit(None)
    api.aclrtSetDevice(0)
    threads = api.pyaclGetThreadCount()
    torch.set_num_threads(threads)
    print(f"{cpu_name()}, {api.pyaclGetIsa()}, {threads} threads, PyTorch {torch.__version__}")
    print("A ratio is pyacl's time over the other's: the median round, then the quartiles.")
    for name in names:
        importlib.import_module(f"bench_{name}").main()
    api.aclrtResetDevice(0)
    api.aclFinalize()


if __name__ == "__main__":
    main()

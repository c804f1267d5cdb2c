"""Runs the C tests of the kernels on each instruction set that this CPU has."""

import os
import platform
import subprocess
from pathlib import Path

import pytest

from support.toolkit import BUILD

AVX2 = {"avx2", "fma", "f16c"}
NEEDS = {
    "x86_64": {"avx2": AVX2, "avx512": AVX2 | {"avx512f", "avx512bw", "avx512dq", "avx512vl"}},
    "aarch64": {"neon": set()},
}.get(platform.machine(), {}) | {"generic": set()}


@pytest.mark.parametrize("isa", NEEDS)
def test_kernels(isa):
    is_modelled = isa == "avx512" and "MODEL_CPU" in os.environ
    if not is_modelled and not NEEDS[isa] <= set(Path("/proc/cpuinfo").read_text().split()):
        pytest.skip(f"this CPU lacks {isa}")
    result = subprocess.run(
        [BUILD / f"tests/operators/kernels/test_{isa}"],
        capture_output=True,
        text=True,
        check=False,
    )
    assert (result.returncode, result.stdout) == (0, "ok\n"), result.stderr

"""The choice of instruction set, the kernels and the math functions, on the emulated CPU."""

import os
import re

import pytest

from pyacl import api
from support import toolkit
from support.emulation.plugin import BUILD, EMULATOR, ISAS


def test_the_best_instruction_set_is_chosen():
    assert [api.pyaclGetUsableIsa(i) for i in range(len(ISAS) + 1)] == [*ISAS, None]
    assert api.pyaclGetIsa() == os.environ.get("PYACL_ISA", ISAS[-1])


def test_the_others_are_refused_by_name(tmp_path):
    program = toolkit.compile_c([toolkit.ROOT / "samples/add_custom/main.c"], tmp_path / "add")
    for isa in sorted({"avx2", "avx512", "neon"} - set(ISAS)):
        result = toolkit.run([program], {"PYACL_ISA": isa}, check=False)
        assert result.returncode == 1
        assert re.search(f"PYACL_ISA.*{isa}.*{', '.join(ISAS)}", result.stderr)


@pytest.mark.parametrize("isa", ISAS)
def test_kernels(isa):
    assert toolkit.run([*EMULATOR, BUILD / f"tests/operators/kernels/test_{isa}"]).stdout == "ok\n"


@pytest.mark.skipif("neon" not in ISAS, reason="for Arm's CPUs")
@pytest.mark.parametrize(
    ("cpu", "names"),
    [
        ("cortex-a72", ["f32_neon", "int8_neon"]),
        ("neoverse-n1", ["f32_neon", "int8_quads_neon"]),
        ("max", ["bf16_mmla_neon", "int8_mmla_neon"]),
    ],
)
def test_each_arm_cpu_gets_its_best_microkernels_and_they_are_right(cpu, names):
    command = [*EMULATOR, "-cpu", cpu, BUILD / "tests/operators/microkernels/products", *names]
    assert toolkit.run(command, {"PYACL_ISA": "neon"}).stdout.split() == names


def test_every_math_function_is_within_its_bound():
    result = toolkit.run([*EMULATOR, BUILD / "tests/operators/accuracy/accuracy", "--step", 262147])
    assert {line.split()[1] for line in result.stdout.splitlines()} == set(ISAS)

"""For the soft-avx512 build: each modelled CPU's choices, and the mistakes that the model stops."""

import signal
from pathlib import Path

import pytest

from pyacl import api
from support import toolkit

HERE = Path(__file__).parent


def test_avx512_is_chosen():
    assert api.pyaclGetIsa() == "avx512"


@pytest.mark.parametrize(
    ("cpu", "names"),
    [
        ("skylake", ["f32_avx512", "int8_avx512"]),
        ("icelake", ["f32_avx512", "int8_quads_avx512"]),
        ("sapphirerapids", ["bf16_amx_avx512", "int8_amx_avx512"]),
        ("zen4", ["bf16_avx512", "int8_quads_avx512"]),
    ],
)
def test_each_cpu_gets_its_best_microkernels_and_they_are_right(cpu, names):
    """An entry that failed its self-test would otherwise be passed over in silence."""
    command = [toolkit.BUILD / "tests/operators/microkernels/products", *names]
    assert toolkit.run(command, {"MODEL_CPU": cpu}).stdout.split() == names


@pytest.fixture(scope="module")
def mistakes(tmp_path_factory):
    program = tmp_path_factory.mktemp("model") / "mistakes"
    flags = ["-mavx2", "-mfma", "-mf16c", "-mavx512f", "-DSIMD_AVX512", f"-I{toolkit.ROOT}/libacl"]
    toolkit.run([HERE / "cc", *flags, HERE / "mistakes.c", "-o", program])
    return program


@pytest.mark.parametrize(
    ("mistake", "good", "bad", "raised"),
    [
        ("load", 16, 8, signal.SIGILL),
        ("stream", 16, 8, signal.SIGSEGV),
        ("partial", 0, -1, signal.SIGILL),
        ("index", 7, 8, signal.SIGILL),
        ("dot_i8", 0, 1, signal.SIGILL),
        ("dot_pairs", 0, 1, signal.SIGILL),
    ],
)
def test_the_model_stops_a_mistake(mistakes, mistake, good, bad, raised):
    for number, status in (good, 0), (bad, -raised):
        result = toolkit.run([mistakes, mistake, number], {"MODEL_CPU": "skylake"}, check=False)
        assert result.returncode == status

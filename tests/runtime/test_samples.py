"""Runs every sample. Each must end with `test pass` and status 0, under the checker too.

In a folder of samples/, each Python file is a program. So is the CMake project, which builds an
executable with the folder's name, or without one the C and C++ files together.
"""

import sys

import pytest

from support.toolkit import PREFIX, PYACL, ROOT, compile_c, run

SAMPLES = ROOT / "samples"


def c_sources(folder):
    return sorted([*folder.glob("*.c"), *folder.glob("*.cpp")])


def each(paths):
    return pytest.mark.parametrize("path", sorted(paths), ids=lambda p: str(p.relative_to(SAMPLES)))


def assert_passes(command, **options):
    result = run(command, **options)
    assert result.stdout.splitlines()[-1:] == ["test pass"]
    assert result.stderr == ""
    checked = run([*PYACL, "run", "--check", "--report", "findings", *command], **options)
    assert checked.stdout.splitlines()[-1:] == ["test pass"]
    assert (options["cwd"] / "findings").read_text() == ""


# The others need a client, whose tests run them.
@each(
    path
    for path in SAMPLES.glob("*/*.py")
    if path.parent.name not in ("ci", "recipes", "torch_npu", "vllm")
)
def test_python_sample(path, tmp_path):
    assert_passes([sys.executable, path], env={"PYACL_DEVICE_COUNT": 2}, cwd=tmp_path)


@each(f for f in SAMPLES.glob("*/") if c_sources(f) and not (f / "CMakeLists.txt").exists())
def test_c_sample(path, tmp_path):
    libraries = ("ascendcl", "nnopbase", "opapi", "hccl")
    program = compile_c(c_sources(path), tmp_path / "sample", libraries=libraries)
    assert_passes([program], env={"PYACL_DEVICE_COUNT": 2}, cwd=tmp_path)


@each(file.parent for file in SAMPLES.glob("*/CMakeLists.txt"))
def test_cmake_sample(path, tmp_path):
    # CMake's files alone must be enough to build and run it.
    options = {"cwd": tmp_path, "activate": False}
    run(["cmake", "-S", path, "-B", ".", f"-DCMAKE_PREFIX_PATH={PREFIX}"], **options)
    run(["cmake", "--build", "."], **options)
    assert_passes([tmp_path / path.name], **options)

"""Builds and runs programs against the installed toolkit, as a user would."""

import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from pyacl._toolkit import PREFIX, environment

ROOT = Path(__file__).resolve().parents[2]
INCLUDE = PREFIX / "include"
LIB = PREFIX / "lib64"
BUILD = PREFIX.parents[2]
PYACL = [sys.executable, "-P", "-m", "pyacl"]

# The tests of the two-phase operators. The folders beside them test other things.
TWO_PHASE_TESTS = sorted(str(p.relative_to(ROOT)) for p in ROOT.glob("tests/operators/test_*.py"))

CC = [*shlex.split(os.environ.get("CC", "cc")), "-std=c11"]
CXX = [*shlex.split(os.environ.get("CXX", "c++")), "-std=c++17"]
WARNINGS = ["-Wall", "-Wextra", "-Werror"]

# "address", "thread" or None. Such a build has put its flags in CC and CXX.
SANITIZER = os.environ.get("TEST_SANITIZER")

# ATB's callers bring their own declarations.
ATB_PREFIXES = ("Atb", "_ZN3atb")

# Exported so that clients load, but declared nowhere.
_STUBS = (ROOT / "libacl/api/acl/unsupported.c").read_text()
UNSUPPORTED = set(re.findall(r"^UNSUPPORTED(?:_GETTER)?\((\w+)", _STUBS, re.MULTILINE))
UNSUPPORTED_GETTERS = set(re.findall(r"^UNSUPPORTED_GETTER\((\w+)", _STUBS, re.MULTILINE))


def _sanitizer_variables(program):
    """Only Python needs the runtime preloaded, and only our own programs are searched for leaks."""
    if SANITIZER and program in (CC[0], CXX[0], "cmake", "make"):
        return {"LD_PRELOAD": None}
    is_ours = Path(program).is_relative_to(tempfile.gettempdir()) and "python" not in program
    if SANITIZER == "address" and (is_ours or Path(program).is_relative_to(BUILD)):
        return {"ASAN_OPTIONS": os.environ["ASAN_OPTIONS"] + ":detect_leaks=1"}
    return {}


def run(command, env=None, *, check=True, timeout=120, activate=True, **options):
    """Runs `command` and returns the finished process, with its output as text.

    `env` goes over this process's environment, and a value of None removes a variable. `activate`
    adds what `pyacl run` sets. With `check`, a non-zero status fails the test and shows the output.
    """
    command = [str(word) for word in command]
    merged = os.environ | (environment(os.environ) if activate else {})
    merged |= _sanitizer_variables(command[0]) | (env or {})
    result = subprocess.run(
        command,
        env={name: str(value) for name, value in merged.items() if value is not None},
        capture_output=True,
        text=True,
        timeout=timeout,
        check=False,
        **options,
    )
    if check and result.returncode != 0:
        raise AssertionError(
            f"{shlex.join(command)} exited with {result.returncode}\n{result.stdout}{result.stderr}"
        )
    return result


def compile_c(sources, output, extra_flags=(), libraries=("ascendcl", "nnopbase", "opapi")):
    """Builds a program from C11 sources, or C++17 if one is a .cpp file, and returns `output`."""
    compiler = CXX if any(Path(source).suffix == ".cpp" for source in sources) else CC
    compile_flags = [*WARNINGS, "-O1", "-g", "-pthread", f"-I{INCLUDE}"]
    link_flags = [f"-L{LIB}", *(f"-l{name}" for name in libraries), "-lm"]
    if "-c" in extra_flags:
        link_flags = []
    run(
        [*compiler, *compile_flags, *sources, *extra_flags, *link_flags, "-o", output],
        activate=False,
    )
    return output

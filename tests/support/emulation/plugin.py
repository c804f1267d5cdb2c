"""Turns the tests on an emulated CPU, for the builds that use tests/support/builds/emulated.bash.

Each C program that a test compiles becomes a script that runs it under qemu, and the calls of
pyacl.api go to such a program. Tests that would not reach the emulator are left out.
"""

import atexit
import functools
import gc
import os
import shlex
import tempfile
from fnmatch import fnmatch
from pathlib import Path

import pytest

from pyacl._bindings import library
from support import toolkit
from support.emulation import remote

HERE = Path(__file__).parent
BUILD = Path(os.environ["EMULATED_BUILD"])
EMULATOR = shlex.split(os.environ["EMULATOR"])
ISAS = os.environ["EMULATED_ISAS"].split()

TESTS = [
    "tests/support/emulation/on_the_cpu.py",
    "tests/runtime/test_c_programs.py",
    "tests/runtime/test_samples.py",
    "tests/check/test_cases.py",
    *toolkit.TWO_PHASE_TESTS,
]

NOT_EMULATED = [
    # qemu-user cannot follow an exec, or start a thread in the child of a process with threads.
    "*a_child_is_checked_after_exec*",
    "*fork_before_init_while_another_thread_is_inside_calls*",
    # Other tests run each of these cases once.
    "*::test_a_field_case_is_found_in_every_run*",
    # These start a Python of their own, or CMake.
    "*::test_python_sample*",
    "*::test_cmake_sample*",
    "*::test_faulthandler_*",
    "*::test_each_microkernel_can_be_forced*",
    "*::test_results_do_not_depend_on_the_thread_count*",
]

compile_for_target = toolkit.compile_c


@functools.cache
def scratch():
    return tempfile.TemporaryDirectory(prefix="pyacl-emulation-")


@functools.cache
def aliases():
    output = Path(scratch().name) / "aliases.o"
    return compile_for_target([HERE / "aliases.c"], output, ["-c", "-fPIC"], [])


def compile_c(sources, output, extra_flags=(), *libraries, **options):
    flags = [*extra_flags, aliases()]
    program = compile_for_target(sources, f"{output}.elf", flags, *libraries, **options)
    command = [*EMULATOR, "-E", f"LD_LIBRARY_PATH={toolkit.LIB}", program]
    Path(output).write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n', encoding="utf-8")
    Path(output).chmod(0o755)
    return output


def pytest_configure(config):
    toolkit.LIB = BUILD / "site" / "pyacl" / "toolkit" / "lib64"
    toolkit.compile_c = compile_c
    if config.args_source != pytest.Config.ArgsSource.ARGS:
        config.args = TESTS


def pytest_collection_modifyitems(config, items):
    def is_emulated(item):
        left_out = any(fnmatch(item.nodeid, pattern) for pattern in NOT_EMULATED)
        return item.nodeid.startswith(tuple(TESTS)) and not left_out

    config.hook.pytest_deselected(items=[item for item in items if not is_emulated(item)])
    items[:] = filter(is_emulated, items)


@pytest.fixture(scope="session", autouse=True)
def _emulated_runtime(tmp_path_factory):
    program = tmp_path_factory.mktemp("emulation") / "server"
    flags = ["-Wl,--no-as-needed", "-ldl"]
    server = remote.connect(compile_c([HERE / "server.c"], program, flags, ["ascendcl"]))
    yield
    gc.collect()  # finalisers need the server
    atexit.unregister(library.finish_work)
    server.close()

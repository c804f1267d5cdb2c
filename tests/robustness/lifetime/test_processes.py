"""The C cases on threads and processes again, under the tools and for longer; and dlclose."""

import functools
import json
import re

import pytest

from support.toolkit import LIB, ROOT, SANITIZER, compile_c, run

SOURCES = ROOT / "tests/runtime/c"
WATCHED = [
    "process_life fork_while_other_threads_are_inside_calls",
    "process_life fork_before_init_while_another_thread_is_inside_calls",
    "process_life fork_after_finalize_shares_no_memory",
    "process_life exit_while_streams_and_threads_are_working",
    "process_life calls_from_exit_handlers_and_destructors",
    "process_life exit_from_a_signal_handler_inside_a_call",
    "calls_from_inside a_thread_ends_inside_a_callback",
    "calls_from_inside a_cancelled_thread_finishes_its_calls",
    "destroy_in_use the_runtime",
    "many_threads replays_of_one_graph_take_turns",
]
RACES = [
    f"{name} {case}"
    for name in ("many_threads", "destroy_in_use", "process_life")
    for case in re.findall(r"^CASE\((\w+)\)", (SOURCES / f"{name}.c").read_text(), re.MULTILINE)
    if SANITIZER != "thread" or not case.startswith("fork_before_init")
]


@pytest.fixture(scope="module")
def command(tmp_path_factory):
    folder = tmp_path_factory.mktemp("programs")
    program = functools.cache(lambda name: compile_c([SOURCES / f"{name}.c"], folder / name))
    return lambda case: [program(case.split()[0]), case.split()[1]]


@pytest.mark.unsanitized("the child of a process with threads may start none", only="thread")
@pytest.mark.parametrize("case", WATCHED)
def test_under_the_checker_and_the_trace(command, case, tmp_path):
    trace = tmp_path / "trace.json"
    run(command(case), {"PYACL_CHECK_DIR": tmp_path, "PYACL_TRACE": trace})
    assert isinstance(json.loads(trace.read_text()), list)
    assert list(tmp_path.glob("*.totals"))


@pytest.mark.long
@pytest.mark.parametrize("case", RACES)
def test_for_thirty_times_as_long(command, case):
    run(command(case), {"STRESS": 30}, timeout=1800)


def test_dlclose_with_work_queued(tmp_path):
    source = ROOT / "tests/robustness/lifetime/unload.c"
    program = compile_c([source], tmp_path / "unload", ["-ldl"], libraries=())
    for library in ("libascendcl.so", "libopapi.so"):
        run([program, LIB / library])

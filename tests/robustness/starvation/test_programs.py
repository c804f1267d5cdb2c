"""Whole C programs, unchanged, under sweep.c. They check their own results. Each call that they
make goes through a wrapper, which makes it again if it was starved."""

import functools
import json
import re
from pathlib import Path

import pytest

from prototypes import read_functions
from robustness.starvation import ENVIRONMENT, FAMINE
from support.toolkit import INCLUDE, LIB, ROOT, compile_c, run

HERE = Path(__file__).parent
SAMPLES = {f.name: sorted(f.glob("*.c*")) for f in ROOT.glob("samples/*/") if any(f.glob("*.c*"))}
# A rank that is starved while joining fails the others too. collectives.c makes the same calls.
del SAMPLES["all_reduce"]
WITH_CASES = {
    f"{source.parent.name}.{source.stem}": [source]
    for source in [*ROOT.glob("tests/runtime/c/*.c"), *ROOT.glob("tests/conformance/*.c")]
}
OWN = {name: [HERE / f"{name}.c"] for name in ("collectives", "leaky", "tour")}
SOURCES = SAMPLES | WITH_CASES | OWN

QUICK = ["add_custom", "custom_operator", "graph", "single_operator", "tour everything"]
QUICK += ["collectives everything"]
FAMILIES = [
    *(f"c.{name}" for name in ("aclnn_objects", "custom_operators", "graphs", "kernel_faults")),
    *(f"c.{name}" for name in ("single_operators", "virtual_memory")),
    *(f"conformance.{name}" for name in ("graphs", "operators", "streams", "virtual_memory")),
]
CASES = [
    f"{name} {case}"
    for name in FAMILIES
    for case in re.findall(r"^\w*CASE\((\w+)\)", SOURCES[name][0].read_text(), re.MULTILINE)
]
CASES += [
    "c.graph_updates a_stream_waits_for_what_a_graph_records_half_way",
    "c.graph_updates replays_on_two_streams_take_the_updates_in_turn",
    "c.graph_updates misuse_is_refused",
]


def wrapper(function):
    call = f"__real_{function.name}({', '.join(p.name for p in function.parameters)})"
    if function.result.strip() in ("aclError", "aclnnStatus"):
        starved = "result_ == ACL_ERROR_BAD_ALLOC || result_ == ACL_ERROR_RT_MEMORY_ALLOCATION"
    elif function.result.strip() == "HcclResult" and function.name != "HcclGroupEnd":
        starved = "result_ == HCCL_E_MEMORY"
    elif function.result.endswith("*"):
        starved = "result_ == NULL && famine_ledger->refusals != refusals_"
        starved += ' && strstr(sweep_message(), "memory")'
    else:
        return ""
    return f"""
        {function.declaration(f"__real_{function.name}")};
        {function.declaration(f"__wrap_{function.name}")} {{
            for (;;) {{
                long refusals_ = famine_ledger->refusals;
                famine_depth++;
                {function.result} result_ = {call};
                famine_depth--;
                if (!sweep_should_retry("{function.name}", {starved}, refusals_)) return result_;
            }}
        }}"""


@functools.cache
def declared():
    headers = INCLUDE.rglob("*.h")
    return {f.name: (f, header) for header in headers for f in read_functions(header.read_text())}


def build(name, folder):
    """Compiles the program, and links it with wrappers for the calls that it makes."""
    own_flags = ["-c", "-D_exit=exit"]  # so that sweep.c can finalise before it counts
    objects = [compile_c([s], folder / f"{name}-{s.stem}.o", own_flags, ()) for s in SOURCES[name]]
    own = {f.name: (f, None) for s in SOURCES[name] for f in read_functions(s.read_text())}
    known = declared() | own
    needed = set(run(["nm", "-u", "-j", *objects]).stdout.split()) - {"aclGetRecentErrMsg"}
    wrapped = [known[name] for name in sorted(needed & set(known)) if wrapper(known[name][0])]
    wrappers = folder / f"{name}-wrappers.c"
    wrappers.write_text(
        "".join(
            f'#include "{h}"\n' for h in ["string.h", "acl/acl.h", *(h for _, h in wrapped if h)]
        )
        + '#include "famine.h"\n'
        + "".join(wrapper(function) for function, _ in wrapped)
    )
    flags = ["-O0", f"-I{HERE}", FAMINE, *(f"-Wl,--wrap={f.name}" for f, _ in wrapped)]
    flags += ["-lstdc++"] * (SOURCES[name][0].suffix == ".cpp")
    return compile_c([*objects, wrappers, HERE / "sweep.c"], folder / name, flags)


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    program = functools.cache(functools.partial(build, folder=tmp_path_factory.mktemp("starved")))

    def run_sweep(command, mode, env=None, **options):
        name, *arguments = command.split()
        env = ENVIRONMENT | {"FAMINE": mode} | (env or {})
        return run([program(name), *arguments], env, timeout=900, **options)

    return run_sweep


def refused(result):
    return int(re.search(r"refused (\d+)\n$", result.stdout)[1])


each_program = pytest.mark.parametrize(
    "command",
    [
        *QUICK,
        *(pytest.param(c, marks=pytest.mark.long) for c in [*SAMPLES, *CASES] if c not in QUICK),
    ],
)
each_mode = pytest.mark.parametrize("mode", ["once", "lasting"])


@each_mode
@each_program
def test_program(sweep, command, mode):
    assert refused(sweep(command, mode)) > 0


@each_mode
@each_program
def test_traced_program(sweep, command, mode, tmp_path):
    assert refused(sweep(command, mode, {"PYACL_TRACE": tmp_path / "trace"})) > 0
    events = json.loads((tmp_path / "trace").read_text())
    assert events or command in CASES, "only some cases queue no work"


@each_mode
@each_program
def test_checked_program(sweep, command, mode, tmp_path):
    """A starved checker may lose findings, but must make none up."""
    assert refused(sweep(command, mode, {"PYACL_CHECK_DIR": tmp_path})) > 0
    findings = [
        json.loads(line) for f in tmp_path.glob("*.findings") for line in f.read_text().splitlines()
    ]
    if command not in CASES:
        assert findings == []


def test_a_queued_kernel_runs_when_handles_have_run_out(tmp_path):
    program = compile_c([HERE / "full_table.c"], tmp_path / "program", [FAMINE])
    run([program, "kernel_runs"], ENVIRONMENT | {"LD_LIBRARY_PATH": LIB})


@pytest.mark.parametrize("what", ["blocks", "mapped bytes", "threads"])
def test_a_leak_is_noticed(sweep, what):
    result = sweep(f"leaky {what.replace(' ', '_')}", "once", check=False)
    assert result.returncode == 1
    assert f"{what} leaked" in result.stderr


def test_the_library_has_no_other_way_to_allocate():
    """All else in libc allocates through malloc, and so through libfamine.so."""
    ways = """malloc calloc realloc reallocarray posix_memalign aligned_alloc memalign valloc
        pvalloc brk sbrk mmap mmap64 mremap mprotect shmat pthread_create thrd_create clone
        timer_create"""

    def symbols(library, which):
        names = run(["nm", "-D", "-j", f"--{which}-only", library]).stdout.split()
        return {name.partition("@")[0] for name in names} & set(ways.split())

    used = symbols(LIB / "libascendcl.so", "undefined")
    assert "malloc" in used
    assert used <= symbols(FAMINE, "defined")
    sources = "".join(path.read_text() for path in ROOT.glob("libacl/**/*.[ch]"))
    assert re.findall(r"SYS_(?:mmap|mremap|brk|clone)\w*", sources) == []


def test_libcs_own_requests_are_refused_too(sweep):
    """Before the runtime has anything of its own to allocate, it opens files with fopen."""
    assert refused(sweep("leaky only_libc", "once")) >= 3

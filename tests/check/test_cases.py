"""Runs the C cases beside this file under the checker, with their bug and without; see cases.h."""

import collections
import functools
import json
import re
import signal
import sys
from pathlib import Path

import pytest

from support import toolkit

HERE = Path(__file__).parent
Case = collections.namedtuple("Case", ["source", "name", "expected", "marked_lines"])


def cases_in(source):
    text = source.read_text(encoding="utf-8")
    for match in re.finditer(
        r'^CASE\((\w+)\) \{\s+FINDS\("(.*?)"\).*?^\}', text, re.MULTILINE | re.DOTALL
    ):
        lines = enumerate(match[0].splitlines(), text.count("\n", 0, match.start()) + 1)
        expected = [(kind, int(count)) for kind, count in map(str.split, match[2].split(","))]
        marked = {number for number, line in lines if "/* here */" in line}
        yield pytest.param(Case(source, match[1], expected, marked), id=match[1])


FIELD = list(cases_in(HERE / "field.c"))
TOPICS = ("collectives", "frameworks", "graphs", "indices", "memory", "order", "processes")
VARIANTS = [c for name in TOPICS for c in cases_in(HERE / f"{name}.c")]


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("check")
    libraries = ("ascendcl", "nnopbase", "opapi", "hccl")
    return functools.cache(
        lambda source: toolkit.compile_c([source], folder / source.stem, ["-O0"], libraries)
    )


def findings_in(folder):
    """Each process's findings, as sorted pairs of kind and count."""
    return [
        sorted((f["kind"], f["count"]) for f in map(json.loads, path.read_text().splitlines()))
        for path in folder.glob("*.findings")
    ]


def totals(pairs):
    return collections.Counter(kind for kind, count in pairs for _ in range(count))


@pytest.mark.parametrize("case", FIELD)
def test_a_field_case_is_found_in_every_run(program, case, tmp_path):
    script = 'for i in $(seq 100); do WITH_BUG=1 "$@" || exit; done'
    command = ["sh", "-c", script, "sh", program(case.source), case.name]
    toolkit.run(command, {"PYACL_CHECK_DIR": tmp_path})
    assert findings_in(tmp_path) == [case.expected] * 100


@pytest.mark.parametrize("case", VARIANTS)
def test_a_variant_is_found(program, case, tmp_path):
    toolkit.run([program(case.source), case.name], {"PYACL_CHECK_DIR": tmp_path, "WITH_BUG": 1})
    found = [pair for process in findings_in(tmp_path) for pair in process]
    assert totals(found) == totals(case.expected)


@pytest.mark.parametrize("case", FIELD + VARIANTS)
def test_the_corrected_twin_is_clean(program, case, tmp_path):
    toolkit.run([program(case.source), case.name], {"PYACL_CHECK_DIR": tmp_path}, timeout=30)
    assert list(tmp_path.glob("*.totals"))
    assert findings_in(tmp_path) == []


@pytest.mark.parametrize("case", FIELD + [c for c in VARIANTS if c.values[0].marked_lines])
def test_the_report_of_a_case_names_its_lines(program, case, tmp_path):
    report = tmp_path / "report.jsonl"
    command = [
        *toolkit.PYACL,
        "run",
        "--check",
        "--report",
        report,
        program(case.source),
        case.name,
    ]
    assert toolkit.run(command, {"WITH_BUG": 1}, check=False).returncode == 66
    findings = [json.loads(line) for line in report.read_text().splitlines()]
    assert sorted((f["kind"], f["count"]) for f in findings) == case.expected
    calls = [call for f in findings for call in f["accesses"] or [f["allocated"]]]
    lines = {
        next(
            frame["line"] for frame in call["stack"] if Path(frame["file"]).name == case.source.name
        )
        for call in calls
    }
    assert lines == case.marked_lines


@pytest.mark.parametrize("flags", ["-fno-pie -no-pie", "-fno-plt -Wl,-z,relro,-z,now"])
def test_file_reads_are_seen_however_a_program_is_linked(flags, tmp_path):
    linked = toolkit.compile_c([HERE / "order.c"], tmp_path / "order", ["-O0", *flags.split()])
    environment = {"PYACL_CHECK_DIR": tmp_path, "WITH_BUG": 1}
    toolkit.run([linked, "files_are_read_into_half_a_page"], environment)
    assert findings_in(tmp_path) == [[("missing-sync", 1)] * 4]


FAULTHANDLER = """
import ctypes, faulthandler, resource, sys
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
def enable_if(now):
    if sys.argv[1] == now:
        faulthandler.enable()
acl, size = ctypes.CDLL("libascendcl.so"), ctypes.c_size_t
host, device = ctypes.c_void_p(), ctypes.c_void_p()
enable_if("first")
assert acl.aclInit(None) == acl.aclrtSetDevice(0) == 0
enable_if("between")
assert acl.aclrtMallocHost(ctypes.byref(host), size(64)) == 0
assert acl.aclrtMalloc(ctypes.byref(device), size(64), 0) == 0
assert acl.aclrtMemcpyAsync(host, size(8), device, size(8), 2, None) == 0
enable_if("last")
ctypes.string_at(host.value + 8, 8)
with open("/dev/zero", "rb", buffering=0) as file:
    assert file.readinto((ctypes.c_char * 8).from_address(host.value + 8)) == 8
ctypes.string_at(host.value, 8)
print("alive", file=sys.stderr, flush=True)
getattr(faulthandler, sys.argv[2])()
"""


@pytest.mark.parametrize("crash", ["_sigsegv", "_stack_overflow"])
@pytest.mark.parametrize("when", ["first", "between", "last"])
def test_faulthandler_hears_of_real_faults_only(when, crash, tmp_path):
    command = [sys.executable, "-S", "-c", FAULTHANDLER, when, crash]
    result = toolkit.run(command, {"PYACL_CHECK_DIR": tmp_path}, check=False, timeout=30)
    assert result.stderr.startswith("alive\nFatal Python error: Segmentation fault")
    assert result.stderr.count("Fatal") == 1
    assert result.returncode == -signal.SIGSEGV
    assert findings_in(tmp_path) == [[("missing-sync", 1)]]

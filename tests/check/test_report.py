"""What `pyacl run --check` says about real programs."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from support.toolkit import LIB, PYACL, ROOT, compile_c, run

EXAMPLE = Path(__file__).with_name("forgotten_wait.c")

POOL = """#include "acl/acl.h"
void fill(void) {
    void *block;
    aclrtStream stream;
    aclrtEvent event;
    aclInit(NULL);
    aclrtSetDevice(0);
    aclrtMalloc(&block, 64, ACL_MEM_MALLOC_HUGE_FIRST);
    aclrtCreateStream(&stream);
    aclrtCreateEvent(&event);
}
"""

INLINED = """#include "acl/acl.h"
namespace app {
[[gnu::always_inline]] inline void take(int size) {
    void *block;
    aclrtMalloc(&block, size, ACL_MEM_MALLOC_HUGE_FIRST);
}
}
int main() {
    aclInit(nullptr);
    aclrtSetDevice(0);
    app::take(100);
    app::take(20);
}
"""


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    return compile_c([EXAMPLE], tmp_path_factory.mktemp("example") / "app")


@pytest.fixture
def check(tmp_path):
    def check(*words, **options):
        report = tmp_path / "report.jsonl"
        result = run([*PYACL, "run", "--report", report, *words], check=False, **options)
        return result, [json.loads(line) for line in report.read_text().splitlines()]

    return check


def place(fields):
    return Path(fields["file"]).name, fields["line"], fields["function"]


def test_report_names_both_accesses_and_the_allocation(check, example):
    result, (race, leak) = check(example)
    assert result.returncode == 66
    assert (race["kind"], race["count"]) == ("stream-race", 1)
    now, earlier = race["accesses"]
    assert (now["action"], now["call"], now["argument"]) == ("read", "aclrtMemcpyAsync", "src")
    assert (earlier["action"], earlier["call"]) == ("write", "aclrtMemsetAsync")
    assert now["stream"] != earlier["stream"]
    assert [place(x) for x in (race, now, earlier, race["allocated"], leak)] == [
        (EXAMPLE.name, line, "main") for line in (14, 14, 13, 10, 11)
    ]
    assert (leak["kind"], leak["leaked_bytes"]) == ("leak", 1024)


def test_manual_shows_the_real_program_and_report(check, example):
    result, _ = check(example, cwd=EXAMPLE.parent)
    manual = (ROOT / "docs/checking.md").read_text()
    assert f"```c\n{EXAMPLE.read_text()}```" in manual
    assert f"\n{result.stderr}```" in manual


def test_processes_fold_and_a_failure_keeps_its_status(check, example):
    result, findings = check("sh", "-c", '"$0" & "$0"; wait; exit 3', example)
    assert result.returncode == 3
    assert [(f["count"], len(f["pids"])) for f in findings] == [(2, 2), (2, 2)]
    assert result.stderr.count("fix:") == 2
    assert result.stderr.endswith("and 4 allocations in 2 processes\n")


def test_findings_show_while_the_program_runs(example):
    command = [*PYACL, "run", "--check", "sh", "-c", '"$0"; cat', example]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stderr.readline().startswith(b"pyacl: stream-race: ")
        process.communicate()
    assert process.returncode == 66


def test_clean_run_empties_an_old_report(check, tmp_path):
    (tmp_path / "report.jsonl").write_text("old\n")
    result, findings = check(compile_c([ROOT / "samples/add_custom/main.c"], tmp_path / "add"))
    assert (result.returncode, findings) == (0, [])
    assert result.stderr == (
        "pyacl: of the 1 kind of operator used, 1 has no evidence for this chip, which may refuse "
        "more; see `pyacl chips`\n"
        "pyacl: no findings; checked 1 operator, 4 copies and 3 allocations in 1 process\n"
    )


def test_kinds_and_suppressions(check, example, tmp_path):
    result, findings = check("--ignore-kinds", "Stream_Race", example)
    assert [finding["kind"] for finding in findings] == ["leak"]
    assert "1 finding, some ignored (stream-race);" in result.stderr

    (tmp_path / "known").write_text("leak forgotten_wait.c:11\n* aclrtMemset*\n")
    result, findings = check("--suppressions", tmp_path / "known", example)
    assert (result.returncode, findings) == (0, [])
    assert result.stderr.startswith("pyacl: no findings, 2 suppressed; checked")


def test_inlined_calls_fold_by_their_demangled_line(check, tmp_path):
    (source := tmp_path / "app.cpp").write_text(INLINED)
    _, [leak] = check(compile_c([source], tmp_path / "app"))
    assert (leak["count"], leak["leaked_bytes"], leak["line"]) == (2, 120, 5)
    assert "take" in leak["function"]
    assert "_Z" not in leak["function"]
    assert place(leak["allocated"]["stack"][1]) == ("app.cpp", 11, "main")


def test_without_lines_there_is_an_offset_and_a_hint(check, example, tmp_path):
    result, findings = check(compile_c([EXAMPLE], tmp_path / "bare", ["-g0"]))
    assert re.search(r"at /.*/bare\+0x[0-9a-f]+ in main\n", result.stderr)
    assert "compile with -g" in result.stderr
    assert findings[0]["file"] is None

    result, _ = check(example, env={"PATH": tmp_path})
    assert re.search(r"at /.*/app\+0x[0-9a-f]+\n", result.stderr)
    assert "install addr2line" in result.stderr


@pytest.mark.parametrize(("name", "leaks"), [("libggml-cann.so", 0), ("libmine.so", 3)])
def test_only_a_frameworks_pool_is_excused(check, tmp_path, name, leaks):
    (source := tmp_path / "pool.c").write_text(POOL)
    library = compile_c([source], tmp_path / name, ["-shared", "-fPIC", f"-Wl,-rpath,{LIB}"])
    _, findings = check(
        sys.executable, "-c", f"import ctypes; ctypes.CDLL({str(library)!r}).fill()"
    )
    assert [Path(finding["file"]).name for finding in findings] == ["pool.c"] * leaks


def test_python_lines_under_an_odd_name(check, tmp_path):
    (tmp_path / "pyacl").mkdir()
    script = tmp_path / "pyacl" / os.fsdecode(b"a\x1b[2J\n\xff\xc3\xa9.py")
    script.write_text(
        "import acl, ctypes, numpy\n"
        "from pyacl import Event, Stream, Tensor, api\n"
        "kept = Tensor(numpy.ones(4)), Stream(), Event()\n"
        "api.aclrtMalloc(64, 0)\n"
        "acl.rt.create_stream()\n"
        "api.aclFinalize()\n"
    )
    result, findings = check(sys.executable, script)
    assert sorted(place(finding) for finding in findings) == [
        ("a\x1b[2J\n\\xffé.py", line, "<module>") for line in (4, 5)
    ]
    assert "a\\x1b[2J\\n\\xffé.py:4 in <module>" in result.stderr
    assert "\x1b" not in result.stderr

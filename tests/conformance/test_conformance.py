"""Runs the conformance cases as their users do, with this build as the installation."""

import re
import shutil
from pathlib import Path

import pytest

from support.toolkit import PREFIX, WARNINGS, run

HERE = Path(__file__).parent
SOURCES = sorted(HERE.glob("*.c"))

# An acl.h that gives one wrong status, one crash and one missing call.
WRONG_ANSWERS = """
#include <signal.h>
#include "acl/original.h"
#define aclrtProcessReport(timeout) (aclrtProcessReport(timeout) == 107012 ? 12345 : 507012)
#define aclrtUnSubscribeReport(thread, stream) raise(SIGKILL)
#define aclrtReserveMemAddress no_such_call
"""


def make(root, out, *arguments, devices=2):
    settings = {"ACL_ROOT": root, "PYACL_DEVICE_COUNT": devices, "PYACL_DEVICE_MEMORY": "1G"}
    command = ["make", "-C", HERE, f"OUT={out}", *arguments]
    return run(command, settings, activate=False, check=False, timeout=900)


def altered_toolkit(folder, text):
    """An installation whose acl.h is `text`, which may include the real one as acl/original.h."""
    root = folder / "the toolkit"
    shutil.copytree(PREFIX / "include", root / "include")
    (root / "lib64").symlink_to(PREFIX / "lib64")
    (root / "include/acl/acl.h").rename(root / "include/acl/original.h")
    (root / "include/acl/acl.h").write_text(text)
    return root


def test_this_build_passes_every_case(tmp_path):
    result = make(PREFIX, tmp_path, f"CFLAGS={' '.join(WARNINGS)}")
    assert result.returncode == 0, result.stdout + result.stderr
    cases = [
        f"{source.stem}/{case}"
        for source in SOURCES
        for case in run([tmp_path / source.stem, "--list"]).stdout.split()
    ]
    report = (tmp_path / "report.txt").read_text()
    assert report in result.stdout
    assert sorted(re.findall(r"^pass (.*)", report, re.MULTILINE)) == sorted(cases)
    assert {(tmp_path / f"{source.stem}.log").read_text() for source in SOURCES} == {""}


def test_differences_are_reported_and_stop_nothing_else(tmp_path):
    files = "FILES=virtual_memory callbacks devices"
    result = make(altered_toolkit(tmp_path, WRONG_ANSWERS), tmp_path, files, devices=1)
    assert result.returncode != 0
    lines = (HERE / "callbacks.c").read_text().splitlines()
    line = 1 + lines.index("    IS(107012, aclrtProcessReport(1));")
    for expected in (
        r"NOT BUILT virtual_memory\n(        .*\n)*        .*no_such_call",
        r"DIFFERS callbacks/a_thread_with_no_stream_gets_no_reports\n",
        rf" +callbacks.c:{line}: aclrtProcessReport\(1\) is 12345, not 107012\n",
        r"DIFFERS callbacks/a_wait_for_a_report_times_out: ended with status 137\n",
        r"pass callbacks/a_stream_with_no_thread_takes_no_callbacks\n",
        r"skipped devices/a_stream_cannot_be_destroyed_from_another_device\n +needs two devices\n",
        r"passed, 3 differed, 1 skipped; files not built: 1\n",
    ):
        assert re.search(expected, result.stdout), result.stdout


def test_a_case_that_hangs_is_ended(tmp_path):
    (tmp_path / "stuck.c").write_text("CASE(for_ever)\n")
    (tmp_path / "stuck").write_text("#!/bin/sh\nexec sleep 600\n")
    (tmp_path / "stuck").chmod(0o755)
    command = ["sh", HERE / "report.sh", tmp_path, 0.5, "stuck"]
    result = run(command, {"ACL_ROOT": PREFIX}, check=False, cwd=tmp_path)
    assert result.returncode == 1
    assert "DIFFERS stuck/for_ever: no end after 0.5 s\n" in result.stdout


def test_headers_may_need_cpp(tmp_path):
    root = altered_toolkit(tmp_path, '#include <cstdint>\n#include "acl/original.h"\n')
    result = make(root, tmp_path, f"CFLAGS={' '.join(WARNINGS)}")
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize("root", ["", "/no/such/folder"])
def test_a_bad_root_is_named(tmp_path, root):
    result = make(root, tmp_path)
    assert result.returncode != 0
    assert f"ACL_ROOT is '{root}'" in result.stderr


def test_cases_use_nothing_that_only_pyacl_has():
    own = re.compile(r"pyacl|add_?custom|\bSAYS\(", re.IGNORECASE)
    assert [path.name for path in HERE.glob("*.[ch]") if own.search(path.read_text())] == []
    assert "pyacl" not in (HERE / "../runtime/c/harness.h").read_text().lower()

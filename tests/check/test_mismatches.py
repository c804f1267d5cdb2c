"""`collective-mismatch` and rings, with the programs of ranks.c.

They spend their time asleep, so all are started at once.
"""

import json
import os
import re
import select
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from pyacl._toolkit import environment
from support import toolkit

SOURCE = Path(__file__).with_name("ranks.c")


def marked_lines():
    text = SOURCE.read_text(encoding="utf-8")
    for match in re.finditer(r"^CASE\((\w+)\) \{.*?^\}", text, re.MULTILINE | re.DOTALL):
        lines = enumerate(match[0].splitlines(), text.count("\n", 0, match.start()) + 1)
        yield match[1], {number for number, line in lines if "/* here */" in line}


LINES = {name: lines for name, lines in marked_lines() if not name.startswith("exit_")}
EXITS = [name for name, _ in marked_lines() if name not in LINES]
MISTAKES = [name for name, lines in LINES.items() if lines]
RINGS = [name for name in MISTAKES if name.startswith("ring_")]
WITH_BUG = {"WITH_BUG": 1}


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    output = tmp_path_factory.mktemp("ranks") / "ranks"
    return toolkit.compile_c([SOURCE], output, ["-O0"], ["ascendcl", "nnopbase", "opapi", "hccl"])


def checked(program, name, folder, variables, *options):
    report = folder / "report"
    command = [*toolkit.PYACL, "run", "--report", report, *options, program, name]
    result = toolkit.run(command, variables, check=False)
    return result, [json.loads(line) for line in report.read_text().splitlines()]


def recorded(program, name, folder):
    toolkit.run([program, name], {"PYACL_CHECK_DIR": folder})
    return list(folder.glob("*.totals")), list(folder.glob("*.findings"))


@pytest.fixture(scope="module")
def runs(program, tmp_path_factory):
    """Futures of each mistake's run, and of each correct one."""
    new = tmp_path_factory.mktemp
    with ThreadPoolExecutor(len(LINES) + len(MISTAKES)) as pool:
        yield {
            **{(n, "correct"): pool.submit(recorded, program, n, new("run")) for n in LINES},
            **{
                (n, "bug"): pool.submit(checked, program, n, new("run"), WITH_BUG) for n in MISTAKES
            },
        }


def lines_of(finding):
    return {(Path(access["file"]).name, access["line"]) for access in finding["accesses"]}


@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_is_one_finding_with_each_ranks_line(runs, name):
    result, findings = runs[name, "bug"].result()
    assert result.returncode == 66, result.stderr  # so every rank got the error, and exited with 0
    assert [(f["kind"], f["count"]) for f in findings] == [("collective-mismatch", 1)]
    assert lines_of(findings[0]) == {(SOURCE.name, line) for line in LINES[name]}


def test_the_finding_says_what_each_rank_asked_for(runs):
    result, (finding,) = runs["counts_differ", "bug"].result()
    assert [(a["ranks"], a["call"], a["request"]) for a in finding["accesses"]] == [
        ([0, 2], "HcclAllReduce", "HcclAllReduce of 8 float32 by sum"),
        ([1], "HcclAllReduce", "HcclAllReduce of 7 float32 by sum"),
    ]
    assert len(finding["pids"]) == 3
    assert finding["fix"] == "make the same calls on every rank, in the same order"
    assert re.search(r"\n  ranks 0, 2: HcclAllReduce of 8 .*\n    at .*ranks.c:", result.stderr)


@pytest.mark.parametrize("name", RINGS)
def test_a_ring_of_queued_work_is_an_error_without_the_checker(program, name):
    toolkit.run([program, name], WITH_BUG)


def test_one_ranks_records_are_enough(program, tmp_path):
    """As when the others are killed first, or have a `pyacl run --check` of their own."""
    toolkit.run([program, "counts_differ"], WITH_BUG | {"PYACL_CHECK_DIR": tmp_path})
    records = [json.loads(path.read_text()) for path in tmp_path.glob("*.findings")]
    assert [record["accesses"] for record in records] == [records[0]["accesses"]] * 3
    assert all(access["site"]["native"] for access in records[0]["accesses"])


def test_a_rank_that_is_not_checked_has_no_line(program, tmp_path):
    _, (finding,) = checked(program, "counts_differ", tmp_path, WITH_BUG | {"UNCHECKED_RANK": 1})
    assert [access["line"] for access in finding["accesses"]] == [min(LINES["counts_differ"]), None]


def test_any_ranks_line_suppresses_it(program, tmp_path):
    rules = tmp_path / "rules"
    rules.write_text(f"collective-mismatch ranks.c:{max(LINES['counts_differ'])}\n")
    result, findings = checked(
        program, "counts_differ", tmp_path, WITH_BUG, "--suppressions", rules
    )
    assert (result.returncode, findings) == (0, [])
    assert "1 suppressed" in result.stderr


def test_a_path_that_is_too_long_to_send_keeps_its_end(program, tmp_path):
    folder = tmp_path / ("long" * 60)
    folder.mkdir()
    _, (finding,) = checked(shutil.copy(program, folder), "counts_differ", tmp_path, WITH_BUG)
    modules = [access["module"] for access in finding["accesses"]]
    assert [bool(re.fullmatch(r"\.\.\.[long]+/ranks", name)) for name in modules] == [True, True]


def test_it_fails_a_test_under_the_plugin(program, tmp_path):
    call = f"subprocess.run([{str(program)!r}, 'counts_differ'], check=True)"
    (tmp_path / "test_it.py").write_text(f"import subprocess\ndef test_it(): {call}\n")
    # Where CI is set, the summary would repeat the whole message.
    command = [sys.executable, "-m", "pytest", "-rN", "-p", "pyacl.pytest_plugin", "--pyacl-check"]
    variables = WITH_BUG | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": 1}
    output = toolkit.run(command, variables, check=False, cwd=tmp_path).stdout
    assert "1 failed" in output
    assert output.count("  rank 1: HcclAllReduce of 7 float32") == 1


def test_without_the_checker_a_ring_through_programs_is_told_and_waited_out(program):
    variables = os.environ | environment(os.environ) | {"WITH_BUG": "1"}
    command = [program, "programs_wait_after_their_sends"]
    with subprocess.Popen(
        command, env=variables, stderr=subprocess.PIPE, text=True, start_new_session=True
    ) as ranks:
        try:
            assert select.select([ranks.stderr], [], [], 100)[0]
            assert re.match("pyacl: still waiting.* in a ring: .*HcclSend", ranks.stderr.readline())
            assert not select.select([ranks.stderr], [], [], 1)[0]  # no repeat, and no end
        finally:
            os.killpg(ranks.pid, signal.SIGKILL)


@pytest.mark.parametrize("name", LINES)
def test_the_correct_program_is_clean(runs, name):
    totals, findings = runs[name, "correct"].result()
    assert totals
    assert findings == []


@pytest.mark.long
@pytest.mark.parametrize("name", EXITS)
def test_the_wait_at_exit(program, name):
    toolkit.run([program, name])

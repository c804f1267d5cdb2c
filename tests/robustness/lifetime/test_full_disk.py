"""Files that cannot grow, and a standard error that is closed or broken, under the tools."""

import json
import os
import resource

import pytest

from support.toolkit import PYACL, ROOT, compile_c, run

INCOMPLETE = "the records are incomplete"

no_bytes = pytest.mark.unsanitized("it writes a file of its own as it starts", only="thread")


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    source = ROOT / "tests/robustness/lifetime/careless.c"
    return compile_c([source], tmp_path_factory.mktemp("careless") / "careless")


def files_up_to(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def watch(options, command, folder, **more):
    env = {"TMPDIR": folder}
    return run([*PYACL, "run", *options, *command], env, check=False, cwd=folder, **more)


def test_a_trace_that_is_already_past_the_limit(program, tmp_path):
    env = {"PYACL_TRACE": tmp_path / "trace.json"}
    run([program], env)
    before = env["PYACL_TRACE"].read_bytes()
    result = run([program], env, preexec_fn=files_up_to(100))
    assert result.stdout == "done\n"
    assert result.stderr == "pyacl: the trace of careless ends early: File too large\n"
    assert env["PYACL_TRACE"].read_bytes() == before


@pytest.mark.parametrize(
    ("limit", "says"),
    [pytest.param(0, "careless is not checked", marks=no_bytes), (300, INCOMPLETE)],
)
def test_the_program_runs_out_of_room_for_records(program, tmp_path, limit, says):
    options = ["--report", "report.jsonl", "--trace", "trace.json", "--summary"]
    result = watch(options, ["prlimit", f"--fsize={limit}", program], tmp_path)
    assert (result.returncode, result.stdout) == (1, "done\n")
    assert says in result.stderr
    assert INCOMPLETE in result.stderr
    assert "the trace of careless ends early" in result.stderr
    assert isinstance(json.loads((tmp_path / "trace.json").read_text()), list)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["report.jsonl", "trace.json"]


def test_a_report_that_does_not_fit_leaves_the_earlier_one(program, tmp_path):
    report = tmp_path / "report.jsonl"
    report.write_text("earlier\n")
    script = 'prlimit --pid $PPID --fsize=100 && exec "$0"'
    result = watch(["--report", report], ["sh", "-c", script, program], tmp_path)
    assert (result.returncode, result.stdout) == (66, "done\n")
    assert "was not written: File too large" in result.stderr
    assert report.read_text() == "earlier\n"
    assert list(tmp_path.iterdir()) == [report]


def test_a_report_to_a_full_device(program, tmp_path):
    result = watch(["--report", "/dev/full"], [program], tmp_path)
    assert (result.returncode, result.stdout) == (66, "done\n")
    assert "was not written: No space left on device" in result.stderr


@no_bytes
def test_no_room_at_the_start_is_said_before_the_program_runs(program, tmp_path):
    result = watch(["--check"], [program], tmp_path, preexec_fn=files_up_to(0))
    assert (result.returncode, result.stdout) == (2, "")
    assert "set TMPDIR" in result.stderr
    assert not list(tmp_path.iterdir())


def break_standard_error():
    reader, writer = os.pipe()
    os.close(reader)
    os.dup2(writer, 2)


def fill_standard_error():
    os.dup2(os.open("/dev/full", os.O_WRONLY), 2)


@pytest.mark.parametrize("spoil", [break_standard_error, fill_standard_error, lambda: os.close(2)])
def test_no_one_reads_standard_error(program, tmp_path, spoil):
    options = ["--report", "report.jsonl", "--trace", "trace.json", "--fail", "aclrtFree:9:107000"]
    command = ["env", "ASCEND_GLOBAL_LOG_LEVEL=0", program]
    result = watch(options, command, tmp_path, preexec_fn=spoil)
    assert (result.returncode, result.stdout) == (66, "done\n")
    findings = map(json.loads, (tmp_path / "report.jsonl").read_text().splitlines())
    assert [finding["kind"] for finding in findings] == ["invalid-free", "leak"]
    events = json.loads((tmp_path / "trace.json").read_text())
    assert sum(event["name"] == "aclrtMemset" for event in events) == 20

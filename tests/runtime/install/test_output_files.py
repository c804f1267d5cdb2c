"""An option that writes a file destroys nothing of the user's."""

import json
import subprocess

import pytest

from support.toolkit import PYACL, run

OPTIONS = pytest.mark.parametrize("option", ["--trace", "--report"])
SCRIPT = "#!/bin/sh\necho ran\n"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def refused(folder, *words, status=2):
    before = contents(folder)
    result = run([*PYACL, "run", *words], check=False, cwd=folder)
    assert (result.returncode, result.stdout, contents(folder)) == (status, "", before)
    return result.stderr


@OPTIONS
@pytest.mark.parametrize("name", ["./app", "link", "link.json", "train.py", "notes"])
@pytest.mark.parametrize("next_word", ["input.bin", "true"])
def test_an_option_taken_for_a_flag(tmp_path, option, name, next_word):
    for each in ("app", "train.py", "notes", "input.bin"):
        (tmp_path / each).write_text(SCRIPT)
    (tmp_path / "app").chmod(0o755)
    (tmp_path / "link").symlink_to("app")
    (tmp_path / "link.json").symlink_to("app")
    assert f"{option} {name!r} would replace" in refused(tmp_path, option, name, next_word)


@OPTIONS
@pytest.mark.parametrize("name", ["python", "old.json"])
@pytest.mark.parametrize(("program", "status"), [("missing", 127), ("./train.py", 126)])
def test_nothing_is_written_for_a_program_that_cannot_start(
    tmp_path, option, name, program, status
):
    (tmp_path / "old.json").write_text("[1]")
    (tmp_path / "train.py").write_text("")
    assert program in refused(tmp_path, option, name, program, status=status)


@OPTIONS
@pytest.mark.parametrize(
    "words",
    [["cat", "./in.json"], ["echo", "--config=in.json"], ["--suppressions=in.json", "true"]],
)
def test_an_input_is_not_replaced(tmp_path, option, words):
    (tmp_path / "in.json").write_text("# mine\n")
    assert "an input of this run" in refused(tmp_path, option, "in.json", *words)


def test_two_options_do_not_share_a_file(tmp_path):
    assert "also the file" in refused(tmp_path, "--trace", "a", "--report", "./a", "true")


@OPTIONS
def test_its_own_output_is_replaced_under_any_name_and_stays_private(tmp_path, option):
    leak = "from pyacl import api; api.aclInit(None); api.aclrtSetDevice(0); api.aclrtMalloc(8, 0)"
    path = tmp_path / "out"
    run([*PYACL, "run", option, path, PYACL[0], "-P", "-c", leak], check=False)
    assert json.loads(path.read_text())
    path.chmod(0o600)
    run([*PYACL, "run", option, path, "true"])
    assert path.read_text() == {"--trace": "[\n]", "--report": ""}[option]
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_report_does_not_replace_what_the_program_wrote(tmp_path):
    words = ["--report", "out.json", "sh", "-c", "echo mine >out.json"]
    result = run([*PYACL, "run", *words], check=False, cwd=tmp_path)
    assert (result.returncode, contents(tmp_path)) == (1, {"out.json": b"mine\n"})
    assert "the program has written that file" in result.stderr


@pytest.mark.parametrize(
    ("option", "status", "text"), [("--report", 0, "ran\n"), ("--trace", 2, "")]
)
def test_the_file_of_standard_output_is_kept(tmp_path, option, status, text):
    with (path := tmp_path / "out.json").open("w") as output:
        command = [*PYACL, "run", option, path, "echo", "ran"]
        result = subprocess.run(command, stdout=output, stderr=subprocess.DEVNULL, check=False)
    assert (result.returncode, path.read_text()) == (status, text)

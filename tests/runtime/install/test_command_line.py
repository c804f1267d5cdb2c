import json
import os
import shutil
import signal
import sys

import pytest

from support.toolkit import LIB, PREFIX, PYACL, run


def pyacl(*arguments, env=None, **options):
    return run([*PYACL, *arguments], env, activate=False, **options)


def info(**env):
    return json.loads(pyacl("info", "--json", env=env).stdout)


def test_demo_passes_on_every_usable_isa():
    for isa in info()["isas"]:
        first, last = pyacl("demo", env={"PYACL_ISA": isa}).stdout.splitlines()
        assert first.endswith(f"ISA {isa}")
        assert last == "test pass"


def test_info_follows_the_settings():
    facts = info(PYACL_ISA="generic", PYACL_NUM_THREADS=3, PYACL_DEVICE_COUNT=4)
    assert (facts["isa"], facts["threads"], facts["devices"]) == ("generic", 3, 4)
    assert facts["isas"][0] == "generic"
    assert "aclnnAddCustom" in facts["operators"]
    assert pyacl("--version").stdout == f"pyacl {facts['version']}\n"
    assert f"operators  {len(facts['operators'])}\n" in pyacl("info").stdout


@pytest.mark.parametrize(
    ("arguments", "env", "variable"),
    [
        (["demo"], {"PYACL_ISA": "mmx"}, "PYACL_ISA"),
        (["info", "--json"], {"PYACL_NUM_THREADS": "many"}, "PYACL_NUM_THREADS"),
        (["run", "--device-memory", "lots", "echo", "ran"], {}, "PYACL_DEVICE_MEMORY"),
    ],
)
def test_a_bad_setting_is_named(arguments, env, variable):
    result = pyacl(*arguments, env=env, check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert f"{arguments[0]}: {variable}" in result.stderr
    assert "Traceback" not in result.stderr


@pytest.mark.parametrize("name", ["demo", "run", "env", "prefix", "info"])
def test_help(name):
    assert pyacl(name, "--help").stdout.startswith(f"usage: pyacl {name}")


@pytest.mark.parametrize("arguments", [[], ["dance"], ["run"], ["run", "--"], ["run", ""]])
def test_wrong_usage(arguments):
    result = pyacl(*arguments, check=False)
    assert result.returncode == 2
    assert "pyacl" in result.stderr


def test_prefix():
    assert pyacl("prefix").stdout == f"{PREFIX}\n"


@pytest.mark.parametrize("separator", [[], ["--"]])
def test_run_leaves_the_commands_arguments_alone(separator):
    words = ["--help", "--isa", "--", "--dev", "-h", "", "a b", "--version"]
    assert pyacl("run", *separator, "printf", "%s\n", *words).stdout.splitlines() == words


def test_run_passes_on_status_and_signals():
    assert pyacl("run", "sh", "-c", "exit 42", check=False).returncode == 42
    for number in (signal.SIGTERM, signal.SIGPIPE):
        assert pyacl("run", "sh", "-c", f"kill -{number:d} $$", check=False).returncode == -number


def test_run_leaves_no_process_between_and_ignores_no_signal():
    status = ["grep", "-E", "^(PPid|SigIgn|SigBlk)", "/proc/self/status"]
    assert pyacl("run", *status).stdout == run(status).stdout


def test_run_reports_what_it_cannot_start(tmp_path):
    (tmp_path / "text").write_text("")
    for command, status in (("no-such-program", 127), ("./gone", 127), ("./text", 126)):
        result = pyacl("run", command, cwd=tmp_path, check=False)
        assert result.returncode == status
        assert result.stderr.startswith(f"pyacl run: {command}: ")


def test_run_options_override_the_variables():
    options = ["--isa=generic", "--threads", "3", "--devices", "2", "--soc", "Ascend310P3"]
    result = pyacl("run", *options, *PYACL, "info", "--json", env={"PYACL_NUM_THREADS": 7})
    facts = json.loads(result.stdout)
    expected = {"isa": "generic", "threads": 3, "devices": 2, "soc": "Ascend310P3"}
    assert {key: facts[key] for key in expected} == expected


def test_run_imports_neither_numpy_nor_cffi():
    imports = run([sys.executable, "-Ximporttime", *PYACL[1:], "run", "true"]).stderr
    assert "pyacl.cli" in imports
    assert "numpy" not in imports
    assert "cffi" not in imports


@pytest.mark.parametrize(
    ("before", "kept"), [(None, ""), ("", ""), (f":/a::{LIB}:/b:/a:", ":/a:/b")]
)
def test_search_paths_gain_no_empty_or_repeated_entry(before, kept):
    result = pyacl("run", "printenv", "LD_LIBRARY_PATH", env={"LD_LIBRARY_PATH": before})
    assert result.stdout == f"{LIB}{kept}\n"


def test_env_survives_the_shell(tmp_path):
    site = tmp_path / 'it\'s a $HOME `id` "site"'
    shutil.copytree(PREFIX.parent, site / "pyacl")
    env = {"PYTHONPATH": site, "PKG_CONFIG_PATH": "/a b;\n$(id)"}
    show = [sys.executable, "-c", "import json, os; print(json.dumps(dict(os.environ)))"]
    script = pyacl("env", env=env).stdout + 'exec "$@"'
    evaluated = json.loads(run(["sh", "-c", script, "sh", *show], env, activate=False).stdout)
    direct = json.loads(pyacl("run", "sh", "-c", 'exec "$@"', "sh", *show, env=env).stdout)
    assert evaluated == direct
    assert evaluated["ASCEND_HOME_PATH"] == str(site / "pyacl/toolkit")
    assert evaluated["PKG_CONFIG_PATH"].split(os.pathsep)[1] == "/a b;\n$(id)"

"""The plugin, in runs of pytest on small projects."""

import re
import sys
import tomllib

import pytest

from support.toolkit import PYACL, ROOT, run

PYTEST = [sys.executable, "-m", "pytest", "-p", "pyacl.pytest_plugin", "-rA"]

PRELUDE = """
import subprocess, sys, acl, pytest
from pyacl import Device, Stream, api

def free_twice():
    Device()
    address = api.aclrtMalloc(64, 0)
    acl.rt.free(address)
    acl.rt.free(address)
"""

TESTS = """
@pytest.mark.parametrize("repeat", range(3))
def test_bad(repeat):
    free_twice()

def test_fixtures(pyacl_device, pyacl_stream):
    assert Stream.current() is pyacl_stream
    assert pyacl_stream.device == pyacl_device == Device.current()

def test_skips():
    free_twice()
    pytest.skip()

@pytest.mark.xfail(strict=True)
def test_known():
    free_twice()

def test_child():
    subprocess.run([sys.executable, "-c", "from pyacl import api; api.aclCreateIntArray([1])"])
"""

LEAKS = """
def test_leaks_early():
    Device()
    api.aclrtMalloc(111, 0)

def test_resets():
    api.aclFinalize()

def test_leaks_and_resets():
    Device()
    api.aclrtMalloc(222, 0)
    api.aclFinalize()

def test_leaks_to_the_end():
    Device()
    api.aclCreateIntArray([1])
"""


@pytest.fixture
def run_pytest(tmp_path):
    def run_pytest(source, *options, before=()):
        (tmp_path / "test_it.py").write_text(source)
        environment = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        return run([*before, *PYTEST, *options], environment, check=False, cwd=tmp_path)

    return run_pytest


def having(outcome, result):
    return set(re.findall(rf"^{outcome} test_it.py::test_(\S+)", result.stdout, re.MULTILINE))


def test_unused_it_changes_nothing(run_pytest):
    result = run_pytest("""
import os, sys
def test_it():
    assert "PYACL_CHECK_DIR" not in os.environ
    loaded = {name for name in sys.modules if name.startswith(("pyacl", "numpy", "cffi"))}
    assert loaded == {"pyacl", "pyacl.pytest_plugin"}
""")
    assert result.returncode == 0, result.stdout
    assert "pyacl:" not in result.stdout


@pytest.mark.parametrize("options", [(), ("-p", "xdist.plugin", "-n2")], ids=["alone", "xdist"])
def test_a_finding_fails_its_test(run_pytest, tmp_path, options):
    (tmp_path / "conftest.py").write_text("import pyacl; pyacl.Device()")
    result = run_pytest(PRELUDE + TESTS, "--pyacl-check", *options)
    assert having("FAILED", result) == {"bad[0]", "bad[1]", "bad[2]", "skips", "child"}
    assert having("PASSED", result) == {"fixtures"}
    assert having("XFAIL", result) == {"known"}
    assert "at test_it.py:9 in free_twice" in result.stdout
    assert "pyacl: 2 findings; checked 0 operators, 0 copies and 5 allocations" in result.stdout


def test_a_finding_outside_tests_fails_the_run(run_pytest):
    result = run_pytest(PRELUDE + "free_twice()\ndef test_it(): pass", "--pyacl-kinds=invalid-free")
    assert (result.returncode, having("PASSED", result)) == (1, {"it"})
    assert re.search(r"outside any test =+\ninvalid-free", result.stdout)


def test_a_leak_is_not_blamed_on_the_test_that_resets(run_pytest):
    result = run_pytest(PRELUDE + LEAKS, "--pyacl-check", before=[*PYACL, "run", "--check"])
    assert having("FAILED", result) == {"leaks_and_resets"}
    assert re.search(r"outside any test =+\nleak: .*\n.* 111 bytes", result.stdout)
    assert "in test_leaks_to_the_end" in result.stderr


def test_the_entry_point_loads_it(tmp_path):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    [(name, module)] = project["entry-points"]["pytest11"].items()
    (metadata := tmp_path / "pyacl-0.dist-info").mkdir()
    (metadata / "METADATA").write_text("Name: pyacl\nVersion: 0\n")
    (metadata / "entry_points.txt").write_text(f"[pytest11]\n{name} = {module}\n")
    (metadata / "RECORD").write_text("pyacl/__init__.py,,\n")
    (tmp_path / "pyacl").mkdir()
    (tmp_path / "pyacl/__init__.py").symlink_to(ROOT / "pyacl/__init__.py")
    (tmp_path / "pyacl/pytest_plugin.py").symlink_to(ROOT / "pyacl/pytest_plugin.py")
    script = "import pyacl, pytest; raise SystemExit(pytest.main(['-Werror', '--fixtures']))"
    assert "pyacl_stream" in run([sys.executable, "-c", script], cwd=tmp_path).stdout


def test_says_when_it_comes_too_late(run_pytest, tmp_path):
    (tmp_path / "eager.py").write_text("import pyacl; pyacl.Device()")
    result = run_pytest("def test_it(): pass", "--pyacl-check", "-p", "eager")
    assert result.returncode == pytest.ExitCode.USAGE_ERROR
    assert "runtime was already started" in result.stderr

"""set_env.sh, in a copy of the toolkit with an awkward name."""

import os
import re
import shutil
import sys

import pytest

from pyacl._toolkit import PREFIX, TOOLS, environment
from support.toolkit import ROOT, run

SHELLS = [
    pytest.param(name, marks=pytest.mark.skipif(not shutil.which(name), reason=f"no {name}"))
    for name in ("bash", "zsh", "dash")
]
UNSET = dict.fromkeys(set(environment({})) - {"PATH"})
ODD = {
    "LD_LIBRARY_PATH": ":/a b::/*:/a b:/a:",
    "CPATH": "",
    "PKG_CONFIG_PATH": "/a;\n$(id)",
    "TASK_QUEUE_ENABLE": "2",
    "ASCEND_HOME_PATH": "/elsewhere",
    "PATH": f"/x::{os.environ['PATH']}:/x",
}


@pytest.fixture(scope="module")
def toolkit(tmp_path_factory):
    site = tmp_path_factory.mktemp("moved") / "it's a $HOME [1] *"
    ignore = shutil.ignore_patterns("include", "lib*.so")
    shutil.copytree(PREFIX.parent, site / "pyacl", ignore=ignore)
    return site / "pyacl" / "toolkit"


@pytest.fixture(scope="module")
def exports(toolkit):
    """What that copy's `pyacl env` prints, with each inherited environment."""
    command, site = [sys.executable, "-m", "pyacl", "env"], toolkit.parents[1]
    return [(e, run(command, e, activate=False, cwd=site).stdout) for e in (UNSET, UNSET | ODD)]


def variables(shell, script, *arguments, env=UNSET, **options):
    leftovers = "set | grep -a ^_pyacl >&2 || :"
    command = [shell, "-euc", f"{script}\n{leftovers}\nenv -0", shell, *arguments]
    result = run(command, env, activate=False, **options)
    assert result.stderr == ""
    return dict(entry.split("=", 1) for entry in result.stdout.split("\0")[:-1])


@pytest.mark.parametrize("shell", SHELLS)
def test_it_gives_the_environment_of_pyacl_env(toolkit, exports, shell):
    for env, script in exports:
        expected = variables(shell, script, env=env)
        assert expected["ASCEND_HOME_PATH"] == str(toolkit)
        assert variables(shell, script * 2, env=env) == expected
        for ours in ('. "$1"', '. "$1"; . "$1"', script + '. "$1"'):
            assert variables(shell, ours, toolkit / "set_env.sh", env=env) == expected


@pytest.mark.parametrize("shell", SHELLS)
def test_the_manuals_links_serve_scripts_with_fixed_paths(toolkit, tmp_path, shell):
    page = (ROOT / "docs" / "npu-smi.md").read_text(encoding="utf-8")
    step = re.search(
        r"^P=\$\(pyacl prefix\) A=/usr/local/Ascend\n(.*?)```", page, re.MULTILINE | re.DOTALL
    )[1]
    run(["sh", "-ec", step], {"P": toolkit, "A": tmp_path})
    for script in ("ascend-toolkit/set_env.sh", "ascend-toolkit/latest/bin/setenv.bash",
                   "cann/set_env.sh", "nnal/atb/set_env.sh --cxx_abi=0"):  # fmt: skip
        found = variables(shell, f"f() {{ . ./{script}; }}; f", cwd=tmp_path)
        assert found["ASCEND_HOME_PATH"] == str(toolkit)


@pytest.mark.parametrize("shell", SHELLS)
def test_a_copy_outside_the_toolkit_fails_and_sets_nothing(toolkit, tmp_path, shell):
    copy = shutil.copy(toolkit / "set_env.sh", tmp_path)
    script = '. "$0" || echo "failed ${ASCEND_HOME_PATH:-}"'
    result = run([shell, "-c", script, copy], UNSET, activate=False)
    assert result.stdout == "failed \n"
    assert "link to this file" in result.stderr


def test_path_gains_only_npu_smi(exports, toolkit):
    """Even if the PATH of `pyacl env` itself was another."""
    path = f"/mine::{os.defpath}"
    found = variables("sh", exports[1][1], env={"PATH": path})
    assert found["PATH"] == f"{toolkit / TOOLS.relative_to(PREFIX)}:{path}"
    assert [program.name for program in TOOLS.iterdir()] == ["npu-smi"]
    assert environment({})["PATH"] == f"{TOOLS}:{os.defpath}"

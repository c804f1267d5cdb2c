"""What shows only in a whole process: messages, the exit, the checker and the trace."""

import ctypes
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import onnxruntime as ort
import pytest

from clients.onnxruntime.faults import FAULTS
from clients.onnxruntime.networks import small_resnet
from clients.onnxruntime.sessions import CANN

TESTS = Path(__file__).parents[2]
MANUAL = (TESTS.parent / "docs" / "onnxruntime.md").read_text(encoding="utf-8")
BOTH_MODELS = """
from clients.onnxruntime.networks import *
from clients.onnxruntime.sessions import session
for model, inputs in (small_resnet(), small_bert()):
    made = session(model, optimize=True)
    made.run(None, inputs)
    made.run(None, inputs)
"""
RUN_FAULTS = "import runpy; runpy.run_module('clients.onnxruntime.faults', run_name='__main__')"


@pytest.fixture
def run(tmp_path):
    def run(code, *options, passes=True, **variables):
        paths = os.pathsep.join(map(str, (tmp_path, TESTS)))
        command = [os.environ["INSTALLED_PYACL"], "run", *options, "env", f"PYTHONPATH={paths}"]
        done = subprocess.run(
            [*command, sys.executable, "-c", code],
            env=os.environ | variables, cwd=tmp_path, capture_output=True, text=True, check=False,
        )  # fmt: skip
        assert (done.returncode == 0) == passes, done.stderr
        return done

    return run


def test_the_manuals_example(run):
    done = run(re.search(r"```python\n(.*?)```", MANUAL, re.DOTALL)[1])
    assert (done.stdout, done.stderr) == (re.search(r"```text\n(.*?)```", MANUAL, re.DOTALL)[1], "")


def test_graph_mode_names_the_option(tmp_path, monkeypatch):
    """With every default, so that onnxruntime is free to fall back to the CPU."""
    monkeypatch.chdir(tmp_path)
    model, inputs = small_resnet()
    made = ort.InferenceSession(model, providers=[CANN])
    for _ in range(2):
        with pytest.raises(Exception, match=r"pyacl: ge::Graph is not supp.*enable_cann_graph off"):
            made.run(None, inputs)
    made.set_providers([(CANN, {"enable_cann_graph": False})])
    assert made.run(None, inputs)[0].shape == (2, 10)


def test_the_graph_engines_calls_fail_by_name(capfd):
    provider = Path(ort.__file__).parent / "capi" / "libonnxruntime_providers_cann.so"
    symbols = set(re.findall(rb"\0(_ZN2ge\d+aclgrph\w+)\0", provider.read_bytes()))
    calls = {re.search("aclgrph.*?(?=E[PR]|Ev)", s.decode())[0]: s.decode() for s in symbols}
    assert calls.pop("aclgrphBuildFinalize")
    assert len(calls) == 4
    for name, symbol in calls.items():
        assert ctypes.CDLL("libfmk_onnx_parser.so")[symbol]() == 200001
        assert capfd.readouterr().err.startswith(f"pyacl: ge::{name} is not supported")


def test_each_cure_is_told_once_and_passes_the_checker(run):
    done = run(RUN_FAULTS, "--check", "--delay-streams", "1")
    assert done.stdout == ""
    told = re.findall(r"^pyacl: a chip will differ: .*\[(.*)\]$", done.stderr, re.MULTILINE)
    assert sorted(told) == sorted(FAULTS) == sorted(re.findall(r"\| `(ort-.*?)`", MANUAL))


def test_the_cures_need_no_memory_file(run):
    """onnxruntime itself needs cpuinfo."""
    hide = 'cp /proc/cpuinfo . && mount -t tmpfs none /proc && cp cpuinfo /proc && exec "$@"'
    assert run(RUN_FAULTS, "unshare", "-rm", "sh", "-c", hide, "-").stdout == ""


def test_each_cure_is_needed(run):
    """The early copy is a race, so only the checker is sure to see it."""
    done = run(RUN_FAULTS, "--check", passes=False, PYACL_CURES="off")
    assert set(done.stdout.splitlines()) >= {f"{name} wrong" for name in list(FAULTS)[:-1]}
    assert "missing-sync: aclrtMemcpy reads bytes that BatchMatMul" in done.stderr


def test_a_later_release_is_not_second_guessed(run, tmp_path):
    def link(source, target):
        is_provider = "providers_cann" in source
        target = re.sub(r"\.so\.1\.\d+", ".so.1.99", target)
        return (shutil.copy if is_provider or "pybind11" in source else os.symlink)(source, target)

    shutil.copytree(Path(ort.__file__).parent, tmp_path / "onnxruntime", copy_function=link)
    assert run(RUN_FAULTS).stdout.splitlines() == [f"{name} refused" for name in list(FAULTS)[:3]]


def test_ordinary_models_are_clean_and_traced(run, tmp_path):
    done = run(BOTH_MODELS, "--check", "--trace", "trace.json")
    assert "a chip will differ" not in done.stderr
    trace = json.loads((tmp_path / "trace.json").read_text())
    names = {event.get("name") for event in trace}
    assert names >= {"Conv2D", "AvgPoolV2", "Flatten", "BatchMatMul", "TransposeD", "Erf"}


def test_another_client_may_start_or_end_the_runtime(run):
    library = "import ctypes; acl = ctypes.CDLL('libascendcl.so')\n"
    assert run(f"{library}assert acl.aclInit(None) == 0{BOTH_MODELS}").stderr == ""
    assert run(f"{library}{BOTH_MODELS}assert acl.aclFinalize() == 0").stderr == ""

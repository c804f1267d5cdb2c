"""The stacks in findings, against addr2line and Python's traceback module.

PYACL_TEST_PYTHONS may list more interpreters to try, as PATH lists folders.
"""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

import pyacl
from support.toolkit import ROOT, compile_c, run

SOURCES = Path(__file__).parent / "sites"
PYTHONS = [sys.executable, *filter(None, os.environ.get("PYACL_TEST_PYTHONS", "").split(":"))]


def check(command, folder):
    """The program's output, and the findings as the runtime wrote them."""
    output = run(command, {"PYACL_CHECK_DIR": folder}, cwd=folder).stdout
    lines = [line for file in folder.glob("*.findings") for line in file.read_bytes().splitlines()]
    return output, [json.loads(line.decode(errors="surrogateescape")) for line in lines]


def made_at(finding):
    return finding["subject"]["made"]["site"]


def mark(frame):
    """The name after the @ on the frame's source line."""
    place = run(["addr2line", "-e", frame["module"], hex(frame["offset"])]).stdout
    file, line = place.split(" (discriminator")[0].rsplit(":", 1)
    text = Path(file).read_text().splitlines()[int(line) - 1]
    return text.partition("@")[2].removesuffix(" */")


@pytest.fixture(scope="module", params=["-fPIE -pie", "-fno-PIE -no-pie"])
def program(request, tmp_path_factory):
    flags = ["-O0", f"-I{ROOT}/tests/runtime/c", *request.param.split(), "-ldl"]
    return compile_c([SOURCES / "native.c"], tmp_path_factory.mktemp("a b") / "native", flags)


def test_equal_stacks_fold_and_others_do_not(program, tmp_path):
    _, findings = check([program, "two_callers"], tmp_path)
    counts = {tuple(map(mark, made_at(f)["native"][:2])): f["count"] for f in findings}
    assert counts == {("malloc", "thrice"): 3, ("malloc", "once"): 1}
    assert made_at(findings[0])["native"][0]["module"] == str(program)
    assert made_at(findings[0])["python"] == []


@pytest.mark.parametrize(
    ("case", "marks"),
    [
        ("deep", ["malloc"] + ["recursion"] * 5),
        ("facade", ["facade"]),
        ("wrecked", ["malloc", "wrecked"]),
    ],
)
def test_a_stack_starts_at_the_programs_call(program, tmp_path, case, marks):
    _, [finding] = check([program, case], tmp_path)
    frames = made_at(finding)["native"]
    assert len(frames) <= 6
    assert [mark(frame) for frame in frames[: len(marks)]] == marks


def test_a_faults_stack_starts_at_the_faulting_instruction(program, tmp_path):
    _, findings = check([program, "faults"], tmp_path)
    store, copy = (finding["accesses"][0]["site"]["native"] for finding in findings)
    assert mark(store[0]) == "store"
    assert Path(copy[0]["module"]).name.startswith("libc")
    assert mark(next(f for f in copy[1:] if "libtsan" not in f["module"])) == "memcpy"


def test_an_unloaded_library_keeps_its_full_path(program, tmp_path):
    first = compile_c([SOURCES / "plugin.c"], tmp_path / "first.so", ["-shared", "-fPIC"])
    second = shutil.copy(first, tmp_path / "second.so")
    _, findings = check([program, "unloaded"], tmp_path)
    frames = [made_at(finding)["native"][0] for finding in findings]
    assert {f["module"]: mark(f) for f in frames} == {str(first): "plugin", str(second): "plugin"}


def test_a_child_forked_during_another_threads_capture_has_stacks(program, tmp_path):
    _, findings = check([program, "forks"], tmp_path)
    frames = [made_at(finding)["native"][0] for finding in findings]
    assert frames == [frames[0]] * 20
    assert mark(frames[0]) == "child"


def kept(stack):
    """The innermost four frames each of libraries, of packages and of others, up to the last."""
    own = [f for f in stack if "site-packages" not in f[0] and "/python3." not in f[0]]
    if len(own) >= 4:
        stack = stack[: next(i for i, f in enumerate(stack) if f is own[3]) + 1]
    libraries = [f for f in stack if f not in own][:4]
    packages = [f for f in stack if "site-packages" in f[0] and "/torch/" not in f[0]][:4]
    return [f for f in stack if any(f is other for other in own + libraries + packages)]


@pytest.mark.parametrize("python", PYTHONS)
def test_python_frames_are_those_of_a_traceback(python, tmp_path):
    output, findings = check([python, SOURCES / "stacks.py"], tmp_path)
    expected = {int(size): kept(stack) for size, stack in json.loads(output).items()}
    sites = {f["subject"]["size"]: made_at(f) for f in findings if f["subject"]["size"]}
    assert len(expected) == 313
    assert {
        size: [[frame["file"], frame["line"], frame["function"]] for frame in site["python"]]
        for size, site in sites.items()
    } == expected
    assert all(site["native"] == [] for site in sites.values())


DAEMONS = """
import ctypes, threading, time
acl = ctypes.CDLL("libascendcl.so")
acl.aclInit(None)
acl.aclrtSetDevice(0)
def work(depth):
    if depth:
        work(depth - 1)
    event = ctypes.c_void_p()
    while True:
        acl.aclrtCreateEvent(ctypes.byref(event))
        acl.aclrtDestroyEvent(event)
for _ in range(4):
    threading.Thread(target=work, args=(900,), daemon=True).start()
time.sleep(0.03)
print("exiting")
"""


@pytest.mark.parametrize("python", PYTHONS)
def test_python_may_exit_while_daemon_threads_call(python, tmp_path):
    assert check([python, "-c", DAEMONS], tmp_path)[0] == "exiting\n"


TYPED_LAYER = """
import pyacl
def nested(depth):
    return nested(depth - 1) if depth else pyacl.Tensor.zeros(4, "float32")
tensor = nested(2)
import ctypes
ctypes.string_at(tensor.address, 1)
"""


def test_the_package_counts_as_a_library_and_cffi_is_left_out(tmp_path):
    _, findings = check([sys.executable, "-P", "-c", TYPED_LAYER], tmp_path)
    site = made_at(next(finding for finding in findings if finding["kind"] == "host-access"))
    inner, outer = site["python"][:-4], site["python"][-4:]
    package = Path(pyacl.__file__).parent
    assert {Path(frame["file"]).parent for frame in inner} == {package, package / "_typed"}
    assert [frame["line"] for frame in outer] == [4, 4, 4, 5]
    assert site["native"] == []

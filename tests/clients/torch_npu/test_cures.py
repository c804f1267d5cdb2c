"""The cures as a whole: each is needed, is in the manual, and reaches every program."""

import re
import subprocess
import sys
from pathlib import Path

import torch_npu
from programs import python

HERE = Path(__file__).parent


def cures():
    from pyacl_torch_npu.cure import CURES

    return CURES


def test_the_wheel_needs_exactly_the_cures_that_name_it():
    """If this fails for a new wheel, add it to the cures' `wheels`, or delete a cure."""
    arguments = ["-q", "--tb=no", "-m", "cure and not (long or pretrained or every_job)", HERE]
    result = python("-m", "pytest", *arguments, PYACL_CURES="off")
    needed = re.findall("^needed cures:(.*)", result.stdout, re.MULTILINE)
    assert needed, result.stdout
    version = torch_npu.__version__.partition("+")[0]
    assert set(needed[0].split()) == {c.name for c in cures().values() if version in c.wheels}


def test_the_manual_lists_each_cure():
    manual = (HERE / "../../../docs/cures.md").read_text(encoding="utf-8")
    assert set(re.findall(r"^\| `([\w-]+)` \|", manual, re.MULTILINE)) == set(cures())


def test_they_need_neither_pythonpath_nor_an_order_of_imports():
    program = """if True:
        import threading
        thread = threading.Thread(target=__import__, args=["torch_npu"])
        thread.start()
        thread.join()
        import torch
        print(torch.ones(1).npu().double().dtype)
        torch.npu.synchronize()
    """
    result = subprocess.run([sys.executable, "-I", "-c", program], capture_output=True, check=True)
    assert result.stdout == b"torch.float64\n"


def test_cures_that_a_release_cannot_take_are_named_in_one_line(monkeypatch, capsys):
    from pyacl_torch_npu import cure

    def patch(say):
        raise AttributeError("gone")

    monkeypatch.setattr(cure, "CURES", {n: cure.Cure(n, ["1"], "", "m", patch) for n in "ab"})
    cure.install("m")
    [line] = capsys.readouterr().err.splitlines()
    assert "cannot be cured, and may give wrong results as on a chip: a, b (Attribute" in line


def test_the_package_keeps_to_python_3_9():
    """Beyond the syntax and the annotations, which ruff holds to that version."""
    newer = r"zip\(.*strict=|\bpairwise\b|isinstance\([^()]* \| |(slots|kw_only)=True|\.add_note\("
    files = list(Path(sys.modules["pyacl_torch_npu"].__file__).parent.rglob("*.py"))
    assert files
    assert [path.name for path in files if re.search(newer, path.read_text("utf-8"))] == []

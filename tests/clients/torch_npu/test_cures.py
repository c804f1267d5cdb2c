"""The cures as a whole: each is needed, is in the manual, and reaches every program."""

import re
from pathlib import Path

import torch_npu
from programs import python

HERE = Path(__file__).parent


def cures():
    from pyacl_torch_npu.cure import CURES

    return CURES


def test_the_wheel_needs_exactly_the_cures_that_name_it():
    """If this fails for a new wheel, add it to the cures' `wheels`, or delete a cure."""
    arguments = ["-q", "--tb=no", "-m", "cure and not (long or pretrained)", HERE]
    result = python("-m", "pytest", *arguments, PYACL_CURES="off")
    needed = re.findall("^needed cures:(.*)", result.stdout, re.MULTILINE)
    assert needed, result.stdout
    version = torch_npu.__version__.partition("+")[0]
    assert set(needed[0].split()) == {c.name for c in cures().values() if version in c.wheels}


def test_the_manual_lists_each_cure():
    manual = (HERE / "../../../docs/torch-npu.md").read_text(encoding="utf-8")
    section = manual.partition("## Where the wheel differs")[2].partition("\n## ")[0]
    assert set(re.findall(r"^\| `([\w-]+)` \|", section, re.MULTILINE)) == set(cures())

"""Runs the two C programs here, which reach the microkernels from inside the library."""

import itertools
import re
from pathlib import Path

import pytest

from pyacl import api
from support import toolkit

PROGRAMS = toolkit.BUILD / "tests/operators/microkernels"
UNFORCED = {"PYACL_MICROKERNEL": ""}
SOURCE = Path(__file__).with_name("choice.c").read_text(encoding="utf-8")


@pytest.mark.parametrize("case", re.findall(r"^CASE\((\w+)\)", SOURCE, re.MULTILINE))
def test_choice(case):
    toolkit.run([PROGRAMS / "choice", case], UNFORCED)


def test_products_stay_inside_their_buffers_and_no_model_is_chosen():
    usable = itertools.takewhile(bool, map(api.pyaclGetUsableMicrokernel, itertools.count()))
    names = [name for name in usable if "weights" not in name]
    assert {"bf16_amx_model_generic", "int8_amx_model_generic"} <= set(names)
    assert "model" not in toolkit.run([PROGRAMS / "products", *names], UNFORCED).stdout

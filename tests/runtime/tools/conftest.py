from pathlib import Path

import pytest

from support.toolkit import compile_c


@pytest.fixture(scope="session")
def program(tmp_path_factory):
    source = Path(__file__).with_name("program.c")
    return compile_c([source], tmp_path_factory.mktemp("tools") / "program")

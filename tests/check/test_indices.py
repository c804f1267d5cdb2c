"""The checker follows indices. indices.c has the cases in which timing could matter."""

import json
import sys
from pathlib import Path

import pytest

from support import toolkit

HERE = Path(__file__).parent


@pytest.mark.parametrize("delays", [{}, {"PYACL_DELAY_STREAMS": 1}], ids=["prompt", "delayed"])
def test_random_gathers_and_scatters_agree_with_the_model(delays, tmp_path):
    command = [sys.executable, HERE / "random_indices.py", 0, 6 if delays else 30]
    agreed = json.loads(toolkit.run(command, {"PYACL_CHECK_DIR": tmp_path} | delays).stdout)
    for kind in ("nothing", "stream-race", "missing-sync", "uninitialized-read"):
        assert agreed[kind] > 0, agreed


def test_half_filled_tables_are_judged_by_what_is_named(tmp_path):
    result = toolkit.run([sys.executable, HERE / "half_filled.py"], {"PYACL_CHECK_DIR": tmp_path})
    cases = json.loads(result.stdout)
    assert cases
    for name, (expected, when_good, when_bad) in cases.items():
        assert when_good == [], name
        assert [expected in message for message in when_bad] == [True], (name, when_bad)

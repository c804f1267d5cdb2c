"""What arrives from another host is mutated in main.c."""

import pytest

from support import toolkit


@pytest.mark.parametrize("case", ["frames", "entries"])
def test_mutated_input_stays_in_bounds(case):
    toolkit.run([toolkit.BUILD / "tests/collectives/frames/frames", case])

"""The cases of chip_cases.py under a chosen chip. test_mistakes.py has them with none chosen,
and behind the wheel's queue."""

import json

import pytest
from chip_cases import CASES
from test_checked import HERE, checked


@pytest.mark.parametrize("chip", ["910B", "310P"])
def test_a_chosen_chip_refuses_each_case_and_runs_its_twin(tmp_path, chip):
    result, findings = checked(tmp_path, HERE / "chip_cases.py", chip, PYACL_SOC=chip)
    assert result.returncode == 66, result.stderr
    errors, of_cures = json.loads(result.stdout)
    own = {name: parts for name, (_, each, parts) in CASES.items() if each == chip}
    for name, parts in own.items():
        planted, mended = errors[name]
        assert ([part for part in parts if part not in (planted or "")], mended) == ([], None), (
            errors[name]
        )
    assert of_cures is None
    assert [(f["kind"], f["function"]) for f in findings] == [("not-on-chip", name) for name in own]

"""Every limit can be met, is met by just the calls that it describes, and contradicts nothing."""

import json
import re
import sys
from pathlib import Path

import pytest

from chip_profiles import CHIPS
from chips.calls import Search, Tensor, meets, members
from limit_conditions import read_condition
from limit_reasoning import contradictions
from limit_tables import limits_of_profiles, load_known, load_limits, load_signatures, tables
from support.toolkit import PYACL, ROOT, run


@pytest.fixture(scope="module")
def signatures():
    return load_signatures()


@pytest.fixture(scope="module")
def limits(signatures):
    return [*load_limits(tables("limits"), signatures), *limits_of_profiles(signatures)]


@pytest.fixture(scope="module")
def witnesses(limits, signatures):
    """For each imposed limit, its last operator and a call that meets it, or None."""
    chosen = [
        (x, "aclnnAbs" if x.is_general else [*x.conditions][-1]) for x in limits if x.conditions
    ]
    return [(x, name, Search(x.conditions[name], signatures[name]).witness()) for x, name in chosen]


def as_json(argument, value):
    if not argument.is_tensor or value is None:
        return argument.type, value
    tensors = [[x.dtype, x.shape, x.format, x.strides] for x in members(value)]
    return argument.type, tensors[0] if isinstance(value, Tensor) else tensors


def test_each_limit_has_a_call_that_meets_it_and_the_runtime_agrees(limits, witnesses, signatures):
    assert [limit.place for limit, _, call in witnesses if call is None] == []
    calls = [(name, call) for _, name, call in witnesses if name.startswith("aclnn")]
    described = [
        (name, [as_json(a, call[a.name]) for a in signatures[name]]) for name, call in calls
    ]
    refusals = [limit for limit in limits if limit.effect == "refused"]
    met = [
        [x for x in refusals if name in x.conditions and meets(x.conditions[name], call)]
        for name, call in calls
    ]
    planner = [sys.executable, "-P", Path(__file__).with_name("planner.py")]
    for chip in CHIPS:
        outcomes = json.loads(run(planner, {"PYACL_SOC": chip}, input=json.dumps(described)).stdout)
        for call, all_met, (status, message) in zip(calls, met, outcomes, strict=True):
            expected = [limit for limit in all_met if chip in limit.chips]
            assert (f"a {chip} refuses {call[0]}" in message) == bool(expected), (call, message)
            assert not expected or any(
                f"evidence: {x.columns['evidence']})" in message
                and x.status in (0, status)
                and message.startswith(x.code)
                for x in expected
            ), (status, message)


@pytest.mark.parametrize("text", ["self.rank > 3 and self.rank < 2", "self is None"])
def test_the_search_finds_no_call_for_a_dead_limit(signatures, text):
    arguments = signatures["aclnnAbs"]
    assert Search(read_condition(text, arguments), arguments).witness(attempts=1) is None


def test_no_limit_refuses_what_is_known_to_run(limits, signatures):
    assert list(contradictions(limits, load_known(tables("known"), signatures))) == []


def table(folder, name, *cells):
    (folder / name).write_text("\t".join(cells) + "\n")
    return [folder / name]


@pytest.mark.parametrize(
    ("chip", "refuses", "count"),
    [
        ("310P", "self.dtype != float16", 1),
        ("310P?", "True", 1),
        ("910B", "True", 0),
        ("310P", "self.dtype == int8 and self.rank > 2", 0),
    ],
)
def test_a_contradiction_is_found(tmp_path, signatures, chip, refuses, count):
    limit = table(tmp_path, "limit", "aclnnAbs", chip, refuses, "-", "-", "a/b#1", "A note")
    known = table(tmp_path, "known", "aclnnAbs", "310P", "self=float16|int8", "-", "a/b#2")
    found = contradictions(load_limits(limit, signatures), load_known(known, signatures))
    assert len(list(found)) == count


@pytest.mark.parametrize(
    ("column", "cell", "said"),
    [
        (0, "aclnnAbz", "no operator aclnnAbz (did you mean aclnnAbs"),
        (1, "910Z", "chips is '910Z'"),
        (2, "slef.rank > 2", "slef is no argument (did you mean self?)"),
        (2, "self.dtype == flaot16", "did you mean float16"),
        (2, "self.dtype == NZ", "is a type, but `NZ` is a format"),
        (2, "head_size > 2", "needs the arguments query"),
        (2, "self.rank >", "cannot read `self.rank >`"),
        (3, "refused", "status is 'refused'"),
        (5, "-", "it has no evidence"),
        (6, "", "it has 6 cells"),
    ],
)
def test_a_bad_row_is_named(tmp_path, signatures, column, cell, said):
    cells = ["aclnnAbs", "910B", "True", "-", "-", "a/b#1", "A note"]
    cells[column] = cell
    with pytest.raises(SystemExit, match=f"rows:1: .*{re.escape(said)}"):
        load_limits(table(tmp_path, "rows", *cells), signatures)


def test_the_manual_says_how_much_is_known():
    manual = (ROOT / "docs" / "chips.md").read_text(encoding="utf-8")
    assert run([*PYACL, "chips"]).stdout in manual, "run ./dev chips"


def test_the_command_shows_a_chip_and_an_operator():
    of_chip = run([*PYACL, "chips", "Ascend310B4"]).stdout
    assert "aclnnDot: refuses every call (561103)" in of_chip
    assert "aclnnDot" not in of_chip.partition("No evidence on a 310B")[2].split()
    assert "sgl-project/sglang#29011" in run([*PYACL, "chips", "910b", "aclnnExpm1"]).stdout
    wrong = run([*PYACL, "chips", "950", "Expm"], check=False)
    assert (wrong.returncode, "there is no operator 'Expm'" in wrong.stderr) == (2, True)
    assert "set it to a chip" in run([*PYACL, "chips", "Z80"], check=False).stderr

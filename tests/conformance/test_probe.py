"""Probes pyacl, which stands for a chip, and a library that differs from it in planted ways."""

import re
from pathlib import Path

import pytest

from chip_profiles import load_profiles
from conformance.probe.__main__ import main
from limit_conditions import Comparison, Fact, Junction
from limit_reasoning import contradictions, holds
from limit_tables import load_known, load_limits, load_signatures, tables
from spec_arguments import DTYPES
from support.toolkit import PREFIX, compile_c

pytestmark = pytest.mark.unsanitized("its processes load the library by its path")


def probe(monkeypatch, folder, root, soc, *patterns):
    monkeypatch.setenv("PYACL_SOC", soc)
    status = main([f"--root={root}", f"--out={folder}", *patterns])
    return status, (folder / "report.txt").read_text()


def rows(path):
    return [line.split("\t") for line in path.read_text().splitlines()[2:]]


def test_planted_differences_are_found_and_stop_nothing_else(monkeypatch, tmp_path):
    (tmp_path / "lib64").mkdir()
    for name in ("libascendcl.so", "libnnopbase.so"):
        (tmp_path / "lib64" / name).symlink_to(PREFIX / "lib64" / name)
    source = Path(__file__).parent / "probe/planted.c"
    # It links nothing, so what it does not define is absent.
    compile_c([source], tmp_path / "lib64/libopapi.so", ["-shared", "-fPIC", "-ldl"], libraries=())
    names = "aclnnCeil", "aclnnCos", "aclnnCosh", "aclnnAcos", "aclnnAsin", "aclnnSin"
    monkeypatch.setenv("PYACL_DEVICE_MEMORY", "1G")
    status, report = probe(monkeypatch, tmp_path, tmp_path, "310P", *names)
    assert status == 1
    for expected in (
        "DIFFERS the profile, memory_mib: the chip says 1024, and the table 44280\n",
        "DIFFERS aclnnCeil, self of float16: pyacl accepts it, and the chip says 161002",
        "DIFFERS aclnnCos, self as 8 axes: pyacl accepts it, and the chip says 561002",
        "DIFFERS aclnnCosh, self of bfloat16: the chip accepts it, and pyacl says: ",
        "CRASHED aclnnAcos, self of float16",
        "UNDECIDED aclnnAsin",
        "ABSENT aclnnSin\n",
        "; 4 differences, 1 operators crashed, 1 absent\n",
    ):
        assert expected in report, report
    limits = [row[:6] for row in rows(tmp_path / "limits.tsv")]
    source = ["9.2.0", "probe:Ascend310P3"]
    condition = "self.dtype == float32 and self.rank == 8"
    assert ["aclnnCos", "310P", condition, "561002", *source] in limits
    assert any(row[0] == "aclnnCeil" and re.search(r"\bfloat16", row[2]) for row in limits)
    known = {row[0]: row[2] for row in rows(tmp_path / "known.tsv")}
    assert "float64" in known["aclnnAcos"]  # which is tried after the crash


def only_type_asked(condition):
    """The argument, if the condition asks for nothing but its type."""

    def facts(node):
        if isinstance(node, Junction):
            return {fact for part in node.parts for fact in facts(part)}
        if isinstance(node, Comparison):
            return facts(node.left) | facts(node.right)
        return set() if isinstance(node, (int, float)) else {node}

    fact, *others = [*facts(condition)] or [None]
    return fact if not others and isinstance(fact, Fact) and fact.what == "dtype" else None


def refused_types(limits, chip):
    return {
        (name, fact.argument, dtype)
        for limit in limits
        if chip in limit.chips and limit.effect == "refused"
        for name, condition in limit.conditions.items()
        if (fact := only_type_asked(condition))
        for number, dtype in enumerate(DTYPES)
        if holds(condition, {fact: number})
    }


@pytest.mark.parametrize(
    "patterns",
    [
        ("aclnn[EM]?[pt]*", "aclnnRepeat*", "aclnnFastGelu", "aclnnCumsum"),
        pytest.param(("*",), marks=pytest.mark.long),
    ],
    ids=["some", "all"],
)
@pytest.mark.parametrize("soc", ["Ascend910B2", "Ascend310P3"])
def test_pyacl_as_a_chip_gives_its_tables_back(monkeypatch, tmp_path, soc, patterns):
    status, report = probe(monkeypatch, tmp_path, PREFIX, soc, *patterns)
    assert status == 0, report
    [profile] = (each for each in load_profiles() if each.soc == soc)
    facts = {row[1]: row[2] for row in rows(tmp_path / "facts.tsv")}
    lacks = facts.pop("lacks", "").split()
    assert facts == {name: str(value) for name, value in profile.facts.items()}
    assert set(lacks) <= set(profile.lacks)
    assert ("bfloat16" in lacks) == ("bfloat16" in profile.lacks)

    signatures = load_signatures()
    ours = load_limits(tables("limits"), signatures)
    found = load_limits([tmp_path / "limits.tsv"], signatures)
    planned = load_known([tmp_path / "known.tsv"], signatures)
    assert list(contradictions(ours + found, planned)) == []

    # What pyacl plans under no chip and the tables refuse must have been found.
    assert probe(monkeypatch, tmp_path / "plain", PREFIX, "", *patterns)[0] == 1
    possible = {
        (known.operators[0], argument, dtype)
        for known in load_known([tmp_path / "plain/known.tsv"], signatures)
        for argument, types in known.types.items()
        for dtype in types
        if dtype not in profile.lacks
    }
    decided = {(known.operators[0], argument) for known in planned for argument in known.types}
    expected = {
        each for each in refused_types(ours, profile.chip) & possible if each[:2] in decided
    }
    print(
        len(expected),
        "refusals of types expected;",
        len(refused_types(found, profile.chip)),
        "found",
    )
    assert expected
    assert expected <= refused_types(found, profile.chip)

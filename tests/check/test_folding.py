"""How records that came through torch_npu fold, across causes and processes."""

import json

import pytest

from pyacl.check import text
from pyacl.check.collector import Collector
from pyacl.check.selection import Selection

PACKAGES = "/venv/lib/python3.12/site-packages"


def site(line):
    cure = {"file": "/opt/kit/site-packages/pyacl_torch_npu/cure.py", "line": 1, "function": "f"}
    compiled = {"file": "<eval_with_key>.5", "line": 3, "function": "forward"}
    return {
        "native": [{"module": f"{PACKAGES}/torch_npu/lib/libtorch_npu.so", "offset": 16}],
        "python": [cure, compiled, {"file": "/work/train.py", "line": line, "function": "step"}],
    }


def record(kind, *lines, made=1, call="aclnnAdd", **more):
    accesses = [
        {"action": "read", "argument": "self", "stream": n, "call": name, "site": site(line)}
        for n, (line, name) in enumerate(zip(lines, ("aclnnAdd", call), strict=False))
    ]
    fields = {"kind": kind, "message": "", "fix": "", "accesses": accesses, "subject": block(made)}
    return fields | more


def block(line):
    return {"what": "a pool's block", "size": 8, "made": {"call": "give", "site": site(line)}}


def collect(folder, *processes, selection=None):
    """In these records, "follows" is an index."""
    for pid, records in enumerate(processes):
        lines = []
        for fields in records:
            place = {"follows": len("".join(lines[: fields.get("follows", 0)]))}
            body = json.dumps(fields | {"pid": pid} | (place if "follows" in fields else {}))
            lines.append(f'{{"count": {2:20}, "bytes": {0:20}, {body[1:]}\n')
        (folder / f"{pid}-a.findings").write_text("".join(lines))
    collector = Collector(folder, selection or Selection(), with_subfolders=False)
    collector.read_new()
    collector.recount()
    return collector


def outline(collector):
    return [(f.kind, f.frame.line, f.count, len(f.pids)) for f in collector.findings]


RACE, UNWRITTEN = "stream-race", "uninitialized-read"
ONE_WAIT = [record(RACE, 10 + n, 5 + n, follows=0) for n in range(5)]


def test_what_one_wait_prevents_is_one_finding_in_all_ranks(tmp_path):
    collector = collect(tmp_path, *[[*ONE_WAIT, record(RACE, 30, 20, follows=5)]] * 8)
    assert outline(collector) == [(RACE, 10, 80, 8), (RACE, 30, 16, 8)]
    first = collector.findings[0]
    assert [(x["line"], x["count"]) for x in first.as_json()["also"]] == [
        (line, 16) for line in (11, 12, 13, 14)
    ]
    assert "train.py:13 and 1 more, in 8 processes" in text.tally(first)
    assert "cure.py" not in "".join(text.describe(first))


def test_suppressing_the_first_line_hides_the_whole_mistake(tmp_path):
    (tmp_path / "known").write_text("stream-race train.py:10")
    selection = Selection(suppression_files=[str(tmp_path / "known")])
    collector = collect(tmp_path, ONE_WAIT, selection=selection)
    assert (outline(collector), len(collector.suppressed)) == ([], 1)


def test_unwritten_tensors_fold_each_by_itself(tmp_path):
    records = [record(UNWRITTEN, 10 + n, made=1 + n % 2) for n in range(10)]
    assert outline(collect(tmp_path, records)) == [(UNWRITTEN, 10, 10, 1), (UNWRITTEN, 11, 10, 1)]


@pytest.mark.parametrize("step", [1, -1])
def test_a_read_that_overtakes_the_first_write_is_one_race(tmp_path, step):
    records = [record(UNWRITTEN, 10), record(RACE, 12, 10)][::step]
    assert outline(collect(tmp_path, records)) == [(RACE, 12, 4, 1)]


def test_each_dropped_tensor_needs_its_own_record_stream(tmp_path):
    records = [record(RACE, 10 + n, 5, former=block(1 + n // 3), follows=0) for n in range(6)]
    collector = collect(tmp_path, records)
    assert outline(collector) == [(RACE, 10, 6, 1), (RACE, 13, 6, 1)]
    assert "tensor.record_stream(" in collector.findings[0].fix


def test_a_collective_is_waited_for_once(tmp_path):
    collector = collect(tmp_path, [record(RACE, n, 5, call="HcclAllReduce") for n in (10, 20)])
    assert outline(collector) == [(RACE, 10, 4, 1)]
    assert "`work.wait()`" in collector.findings[0].fix

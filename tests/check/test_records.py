"""Reading records while they are written, and choosing among them."""

import json
import struct

import pytest

from pyacl.check import text
from pyacl.check.collector import Collector
from pyacl.check.selection import Selection, SelectionError

TORCH = "/venv/lib/python3.12/site-packages/torch_npu"
SITE = {
    "native": [{"module": f"{TORCH}/lib/libtorch_npu.so", "offset": 16}],
    "python": [
        {"file": f"{TORCH}/utils.py", "line": 2, "function": "wrapper"},
        {"file": "/my work/train.py", "line": 9, "function": "Model.step"},
    ],
}


def line(count=1, kind="stream-race", made_by="aclrtMalloc"):
    access = {"action": "read", "argument": "self", "stream": 1, "call": "aclnnAdd", "site": SITE}
    fields = {
        "kind": kind,
        "pid": 1,
        "message": "message",
        "fix": "fix",
        "accesses": [] if kind == "leak" else [access],
        "subject": {"what": "memory", "size": 8, "made": {"call": made_by, "site": SITE}},
    }
    return f'{{"count": {count:20}, "bytes": {0:20}, {json.dumps(fields)[1:]}\n'


def collect(folder, lines, selection=None):
    (folder / "0-a.findings").write_text(lines)
    collector = Collector(folder, selection or Selection(), with_subfolders=False)
    collector.read_new()
    return collector


def test_half_a_line_waits_and_counts_are_read_again(tmp_path):
    collector = collect(tmp_path, line()[:100])
    assert collector.findings == []
    assert collector.records.totals().is_incomplete

    (tmp_path / "0-a.findings").write_text(line())
    [finding] = collector.read_new()
    assert not collector.records.totals().is_incomplete
    assert (len(collector.recount()), len(collector.recount())) == (1, 0)

    (tmp_path / "0-a.findings").write_text(line(count=5))
    assert (collector.read_new(), len(collector.recount()), finding.count) == ([], 1, 5)
    [access] = json.loads(finding.json_line())["accesses"]
    assert (access["operator"], access["file"], access["line"]) == ("Add", "/my work/train.py", 9)


DAMAGED = [
    "\0\0\n",
    "7\n",
    "[" * 5000 + "\n",
    line().replace('"function"', '"name"'),
    line().replace('"offset": 16', '"offset": "16"'),
    line().replace("utils.py", "\\u0000"),
    line(kind="leak").replace('"made"', '"ended"'),
]


@pytest.mark.parametrize(
    ("lines", "flag"), [*((bad + line(), 0) for bad in DAMAGED), (line(), 1)], ids=lambda _: ""
)
def test_incomplete_records_are_admitted(tmp_path, lines, flag):
    (tmp_path / "0-a.totals").write_bytes(struct.pack("=5Q", 1200, 1, 2, 0, flag))
    collector = collect(tmp_path, lines)
    assert text.closing_line(collector.findings, (), (), collector.records.totals()).startswith(
        "1 finding; checked 1,200 operators, 1 copy and 2 allocations in 1 process; "
        "the records are incomplete"
    )


def test_an_installed_programs_findings_are_told_apart_by_its_own_lines(tmp_path):
    def inside(number):
        in_server = line().replace("torch_npu/utils.py", "server/run.py")
        return in_server.replace('"line": 2', f'"line": {number}')

    in_torch = [line(), line().replace('"line": 2', '"line": 3')]
    collector = collect(tmp_path, "".join([inside(5), inside(6), inside(5), *in_torch]))
    collector.recount()
    findings = collector.findings
    start = "stream-race, aclnnAdd at /my work/train.py:9 in Model.step"
    assert list(map(text.tally, findings)) == [
        f"{start}, inside server/run.py:5 in wrapper: 2 times",
        f"{start}, inside server/run.py:6 in wrapper: 1 time",
        f"{start}: 2 times",
    ]
    assert list(text.describe(findings[1]))[2:4] == [
        "    inside /venv/lib/python3.12/site-packages/server/run.py:6 in wrapper",
        "    at /my work/train.py:9 in Model.step",
    ]


@pytest.mark.parametrize(
    ("call", "count"), [("aclrtMalloc", 0), ("aclmdlRICaptureBegin", 0), ("aclCreateTensor", 1)]
)
def test_a_pool_holds_memory_and_graphs_but_not_descriptors(tmp_path, call, count):
    assert len(collect(tmp_path, line(kind="leak", made_by=call)).findings) == count


@pytest.mark.parametrize(
    ("rules", "is_hidden"),
    [
        (b"stream-race aclnnAdd", True),
        (b"\xef\xbb\xbf# known\r\n\r\n  Stream-Race \t aclnn*  # why\r\n", True),
        ("stream_race: step\r\n".encode("utf-16"), True),
        (b"* my work/train.py", True),
        (b"stream-race train.py:9", True),
        (b"stream-race libtorch_npu.so", True),
        (b"stream-race train.py:90", False),
        (b"stream-race rain.py", False),
        (b"stream-race aclnnAd", False),
        (b"leak *", False),
    ],
)
def test_suppressions(tmp_path, rules, is_hidden):
    (path := tmp_path / "rules").write_bytes(rules)
    collector = collect(tmp_path, line(), Selection(suppression_files=[str(path)]))
    assert (len(collector.suppressed), len(collector.findings)) == (is_hidden, not is_hidden)


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        (b"# a\r\nleak x\r\nleaks x\r\n", "rules:3: 'leaks' is not a kind"),
        (b"\nleak # all\n", "rules:2: 'leak' needs a pattern"),
    ],
)
def test_a_mistake_is_named_with_its_line(tmp_path, rules, message):
    (path := tmp_path / "rules").write_bytes(rules)
    with pytest.raises(SelectionError, match=message):
        Selection(suppression_files=[str(path)])


def test_kinds():
    assert Selection(["LEAK, host-access", "stream-race"], ["leak"]).kinds == {
        "host-access",
        "stream-race",
    }
    with pytest.raises(SelectionError, match="leaves no kind"):
        Selection(["leak"], ["leak"])

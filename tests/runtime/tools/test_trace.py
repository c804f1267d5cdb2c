"""The timeline and the summary."""

import json
import resource
import signal
import sys
from collections import Counter, defaultdict
from decimal import Decimal
from itertools import pairwise

import pytest

from support.toolkit import PYACL, ROOT, compile_c, run

KEYS = {
    "M": {"args"},
    "C": {"ts", "args"},
    "X": {"ts", "dur", "cat"},
    "s": {"ts", "cat", "bp", "id"},
    "f": {"ts", "cat", "bp", "id"},
}


def without_repeats(pairs):
    assert len(dict(pairs)) == len(pairs)
    return dict(pairs)


def end(event):
    return event["ts"] + event["dur"]


class Trace:
    """Reads a file, and checks what holds for every trace."""

    def __init__(self, path):
        self.events = json.loads(
            path.read_text(), parse_float=Decimal, object_pairs_hook=without_repeats
        )
        for event in self.events:
            assert event.keys() | {"args"} == KEYS[event["ph"]] | {
                "ph",
                "pid",
                "tid",
                "name",
                "args",
            }
        names = {(e["pid"], e["tid"]): e["args"]["name"] for e in self.named("thread_name")}
        self.slices = defaultdict(list)
        for event in self.phase("X"):
            event["track"] = names[event["pid"], event["tid"]]
            self.slices[event["pid"], event["tid"]].append(event)
        for track in self.slices.values():
            # Slices come in the order in which they end. Each follows or encloses the last.
            for a, b in pairwise(track):
                assert end(a) <= b["ts"] or (b["ts"] <= a["ts"] and end(a) <= end(b))
        starts, ends = ({e["id"]: e for e in self.phase(phase)} for phase in "sf")
        assert starts.keys() == ends.keys()
        assert len(starts) == len(self.phase("s"))
        self.arrows = [(self.around(starts[key]), self.around(ends[key])) for key in starts]
        assert all(tail["ts"] < head["ts"] for tail, head in self.arrows)

    def phase(self, phase):
        return [event for event in self.events if event["ph"] == phase]

    def named(self, name):
        return [event for event in self.events if event["name"] == name]

    def operators(self):
        return [event for event in self.phase("X") if event["cat"] == "operator"]

    def around(self, point):
        track = self.slices[point["pid"], point["tid"]]
        return next(s for s in track if s["ts"] <= point["ts"] <= end(s))

    def on(self, track):
        return [(e["name"], e.get("args")) for e in self.phase("X") if e["track"] == track]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "trace.json"


@pytest.mark.parametrize("options", [[], ["--check", "--delay-streams", "3"]])
def test_the_timeline_of_a_small_program(program, path, options):
    path.write_text("an older file")
    assert run([*PYACL, "run", "--trace", path, *options, program, "ordered"]).stdout == "2\n"
    trace = Trace(path)
    first, second = "device 0 stream 1", "device 0 stream 2"
    assert trace.on(first) == [
        ("aclrtMemcpyAsync", {"bytes": 96, "kind": "HOST_TO_DEVICE"}),
        ("aclrtRecordEvent", None),
    ]
    assert trace.on(second) == [
        ("event arrived", None),
        ("aclrtStreamWaitEvent", None),
        ("aclnnAddCustom", dict.fromkeys(["x", "y", "z"], "float32 [4, 6]")),
    ]
    ((tail, head),) = trace.arrows
    assert (tail["track"], tail["name"]) == (first, "aclrtRecordEvent")
    assert (head["track"], head["name"]) == (second, "event arrived")
    assert trace.on("thread") == [("aclrtSynchronizeStream", None)]
    assert trace.on("main thread")[1:8] == [
        ("aclrtMemset", {"bytes": 96, "kind": "FILL"}),
        ("aclrtMemcpyAsync", None),
        ("aclrtRecordEvent", None),
        ("aclrtStreamWaitEvent", None),
        ("aclnnAddCustom", None),
        ("aclrtMemcpy", {"bytes": 96, "kind": "DEVICE_TO_HOST"}),
        ("aclrtSynchronizeDevice", None),
    ]
    assert [e["args"]["bytes"] for e in trace.named("device 0 memory")] == [96, 192, 96, 0]


def test_a_replay_shows_each_of_its_tasks(path):
    sample = compile_c([ROOT / "samples/graph/main.c"], path.with_name("sample"))
    run([sample], {"PYACL_TRACE": path})
    assert Trace(path).on("device 0 stream 1") == 3 * [
        ("aclrtMemcpyAsync", {"bytes": 4096, "kind": "HOST_TO_DEVICE"}),
        ("aclnnAddCustom", dict.fromkeys(["x", "y", "z"], "float32 [1024]")),
        ("aclrtMemcpyAsync", {"bytes": 4096, "kind": "DEVICE_TO_HOST"}),
        ("aclmdlRIExecuteAsync", {"graph": 0}),
    ]


def test_a_replay_shows_its_waits_for_external_events_and_its_updated_tasks(path):
    program = compile_c([ROOT / "tests/runtime/c/graph_updates.c"], path.with_name("updates"))
    run([program, "an_update_is_in_its_streams_order"], {"PYACL_TRACE": path})
    trace = Trace(path)
    names = [name for name, _ in trace.on("device 0 stream 1") if name.startswith("acl")]
    assert names[:90] == 30 * ["aclrtStreamWaitEvent", "aclrtResetEvent", "aclrtMemsetAsync"]
    assert len(trace.arrows) == 20 * 30 + 1


def test_processes_share_the_file_and_the_summary(program, path):
    script = 'cd /; "$0" launch 700 & "$0" launch 500 & "$0" ordered & "$0" ordered; wait'
    command = [*PYACL, "run", "--trace", path.name, "--summary", "sh", "-c", script, program]
    lines = run(command, cwd=path.parent).stderr.splitlines()
    trace = Trace(path)
    assert sorted(Counter(e["pid"] for e in trace.operators()).values()) == [1, 1, 500, 700]
    assert len(trace.arrows) == 2
    name, count, total, mean, share = lines[2].split()
    microseconds = float(sum(event["dur"] for event in trace.operators()))
    assert (name, count, share) == ("aclnnAddCustom", "1202", "100.0%")
    assert float(total) == pytest.approx(microseconds / 1000, abs=0.00051)
    assert float(mean) == pytest.approx(microseconds / 1202, abs=0.051)


def test_a_summary_alone_leaves_no_file_and_keeps_the_status(program, tmp_path):
    command = [*PYACL, "run", "--summary", "sh", "-c", '"$0" launch 3; exit 9', program]
    result = run(command, {"TMPDIR": tmp_path}, check=False, cwd=tmp_path)
    assert result.returncode == 9
    assert result.stderr.splitlines()[2].split()[:2] == ["aclnnAddCustom", "3"]
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("damage", ['"dur":1,"args":{}}{"ph":{}}', '"dur":1e999,"args":{}}'])
def test_a_summary_admits_a_damaged_line(program, damage):
    line = '{"name":"aclnnAdd","cat":"operator",' + damage
    script = '"$0" launch 3; printf "\\n%s\\n" "$1" >>"$PYACL_TRACE"'
    lines = run([*PYACL, "run", "--summary", "sh", "-c", script, program, line]).stderr.splitlines()
    assert lines[2].split()[:2] == ["aclnnAddCustom", "3"]
    assert lines[-1] == "pyacl: damaged lines of the trace, which are not counted: 1"


def test_a_killed_program_leaves_all_that_it_did(program, path):
    result = run([program, "launch", 100, "and die"], {"PYACL_TRACE": path}, check=False)
    assert result.returncode == -signal.SIGKILL
    assert len(Trace(path).operators()) == 100


def test_a_full_disk_ends_the_trace_and_not_the_program(program, path):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))

    result = run([program, "launch", 100], {"PYACL_TRACE": path}, preexec_fn=limit_files)
    assert result.stderr == "pyacl: the trace of program ends early: File too large\n"
    assert 10 < len(Trace(path).operators()) < 100


def test_names_stay_text(program, path):
    odd = path.with_name('a"}\\\n,é')
    odd.symlink_to(program)
    run([odd, "ordered"], {"PYACL_TRACE": path})
    assert [e["args"]["name"] for e in Trace(path).named("process_name")] == [odd.name]


def test_a_long_list_of_tensors_is_cut_short(path):
    script = "from pyacl import Tensor, ops; ops.cat([Tensor([1.0, 2.0])] * 500, 0).numpy()"
    run([sys.executable, "-P", "-c", script], {"PYACL_TRACE": path})
    (details,) = (event["args"] for event in Trace(path).operators())
    assert details["tensors[1]"].endswith(" [2]")
    assert details.pop("not shown") + len(details) == 501


def test_another_file_is_not_written_to(program, path):
    path.write_text("[\n  1\n]")
    result = run([program, "ordered"], {"PYACL_TRACE": path}, check=False)
    assert "it holds something other than a trace" in result.stderr
    assert path.read_text() == "[\n  1\n]"


@pytest.mark.parametrize("name", [".", "missing/trace.json"])
def test_a_bad_file_is_refused_before_the_program_starts(tmp_path, name):
    result = run([*PYACL, "run", "--trace", name, "echo", "started"], check=False, cwd=tmp_path)
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr.startswith(f"pyacl run: --trace {name!r} ")


def test_an_empty_trace_is_valid_and_mentioned(path):
    assert "the trace is empty" in run([*PYACL, "run", "--trace", path, "true"]).stderr
    assert Trace(path).events == []

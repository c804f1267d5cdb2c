"""The allocator's history, as PyTorch's viewer reads it."""

import csv
import pickle
from pathlib import Path

import pytest
import torch
from torch.cuda import _memory_viz
from torch_npu import npu

from public_calls import cases

covers = cases.of("npu")
MIB = 1 << 20


def make_activations(mebibytes=31):
    return torch.empty(mebibytes * MIB, dtype=torch.uint8, device="npu")


def functions(entry):
    return [frame["name"] for frame in entry["frames"] if frame["filename"] == __file__]


def load(pattern):
    [path] = Path().glob(pattern)
    return pickle.loads(path.read_bytes())


@covers("memory_snapshot")
def a_dump_has_python_stacks():
    npu.memory._record_memory_history(stacks="python")
    kept = make_activations()
    make_activations(63)
    npu.empty_cache()
    npu.memory._dump_snapshot("memory.pickle")
    snapshot = load("memory.pickle")
    assert snapshot["segments"] == npu.memory._snapshot()["segments"] == npu.memory_snapshot()
    [block] = [block for segment in snapshot["segments"] for block in segment["blocks"]]
    assert block["address"] == kept.data_ptr()
    assert functions(block) == ["make_activations", "a_dump_has_python_stacks"]
    actions = [entry["action"] for entry in snapshot["device_traces"][0]]
    assert (actions.count("alloc"), actions.count("free_completed")) == (2, 1)
    assert "total_reserved: 32.0MiB" in _memory_viz.segsum(snapshot)
    assert "cudaMalloc" in _memory_viz.trace(snapshot)
    assert "make_activations" in _memory_viz.memory(snapshot, format_flamegraph=str)
    assert "<html>" in _memory_viz.trace_plot(snapshot)
    if hasattr(npu.memory.torch_npu._C, "_npu_saveDevMemUsageInfo"):
        [table] = Path().glob("device_0_memUsageInfo_*.csv")
        _, (name, now, most) = csv.reader(table.read_text().splitlines())
        assert (name, float(now), float(most)) == ("APP", 32, 96)


@covers("memory_snapshot")
def the_default_stacks_have_python_frames():
    npu.memory._record_memory_history()
    kept = make_activations()
    [block] = npu.memory_snapshot()[0]["blocks"]
    assert (block["address"], functions(block)[0]) == (kept.data_ptr(), "make_activations")


@covers("init", OOM_SNAPSHOT_ENABLE="1", OOM_SNAPSHOT_PATH="dumps")
def running_out_of_memory_leaves_a_dump():
    Path("dumps").mkdir()
    npu.init()
    kept = make_activations()
    with pytest.raises(RuntimeError, match="NPU out of memory"):
        make_activations(4000)
    snapshot = load("dumps/oom_snapshot_*.pickle")
    assert snapshot["segments"][0]["address"] == kept.data_ptr()
    [failure] = [entry for entry in snapshot["device_traces"][0] if entry["action"] == "oom"]
    assert (failure["size"] // MIB, functions(failure)[0]) == (4000, "make_activations")
    assert kept[:2].fill_(1).tolist() == [1, 1]

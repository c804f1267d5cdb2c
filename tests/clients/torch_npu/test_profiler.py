"""PyTorch's profilers and the wheel's, with the devices' work."""

import gzip
import json
import multiprocessing
import re
import threading
from pathlib import Path

import jobs
import pytest
import torch
import torch_npu
from profiles import Trace, table
from torch_npu import profiler as wheels
from torch_npu.profiler import dynamic_profile

mstx = torch_npu.npu.mstx
ACTIVITY = torch.profiler.ProfilerActivity
AWKWARD = '=1+1,"né"\t</script>'
COMPLAINT = re.compile(r"Failed to find function|\[ERROR\]|\[WARN\]|CANN package")


@pytest.fixture(autouse=True)
def quiet_folder(tmp_path, monkeypatch, capfd):
    """The wheel writes to the current folder, prints its errors, and makes processes fork."""
    monkeypatch.chdir(tmp_path)
    method = multiprocessing.get_start_method(allow_none=True)
    yield
    multiprocessing.set_start_method(method, force=True)
    assert not COMPLAINT.search("".join(capfd.readouterr()))


def heard(capfd):
    text = "".join(capfd.readouterr())
    assert not COMPLAINT.search(text)
    return text


def step(size, side):
    """A product whose size tells the step, a queued copy on another stream, and a blocking one."""
    x = torch.ones(size, 256).npu()
    with torch.profiler.record_function(AWKWARD):
        y = torch.mm(x.t(), x)
    side.wait_stream(torch.npu.current_stream())
    with torch.npu.stream(side):
        torch.empty(256, 256, pin_memory=True).copy_(y, non_blocking=True)
        z = y.tanh()
    side.synchronize()
    return z


def check_steps(trace, sizes):
    products, tangents = trace.on_device("aclnnMm"), trace.on_device("aclnnTanh")
    assert [each["args"]["mat2"] for each in products] == [f"float32 [{n}, 256]" for n in sizes]
    assert "the times are a CPU's" in trace.names[products[0]["pid"]]
    for product, tangent in zip(products, tangents, strict=True):
        assert {AWKWARD, "aten::mm", "aclnnMm"} <= trace.callers(product)
        assert "aten::tanh" in trace.callers(tangent)
        assert trace.track(product) != trace.track(tangent)
        assert product["ts"] + product["dur"] <= tangent["ts"]
    queued, blocking = trace.on_device("aclrtMemcpyAsync"), trace.on_device("aclrtMemcpy")
    assert [trace.track(each) for each in queued] == [trace.track(each) for each in tangents]
    assert [each["args"]["bytes"] for each in blocking] == [n * 256 * 4 for n in sizes]
    assert all("aten::copy_" in trace.callers(each) for each in queued + blocking)


def on_device(events):
    return [each for each in events if each.device_type == torch.autograd.DeviceType.PrivateUse1]


def outputs(folder):
    return sorted(folder.glob("*_ascend_pt/ASCEND_PROFILER_OUTPUT"))


def test_the_wheels_schedule_records_each_cycles_active_steps(tmp_path, capfd):
    side = torch.npu.Stream()
    config = wheels._ExperimentalConfig(
        profiler_level=wheels.ProfilerLevel.Level1, aic_metrics=wheels.AiCMetrics.PipeUtilization
    )
    with wheels.profile(
        schedule=wheels.schedule(wait=1, warmup=1, active=2, repeat=2),
        on_trace_ready=wheels.tensorboard_trace_handler(str(tmp_path)),
        record_shapes=True,
        profile_memory=True,
        experimental_config=config,
    ) as profile:
        for number in range(9):
            step(100 + number, side)
            profile.step()
    said = heard(capfd)
    assert said.count("no AI Core metrics") == said.count("times are this CPU's") == 1
    for output, steps in zip(outputs(tmp_path), [(2, 3), (6, 7)], strict=True):
        trace = Trace((output / "trace_view.json").read_text())
        check_steps(trace, [100 + number for number in steps])
        times = [float(each["dur"]) for each in trace.on_device("aclnnMm")]
        rows = [row for row in table(output / "kernel_details.csv") if row["Name"] == "aclnnMm"]
        assert [int(row["Step Id"]) for row in rows] == list(steps)
        assert [float(row["Duration(us)"]) for row in rows] == times
        assert rows[0]["Input Shapes"] == f'"256,{100 + steps[0]};{100 + steps[0]},256"'
        assert rows[0]["Output Shapes"] == '"256,256"'
        operators = table(output / "operator_details.csv")
        own = [row for row in operators if row["Name"] == f"'{AWKWARD}"]
        assert [float(row["Device Total Duration(us)"]) for row in own] == times
        (total,) = [row for row in table(output / "op_statistic.csv") if row["OP Type"] == "Mm"]
        assert float(total["Total Time(us)"]) == pytest.approx(sum(times))
        for row, time in zip(table(output / "step_trace_time.csv"), times, strict=True):
            assert float(row["Computing"]) >= time
        assert table(output / "operator_memory.csv")


def test_the_wheels_exports(tmp_path):
    config = wheels._ExperimentalConfig(gc_detect_threshold=0)
    options = dict.fromkeys(("record_shapes", "profile_memory", "with_stack", "with_modules"), True)
    with wheels.profile(with_flops=True, experimental_config=config, **options) as profile:
        profile.add_metadata("text", AWKWARD)
        profile.add_metadata_json("numbers", "[1, 2]")
        step(64, torch.npu.Stream())
    profile.export_chrome_trace("trace.json")
    check_steps(Trace((tmp_path / "trace.json").read_text()), [64])
    profile.export_stacks("stacks.log", "self_npu_time_total")
    assert re.search(r"test_profiler.py\(\d+\): step \d+", (tmp_path / "stacks.log").read_text())
    profile.export_memory_timeline("memory.json")
    _, sizes = json.loads((tmp_path / "memory.json").read_text())
    assert max(map(sum, sizes)) >= 256 * 256 * 4
    (path,) = tmp_path.glob("**/profiler_metadata.json")
    metadata = json.loads(path.read_text())
    assert (metadata["text"], metadata["numbers"]) == (AWKWARD, [1, 2])


def test_what_needs_a_chip_is_named_and_the_rest_can_be_analysed_later(tmp_path, capfd):
    assert wheels.ProfilerActivity.NPU in wheels.supported_activities()
    assert wheels.AiCMetrics.Memory in wheels.supported_ai_core_metrics()
    assert wheels.ProfilerLevel.Level2 in wheels.supported_profiler_level()
    assert wheels.ExportType.Db in wheels.supported_export_type()
    config = wheels._ExperimentalConfig(
        profiler_level=wheels.ProfilerLevel.Level2,
        aic_metrics=wheels.AiCMetrics.MemoryAccess,
        export_type=wheels.ExportType.Db,
        host_sys=[wheels.HostSystem.CPU],
        **dict.fromkeys(("l2_cache", "record_op_args", "op_attr", "sys_io"), True),
    )
    handler = wheels.tensorboard_trace_handler(str(tmp_path), analyse_flag=False)
    activities = [wheels.ProfilerActivity.NPU]
    with wheels.profile(activities=activities, on_trace_ready=handler, experimental_config=config):
        torch.ones(4, device="npu:1").tanh()
    assert not outputs(tmp_path)
    wheels.profiler.analyse(str(tmp_path), max_process_number=1)
    said = heard(capfd)
    assert "pyacl: the profile has nothing for l2_cache, op_attr, record_op_args, host_sys" in said
    assert said.count("writes text instead") == 1
    (output,) = outputs(tmp_path)
    trace = Trace((output / "trace_view.json").read_text())
    (tangent,) = trace.on_device("aclnnTanh")
    assert trace.names[tangent["pid"]].startswith("NPU 1 ")
    rows = table(output / "kernel_details.csv")
    assert {(row["Device_id"], row["Accelerator Core"]) for row in rows} == {("1", "CPU")}


@pytest.mark.skipif(not hasattr(wheels.profile, "get_trace_id"), reason="an older release")
def test_a_trace_takes_the_callers_id():
    profile = wheels.profile()
    profile.set_custom_trace_id_callback(lambda: "first")
    profile.start()
    torch.ones(4).npu().tanh()
    profile.stop()
    assert profile.get_trace_id() == "first"


def test_each_public_name_is_used_here():
    sources = Path(__file__), Path(__file__).with_name("profiled_ranks.py")
    used = set(re.findall(r"\.(\w+)", "".join(path.read_text() for path in sources)))
    methods = [name for name in dir(wheels.profile) if not name.startswith("_")]
    public = {*wheels.__all__, *wheels.profiler.__all__, *dynamic_profile.__all__, *methods}
    assert public - used == set()


def test_the_schedule_names_each_steps_action():
    schedule, action = wheels.schedule(wait=1, warmup=1, active=2), wheels.ProfilerAction
    expected = [action.NONE, action.WARMUP, action.RECORD, action.RECORD_AND_SAVE]
    assert [schedule(number) for number in range(4)] == expected


def test_marks_and_ranges(tmp_path):
    stream, x = torch.npu.current_stream(), torch.ones(512, 512).npu()
    mstx.mark("too early", stream)
    early = mstx.range_start("too early")
    config = wheels._ExperimentalConfig(mstx=True, mstx_domain_exclude=["hidden"])
    with wheels.profile(experimental_config=config) as profile:
        mstx.range_end(early)
        first = mstx.range_start("Model", stream)
        second = mstx.range_start(AWKWARD)
        torch.mm(x, x)
        mstx.range_end(first)
        mstx.mark("a mark", stream, "own")
        mstx.range_end(second)
        mstx.range_end(second)
        mstx.mark("excluded", domain="hidden")
        mstx.mstx_range("decorated")(x.tanh)()
        if hasattr(mstx, "range_push"):
            depths = [mstx.range_push("outer"), mstx.range_push("inner", stream)]
            assert depths + [mstx.range_pop() for _ in range(3)] == [0, 1, 1, 0, -1]
        if hasattr(mstx, "annotate"):
            with mstx.annotate("annotated"):
                pass
        mstx.range_start("never ended", stream)
    profile.export_chrome_trace("trace.json")
    trace = Trace((tmp_path / "trace.json").read_text())
    (model,), (product,), (mark,) = map(trace.on_device, ("Model", "aclnnMm", "a mark"))
    times = [model["ts"], product["ts"], product["ts"] + product["dur"], model["ts"] + model["dur"]]
    assert [*times, mark["ts"]] == sorted([*times, mark["ts"]])
    assert trace.track(model) == f"mstx of {trace.track(product)}"
    assert mark["args"] == {"domain": "own"}
    counts = {AWKWARD: 1, "decorated": 1, "never ended": 2, "too early": 0, "excluded": 0}
    counts["annotated"] = int(hasattr(mstx, "annotate"))
    assert {name: len(trace.named(name)) for name in counts} == counts


def test_level_none_shows_only_marks(tmp_path):
    config = wheels._ExperimentalConfig(profiler_level=wheels.ProfilerLevel.Level_none, mstx=True)
    with wheels.profile(experimental_config=config) as profile:
        mstx.mark("a mark", torch.npu.current_stream())
        torch.ones(4, device="npu").tanh()
    profile.export_chrome_trace("trace.json")
    trace = Trace((tmp_path / "trace.json").read_text())
    assert (len(trace.on_device("a mark")), len(trace.on_device("aclnnTanh"))) == (1, 0)


def test_a_profile_with_no_work_on_a_device(tmp_path):
    with wheels.profile() as profile:
        torch.ones(4).tanh()
    profile.export_chrome_trace("trace.json")
    assert Trace((tmp_path / "trace.json").read_text()).named("aten::tanh")


def test_a_second_profiler_is_refused_and_the_first_goes_on(capfd):
    x = torch.ones(4, device="npu")
    with torch.profiler.profile() as first:
        with wheels.profile():
            x.tanh()
        x.exp()
    assert re.search("pyacl cannot record .* another profiler", capfd.readouterr().out)
    assert [event.name for event in on_device(first.events())] == ["aclnnTanh", "aclnnExp"]


def test_a_backward_pass_is_credited_on_its_own_thread():
    x = torch.ones(8, 8, device="npu", requires_grad=True)
    loss = x.tanh().sum()
    with torch.profiler.profile() as profile:
        loss.backward()
    (event,) = [each for each in profile.events() if each.name == "TanhBackward0"]
    (work,) = [each for each in on_device(profile.events()) if each.name == "aclnnTanhBackward"]
    assert event.device_time_total == pytest.approx(work.device_time_total, abs=0.01)


def test_a_child_threads_calls(tmp_path):
    def work():
        wheels.profile.enable_profiler_in_child_thread()
        torch.ones(4, device="npu").tanh()
        wheels.profile.disable_profiler_in_child_thread()

    if not hasattr(wheels.profile, "enable_profiler_in_child_thread"):
        pytest.skip("this release cannot profile other threads")
    with wheels.profile() as profile:
        thread = threading.Thread(target=work)
        thread.start()
        thread.join()
    profile.export_chrome_trace("trace.json")
    trace = Trace((tmp_path / "trace.json").read_text())
    assert "aten::tanh" in trace.callers(*trace.on_device("aclnnTanh"))


@pytest.mark.parametrize(
    "activities", [None, [ACTIVITY.CPU, ACTIVITY.PrivateUse1], [ACTIVITY.PrivateUse1]]
)
def test_pytorchs_schedule_and_handler(tmp_path, activities):
    side = torch.npu.Stream()
    with torch.profiler.profile(
        activities=activities,
        schedule=torch.profiler.schedule(wait=1, warmup=1, active=2, repeat=2),
        on_trace_ready=torch.profiler.tensorboard_trace_handler(str(tmp_path), use_gzip=True),
    ) as profile:
        for number in range(9):
            step(100 + number, side)
            profile.step()
    for path, sizes in zip(sorted(tmp_path.glob("*.gz")), [(102, 103), (106, 107)], strict=True):
        check_steps(Trace(gzip.decompress(path.read_bytes())), sizes)


@pytest.mark.parametrize(
    "profiler",
    [
        torch.profiler.profile,
        lambda **options: torch.autograd.profiler.profile(use_device="npu", **options),
    ],
    ids=["profiler", "autograd"],
)
def test_pytorchs_table_credits_each_call_with_its_work(tmp_path, profiler):
    with profiler(record_shapes=True, profile_memory=True, with_stack=True) as profile:
        step(64, torch.npu.Stream())
    profile.export_chrome_trace("trace.json")
    trace = Trace((tmp_path / "trace.json").read_text())
    check_steps(trace, [64])
    time = pytest.approx(float(trace.on_device("aclnnMm")[0]["dur"]), abs=0.01)
    averages = profile.key_averages()
    assert [row.self_device_time_total for row in on_device(averages) if row.key == "aclnnMm"] == [
        time
    ]
    rows = {row.key: row for row in averages}
    assert rows["aten::mm"].device_time_total == rows[AWKWARD].device_time_total == time
    assert rows[AWKWARD].self_device_time_total == 0
    assert "Self NPU" in profile.key_averages().table(sort_by="self_device_time_total")


def test_pytorchs_profiler_leaves_out_what_it_is_told_to():
    x = torch.ones(4, device="npu")
    with torch.profiler.profile(activities=[ACTIVITY.CPU]) as profile:
        x.tanh()
    assert not on_device(profile.events())
    with torch.profiler.profile() as profile:
        profile.toggle_collection_dynamic(False, [ACTIVITY.PrivateUse1])
        x.tanh()
        profile.toggle_collection_dynamic(True, [ACTIVITY.PrivateUse1])
        x.exp()
    assert [event.name for event in on_device(profile.events())] == ["aclnnExp"]


@pytest.mark.parametrize(
    "profiler", [wheels.profile, torch.profiler.profile], ids=["wheel", "pytorch"]
)
def test_a_graphs_work_shows_in_each_replay_and_not_in_its_capture(tmp_path, profiler):
    x, graph = torch.ones(64, 64).npu(), torch.npu.NPUGraph()
    with profiler() as profile:
        with torch.npu.graph(graph):
            mstx.mark("captured", torch.npu.current_stream())
            torch.mm(x, x).tanh()
        for name in ("first", "second"):
            with torch.profiler.record_function(name):
                graph.replay()
    profile.export_chrome_trace("trace.json")
    trace = Trace((tmp_path / "trace.json").read_text())
    for product, name in zip(trace.on_device("aclnnMm"), ("first", "second"), strict=True):
        assert trace.around(product) == ["aclmdlRIExecuteAsync", "aclnnMm"]
        assert {name, "aclmdlRIExecuteAsync"} <= trace.callers(product)


def test_ranks_behind_the_task_queue_and_beside_the_tools(tmp_path):
    options = ["--check", "--trace", tmp_path / "all.json"]
    program = jobs.HERE / "profiled_ranks.py"
    job = jobs.torchrun(2, program, tmp_path, options=options, TASK_QUEUE_ENABLE="1")
    status, said = jobs.finish(job)
    assert status == 0, said
    assert not COMPLAINT.search(said)
    assert len(outputs(tmp_path / "dynamic")) == 2
    for rank in range(2):
        (info,) = tmp_path.glob(f"*_ascend_pt/profiler_info_{rank}.json")
        output = info.parent / "ASCEND_PROFILER_OUTPUT"
        paths = output / "trace_view.json", tmp_path / f"pytorch-{rank}.json"
        traces = [Trace(path.read_text()) for path in paths]
        for trace in traces:
            (reduction,), (product,) = map(trace.on_device, ("HcclAllReduce", "aclnnMm"))
            assert (reduction["args"]["device"], reduction["args"]["rank"]) == (rank, rank)
            assert trace.track(reduction) != trace.track(product)
            assert "HcclAllReduce" in trace.callers(reduction)
            assert "aten::mm" in trace.callers(product)
        (row,) = table(output / "step_trace_time.csv")
        (reduction,) = traces[0].on_device("HcclAllReduce")
        assert float(row["Communication"]) == pytest.approx(float(reduction["dur"]))
    whole = json.loads((tmp_path / "all.json").read_text())
    assert sum(event.get("cat") == "collective" for event in whole) == 2 * 3

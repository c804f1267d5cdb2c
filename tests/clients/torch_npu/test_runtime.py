"""The runtime as PyTorch uses it. test_processes.py repeats this file under other settings."""

import io
import os
import re
import subprocess
import time

import pytest
import torch
import torch_npu
from torch.testing import assert_close
from torch.utils.data import DataLoader, TensorDataset

MIB = 1 << 20


def ramp(*shape):
    return torch.arange(torch.Size(shape).numel(), dtype=torch.float32).reshape(shape)


def count_slowly(steps=20):
    """Queues enough work to outlast the call, and gives a tensor that will be full of `steps`."""
    total = torch.zeros(4 * MIB, device="npu")
    for _ in range(steps):
        total += 1
    return total


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.int64], ids=str)
@pytest.mark.parametrize(
    ("shape", "stride", "offset"),
    [((5, 7), (3, 2), 4), ((4, 3, 5), (1, 7, 300), 11)],
    ids=["AsStrided", "AsStrided-then-Transpose"],
)
def test_stride_copy(shape, stride, offset, dtype):
    x = ramp(2000).to(dtype)
    result = torch_npu.npu_stride_copy(x.npu(), shape, stride, offset)
    assert torch.equal(result.cpu(), x.as_strided(shape, stride, offset))


def test_stride_copy_into_a_small_strided_result_goes_through_view_copy():
    x, storage = ramp(2, 3), torch.full((4, 6), -1.0)
    on_device = storage.npu()
    torch_npu.npu_stride_copy(x.npu(), (2, 3), (3, 1), 0, out=on_device[1:3, ::2])
    storage[1:3, ::2] = x
    assert torch.equal(on_device.cpu(), storage)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)
def test_foreach_erfc_on_100_tensors(dtype):
    generator = torch.Generator().manual_seed(0)
    tensors = [torch.randn(i + 1, 1 + i % 7, generator=generator).to(dtype) for i in range(100)]
    expected = [torch.erfc(x.double()).to(dtype) for x in tensors]
    on_device = [x.npu() for x in tensors]
    assert_close([y.cpu() for y in torch._foreach_erfc(on_device)], expected)
    assert_close([x.cpu() for x in on_device], tensors, rtol=0, atol=0)
    torch._foreach_erfc_(on_device)
    assert_close([x.cpu() for x in on_device], expected)


def test_a_stream_waits_for_an_event_of_another():
    producer, consumer, done = torch.npu.Stream(), torch.npu.Stream(), torch.npu.Event()
    with torch.npu.stream(producer):
        total = count_slowly()
        done.record()
    with torch.npu.stream(consumer):
        consumer.wait_event(done)
        doubled = total + total
    consumer.synchronize()
    assert done.query()
    assert consumer.query()
    assert torch.all(doubled.cpu() == 40)


def test_events_time_the_work_between_them():
    start, middle, end = (torch.npu.Event(enable_timing=True) for _ in range(3))
    before = time.monotonic()
    start.record()
    count_slowly()
    middle.record()
    count_slowly()
    end.record()
    end.synchronize()
    wall_ms = (time.monotonic() - before) * 1000
    assert 0 < start.elapsed_time(middle) < start.elapsed_time(end) <= wall_ms


def test_pinned_copies_that_do_not_block_are_ordered_with_their_stream():
    source = ramp(4 * MIB).pin_memory()
    result = torch.zeros(4 * MIB, pin_memory=True)
    assert source.is_pinned()
    assert not ramp(4).is_pinned()
    with torch.npu.stream(torch.npu.Stream()):
        result.copy_(count_slowly() + source.to("npu", non_blocking=True), non_blocking=True)
        torch.npu.current_stream().synchronize()
    assert torch.equal(result, source + 20)


def test_copies_between_two_devices():
    assert torch.npu.device_count() == 2
    moved = count_slowly().to("npu:1") + 1
    assert moved.device == torch.device("npu:1")
    assert torch.all(moved.to("npu:0").cpu() == 21)
    with torch.npu.device(1):
        x = ramp(30, 40).npu()
    assert (x.device.index, torch.npu.current_device()) == (1, 0)
    assert torch.equal(x.t().to("npu:0").cpu(), ramp(30, 40).t())


@pytest.mark.parametrize("persistent", [False, True])
def test_a_data_loader_forks_workers_and_pins_their_batches(persistent):
    data = ramp(64, 5)
    total = torch.zeros(8, 5, device="npu")
    loader = DataLoader(
        TensorDataset(data),
        batch_size=8,
        num_workers=2,
        pin_memory=True,
        persistent_workers=persistent,
        multiprocessing_context="fork",
        timeout=60,
    )
    for _ in range(2):
        for (batch,) in loader:
            assert batch.is_pinned()
            total += batch.to("npu", non_blocking=True)
    assert torch.equal(total.cpu(), 2 * data.reshape(8, 8, 5).sum(0))


@pytest.mark.parametrize("location", [None, "cpu", "npu:1"])
def test_save_and_load(location):
    def state(base):
        return {"whole": base, "view": base.t()[1:], "half": base.half(), "long": base.long()}

    file = io.BytesIO()
    torch.save(state(ramp(6, 4).npu()), file)
    file.seek(0)
    loaded = torch.load(file, map_location=location)
    assert {x.device for x in loaded.values()} == {torch.device(location or "npu:0")}
    assert_close({name: x.cpu() for name, x in loaded.items()}, state(ramp(6, 4)), rtol=0, atol=0)


def test_free_memory_follows_the_cache():
    torch.npu.empty_cache()
    free, total = torch.npu.mem_get_info()
    assert total == 2048 * MIB
    x = torch.empty(200 * MIB, dtype=torch.uint8, device="npu")
    assert torch.npu.mem_get_info()[0] <= free - 160 * MIB
    del x
    assert torch.npu.mem_get_info()[0] <= free - 160 * MIB
    torch.npu.empty_cache()
    assert torch.npu.mem_get_info()[0] == free


def test_npu_smi_shows_what_pytorch_holds():
    held = torch.empty(30 * MIB, dtype=torch.uint8, device="npu:1")
    free, total = torch.npu.mem_get_info(held.device)
    table = subprocess.check_output(["npu-smi", "info", "-i", "1"], text=True)
    used = int(re.search(rf"\| {os.getpid()} .*\| (\d+) ", table)[1])
    assert used == -((free - total) // MIB) >= torch.npu.memory_reserved(1) // MIB >= 30
    assert f" / {total // MIB} " in table


def test_utilization_rises_with_work():
    """Above a half, since the wheel takes the mean of two members."""
    x, deadline = torch.ones(512, 512, device="npu"), time.monotonic() + 60
    while torch.npu.utilization() <= 50:
        assert time.monotonic() < deadline
        x @ x @ x
        torch.npu.synchronize()


def test_streams_that_run_at_once_do_not_share_a_small_workspace():
    x = ramp(100_000, 2)
    given, streams, results = x.npu(), [torch.npu.Stream() for _ in range(3)], []
    for turn in range(30):
        with torch.npu.stream(streams[turn % 3]):
            results.append(given.triu(-3000 * turn))
    torch.npu.synchronize()
    for turn, result in enumerate(results):
        assert torch.equal(result.cpu(), x.triu(-3000 * turn))


def test_segments_are_expandable_on_request():
    """With TASK_QUEUE_ENABLE=2 workspaces have segments of their own, which never are."""
    x = ramp(MIB).npu()
    wanted = "expandable_segments:True" in os.environ.get("PYTORCH_NPU_ALLOC_CONF", "")
    segments = torch.npu.memory_snapshot()
    (own,) = [each for each in segments if 0 <= x.data_ptr() - each["address"] < each["total_size"]]
    assert own["is_expandable"] == wanted
    assert torch.equal(x.cpu(), ramp(MIB))


def test_the_program_goes_on_after_running_out_of_memory():
    kept = ramp(100).npu()
    with pytest.raises(torch.OutOfMemoryError, match="NPU out of memory"):
        [torch.empty(300 * MIB, dtype=torch.uint8, device="npu") for _ in range(7)]
    # This fits only once the allocator has given back what it cached.
    large = torch.empty(1500 * MIB, dtype=torch.uint8, device="npu")
    large[-4:] = 7
    assert large[-4:].tolist() == [7] * 4
    assert torch.equal((kept + 1).cpu(), ramp(100) + 1)
    del large
    torch.npu.empty_cache()


def test_device_properties():
    properties = torch.npu.get_device_properties(1)
    assert properties.name == torch.npu.get_device_name(1) == "Ascend910B2"
    assert properties.total_memory == 2048 * MIB
    assert properties.cube_core_num == properties.vector_core_num >= 1
    assert torch_npu.utils.get_cann_version() == torch.version.cann == "9.2.0"


def test_a_seed_repeats_the_random_numbers():
    def draw(seed):
        torch.manual_seed(seed)
        assert torch.npu.initial_seed() == seed
        return torch.rand(100, device="npu").tolist(), torch.rand(100, device="npu").tolist()

    first, second = draw(1)
    assert first != second
    assert draw(1) == (first, second) != draw(2)


def test_deterministic_algorithms_can_be_asked_for():
    torch.use_deterministic_algorithms(True)
    try:
        assert (ramp(3).npu() + 1).tolist() == [1, 2, 3]
    finally:
        torch.use_deterministic_algorithms(False)


def test_swapped_memory_takes_operators_and_copies():
    x = torch_npu.empty_with_swapped_memory([4, 5], dtype=torch.float32, device="npu:0")
    x.copy_(torch.arange(20.0).view(4, 5)).mul_(3)
    torch_npu.npu_prefetch(x, None, 32)
    assert torch.equal((x + 1).cpu(), torch.arange(20.0).view(4, 5) * 3 + 1)


@pytest.mark.parametrize("zero", [0.0, -0.0])
def test_a_large_fill_with_zero_stays_within_its_view(zero):
    x = torch.ones((4 << 20) + 7, device="npu")
    x[3:-3].fill_(zero)
    expected = torch.ones(len(x))
    expected[3:-3] = zero
    assert torch.equal(x.cpu().view(torch.int32), expected.view(torch.int32))

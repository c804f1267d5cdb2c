"""The wheel's own queries and waits, which order none of the program's work."""

import functools
import time

import torch
import torch.distributed as dist
from torch.utils.data import DataLoader, TensorDataset

from mistakes import correct, mistake

COUNT = 1000


@functools.cache
def group():
    dist.init_process_group("hccl", store=dist.HashStore(), rank=0, world_size=1)
    dist.all_reduce(torch.ones(1, device="npu"))
    torch.npu.synchronize()


def pinned(value=1.0):
    return torch.full((COUNT,), value).pin_memory()


def poll_both_pools(stream):
    """Correct code, which makes each pool ask about an event at the end of `stream`."""
    used = torch.ones(COUNT, device="npu")
    used.record_stream(stream)
    with torch.npu.stream(stream):
        kept = pinned().to("npu", non_blocking=True)
    del used
    time.sleep(0.01)
    return kept, pinned(), torch.empty(COUNT, device="npu")


def let_the_watchdog_poll():
    time.sleep(1.2)


def distractions(stream):
    """Everything here makes the wheel learn that `stream` has come this far."""
    kept = poll_both_pools(stream)
    with torch.npu.stream(stream):
        dist.all_reduce(torch.ones(COUNT, device="npu"))
        for (batch,) in DataLoader(TensorDataset(torch.ones(4, 8)), pin_memory=True):
            batch.to("npu", non_blocking=True)
    torch.npu.empty_cache()
    if torch.__version__ >= "2.13":
        torch.accelerator.empty_cache()
    torch.npu.host_empty_cache()
    return kept


@mistake("stream-race")
def upload_on_a_side_stream(mended):
    side = torch.npu.Stream()
    with torch.npu.stream(side):
        x = pinned().to("npu", non_blocking=True)  # earlier
    if mended:
        torch.npu.current_stream().wait_stream(side)
    x + 1  # found


@mistake("stream-race")
def upload_on_a_side_stream_then_pin(mended):
    side = torch.npu.Stream()
    with torch.npu.stream(side):
        x = pinned().to("npu", non_blocking=True)  # earlier
    time.sleep(0.01)
    pinned()
    if mended:
        torch.npu.current_stream().wait_stream(side)
    x + 1  # found


@mistake("stream-race")
def upload_on_a_side_stream_then_other_things(mended):
    group()
    side = torch.npu.Stream()
    with torch.npu.stream(side):
        x = pinned().to("npu", non_blocking=True)  # earlier
    _kept = distractions(side)
    if mended:
        torch.npu.current_stream().wait_stream(side)
    x + 1  # found


@mistake("missing-sync")
def refill_in_flight(mended):
    buffer = pinned()
    buffer.to("npu", non_blocking=True)  # earlier
    if mended:
        torch.npu.current_stream().synchronize()
    buffer.fill_(2)  # found


@mistake("missing-sync")
def refill_in_flight_after_record_stream(mended):
    buffer, side = pinned(), torch.npu.Stream()
    x = torch.empty(COUNT, device="npu")
    with torch.npu.stream(side):
        x.copy_(buffer, non_blocking=True)  # earlier
    x.record_stream(side)
    del x
    time.sleep(0.01)
    torch.ones(COUNT, device="npu")
    if mended:
        side.synchronize()
    buffer.fill_(2)  # found


@mistake("missing-sync")
def download_read_at_once(mended):
    x = torch.ones(COUNT, device="npu").to("cpu", non_blocking=True)  # earlier
    if mended:
        torch.npu.synchronize()
    x.sum()  # found


@mistake("missing-sync")
def download_read_after_other_things(mended):
    group()
    x = torch.ones(COUNT, device="npu").to("cpu", non_blocking=True)  # earlier
    _kept = distractions(torch.npu.current_stream())
    if mended:
        torch.npu.synchronize()
    x.sum()  # found


@mistake("missing-sync")
def download_read_while_a_thread_pins(mended):
    x = torch.ones(COUNT, device="npu").to("cpu", non_blocking=True)  # earlier
    for (batch,) in DataLoader(TensorDataset(torch.ones(8, 8)), num_workers=1, pin_memory=True):
        batch.to("npu", non_blocking=True)
    if mended:
        torch.npu.synchronize()
    x.sum()  # found


@mistake("stream-race")
def collective_used_after_the_watchdog_polled(mended):
    group()
    x = torch.empty(COUNT, device="npu")
    work = dist.all_gather_into_tensor(x, torch.ones(COUNT, device="npu"), async_op=True)  # earlier
    if mended:
        work.wait()
    else:
        let_the_watchdog_poll()
    x + 1  # found


@mistake("stream-race")
def another_tensors_record_stream_is_no_cure(mended):
    side = torch.npu.Stream()
    x, other = torch.ones(COUNT, device="npu"), torch.ones(COUNT, device="npu")
    side.wait_stream(torch.npu.current_stream())
    with torch.npu.stream(side):
        _kept = x + other  # earlier
    other.record_stream(side)
    if mended:
        x.record_stream(side)
    del other, x
    torch.ones(COUNT, device="npu")  # found


@correct
def the_programs_own_queries_are_waits():
    group()
    side = torch.npu.Stream()

    def after_event(event):
        event.record(side)
        return event.query

    for make_query in (
        lambda: after_event(torch.npu.Event()),
        lambda: after_event(torch.Event("npu")),
        lambda: side.query,
        lambda: dist.all_reduce(torch.ones(1, device="npu"), async_op=True).is_completed,
    ):
        with torch.npu.stream(side):
            x = torch.ones(COUNT, device="npu").to("cpu", non_blocking=True)
            is_over = make_query()
        while not is_over():
            time.sleep(0.001)
        assert x.sum() == COUNT


@correct
def the_programs_own_waits_count():
    group()
    for wait in (
        torch.accelerator.synchronize,
        dist.barrier,
        lambda: torch.npu.current_stream().record_event().synchronize(),
        lambda: torch.accelerator.current_stream().record_event().synchronize(),
    ):
        x = torch.ones(COUNT, device="npu").to("cpu", non_blocking=True)
        wait()
        assert x.sum() == COUNT


@correct
def a_prefetcher_never_waits_and_reuses_its_blocks():
    data = torch.arange(40.0 * COUNT).view(40, COUNT)
    main, side = torch.npu.current_stream(), torch.npu.Stream()
    total, coming = torch.zeros(COUNT, device="npu"), None
    on_device, on_host = set(), set()
    for (rows,) in DataLoader(TensorDataset(data), batch_size=None, pin_memory=True):
        main.wait_stream(side)
        batch = coming
        with torch.npu.stream(side):
            coming = rows.to("npu", non_blocking=True)
        coming.record_stream(main)
        on_device.add(coming.data_ptr())
        on_host.add(rows.data_ptr())
        if batch is not None:
            total += batch
    assert torch.equal(total.cpu(), data[:-1].sum(0))
    assert len(on_host) == 2
    assert len(on_device) == 2


@correct
def memory_of_a_collective_that_nobody_waits_for_is_used_again():
    group()
    for _ in range(3):
        x = torch.empty(COUNT, device="npu")
        dist.all_gather_into_tensor(x, torch.ones(COUNT, device="npu"), async_op=True)
        del x


@correct
def the_pools_free_what_only_they_have_waited_for():
    pinned().to("npu", non_blocking=True) + 1
    torch.npu.host_empty_cache()
    torch.npu.empty_cache()

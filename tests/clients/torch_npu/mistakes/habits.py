"""One mistake among the things that programs usually do around it."""

import contextlib

import torch

from mistakes import correct, mistake
from mistakes.pools import captured, ones


def blank(mended, *shape, **options):
    return (torch.zeros if mended else torch.empty)(shape, device="npu", **options)


@mistake("uninitialized-read")
def last_row_is_left_out_before_a_cast(mended):
    x = blank(mended, 10, 8, dtype=torch.float16)
    x[:9] = 1
    wide = x.float()
    wide[:9].sum()
    wide[9, 0].exp()  # found


@mistake("uninitialized-read")
def padding_is_joined_on(mended):
    x = torch.cat([ones(2, 3), ones(0), blank(mended, 2, 1), ones(2, 2)], 1)
    x[:, :3].sum()
    x[:, 4:].sum()
    x.mean()  # found


@mistake("uninitialized-read")
def one_of_a_stack_is_blank(mended):
    x = torch.stack([ones(2, 2), blank(mended, 2, 2)], 1)
    x[:, 0].sum()
    x[:, 1].sum()  # found


@mistake("uninitialized-read")
def gradient_is_added_into_empty(mended):
    gradient = blank(mended, 8, 4)
    gradient.index_add_(0, ones(2).long(), ones(2, 4))  # found
    gradient * 2


@mistake("uninitialized-read")
def counts_start_from_empty(mended):
    counts = blank(mended, 8)
    counts[ones(1).long()] += 1  # found
    counts.sum()


@mistake("uninitialized-read", fix="graph.replay()")
def capture_is_taken_for_a_run(mended):
    x = ones(64)
    graph, y = captured(lambda: x * 2)
    if mended:
        graph.replay()
    y.sum()  # found


@mistake("stream-race", fix="current_stream().wait_stream(ahead)")
def prefetched_cache_is_reordered(mended):
    ahead, beams, host = torch.npu.Stream(), ones(2).long(), torch.ones(4, 8).pin_memory()
    with ahead if host.is_pinned() else torch.npu.current_stream():
        keys = host.to("npu", non_blocking=True)  # earlier
        values = host.to("npu", non_blocking=True)
    if mended:
        torch.npu.current_stream().wait_stream(ahead)
    keys.index_select(0, beams)  # found
    values.index_select(0, beams)
    torch.npu.synchronize()


@mistake("stream-race")
def gathers_follow_set_stream(mended):
    main, side, rows = torch.npu.current_stream(), torch.npu.Stream(), ones(2).long()
    torch.npu.set_stream(side)
    keys = ones(4, 8)
    values = ones(4, 8)
    torch.npu.set_stream(main)
    if mended:
        main.wait_stream(side)
    keys[rows]  # found
    values[rows]
    torch.npu.synchronize()


@mistake("stream-race", fix="side.wait_stream(torch.npu.current_stream())")
def new_buffer_is_filled_on_another_stream(mended):
    side, host = torch.npu.Stream(), torch.ones(4096).pin_memory()
    address = ones(4096).data_ptr()
    buffer = torch.empty(4096, device="npu")
    assert buffer.data_ptr() == address
    if mended:
        side.wait_stream(torch.npu.current_stream())
    with torch.npu.stream(side):
        buffer.copy_(host, non_blocking=True)  # found
    torch.npu.synchronize()


@mistake("stream-race", fix="record_stream(side)")
def two_operands_are_dropped_and_uploads_follow(mended):
    side = torch.npu.Stream()
    x = ones(64, 64)
    weight = ones(64, 64)
    side.wait_stream(torch.npu.current_stream())
    with torch.npu.stream(side):
        x @ weight  # earlier
    if mended:
        x.record_stream(side)
        weight.record_stream(side)
    del x, weight
    _first = torch.ones(64, 64).to("npu")  # found
    _second = torch.ones(64, 64).to("npu")
    torch.npu.synchronize()


@mistake("use-after-free", fix="as long as the graph")
def graph_outlives_the_cache_of_its_input(mended):
    torch.npu.empty_cache()
    held = [torch.empty(8 << 20, device="npu")]
    graph, _ = captured(lambda: held[0][:16].zero_() is None)
    if not mended:
        held.clear()
    torch.npu.empty_cache()
    with contextlib.nullcontext() if mended else contextlib.suppress(RuntimeError):
        graph.replay()  # found


@correct
def saved_tensors_wait_on_the_host():
    model = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.Tanh()).npu()
    for _ in range(3):
        with torch.autograd.graph.save_on_cpu(pin_memory=True, device_type="npu"):
            loss = model(ones(4, 8)).square().sum()
        loss.backward()

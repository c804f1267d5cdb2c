"""The blocks of the pinned pool."""

import ctypes
import os
from pathlib import Path

import torch

from mistakes import correct, mistake

COUNT = 1000


def view_of(address, count):
    return torch.frombuffer((ctypes.c_float * count).from_address(address), dtype=torch.float32)


def reused_block():
    torch.ones(COUNT).pin_memory()
    return torch.empty(COUNT, pin_memory=True)


@mistake("uninitialized-read")
def upload_of_an_empty_block(mended):
    buffer = reused_block()
    if mended:
        buffer.fill_(1)
    x = buffer.to("npu", non_blocking=True)
    x + 1  # found


@mistake("uninitialized-read")
def upload_of_a_partly_filled_block(mended):
    buffer = reused_block()
    buffer[:900] = 1
    x = buffer.to("npu")
    x[: 900 if mended else COUNT] + 1  # found


@mistake("uninitialized-read")
def host_reads_an_empty_block(mended):
    buffer = reused_block()
    if mended:
        buffer.copy_(torch.ones(COUNT, device="npu"))
    buffer.sum()  # found


@mistake("use-after-free")
def host_uses_a_returned_block(mended):
    buffer = torch.ones(COUNT).pin_memory()
    view = view_of(buffer.data_ptr(), COUNT)
    if not mended:
        del buffer  # earlier
    view.fill_(2)  # found


@mistake("use-after-free")
def upload_of_a_returned_block(mended):
    buffer = torch.ones(COUNT).pin_memory()
    view = view_of(buffer.data_ptr(), COUNT)
    if not mended:
        del buffer  # earlier
    view.to("npu")  # found


@mistake("out-of-bounds")
def download_past_the_bytes_asked_for(mended):
    buffer = torch.empty(COUNT, pin_memory=True)
    view = view_of(buffer.data_ptr(), COUNT + (not mended))
    view.copy_(torch.ones_like(view, device="npu"))  # found


@correct
def a_new_block_is_filled_by_the_system():
    with Path("/dev/zero").open("rb", buffering=0) as file:
        for fill in (file.readinto, lambda bytes_: os.preadv(file.fileno(), [bytes_], 0)):
            buffer = reused_block()
            assert fill(buffer.numpy()) == buffer.nbytes
            assert buffer.to("npu", non_blocking=True).sum().item() == buffer.sum() == 0


@correct
def a_download_is_uploaded_again_with_no_wait():
    buffer = reused_block()
    buffer.copy_(torch.ones(COUNT, device="npu"), non_blocking=True)
    assert buffer.to("npu", non_blocking=True).sum().item() == COUNT


@correct
def a_graph_keeps_the_block_that_its_capture_downloaded_to():
    x, graph = torch.ones(COUNT, device="npu"), torch.npu.NPUGraph()
    with torch.npu.graph(graph):
        address = x.to("cpu", non_blocking=True).data_ptr()
    graph.replay()
    torch.npu.synchronize()
    assert view_of(address, COUNT).sum() == COUNT


@correct
def a_graph_uploads_what_is_filled_after_its_capture():
    buffer, graph = reused_block(), torch.npu.NPUGraph()
    with torch.npu.graph(graph):
        x = buffer.to("npu", non_blocking=True) * torch.tensor(2.0)
    for value in (1, 2):
        buffer.fill_(value)
        graph.replay()
        assert x.sum().item() == 2 * value * COUNT

"""Two ranks that make mistakes one after another. A comment marks each line to blame."""

import sys

import pytest
import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

dist.init_process_group("hccl")
rank = dist.get_rank()
other = 1 - rank
torch.npu.set_device(rank)


def ones(count=8):
    return torch.ones(count, device="npu")


def used_group():
    """Ranks make a communicator at its first use, and wait for each other in doing so."""
    group = dist.new_group()
    dist.all_reduce(ones(), group=group)
    torch.npu.synchronize()
    return group


def fails(words):
    with pytest.raises(RuntimeError, match=words):
        torch.npu.synchronize()


def correct_use():
    x = ones()
    work = dist.all_reduce(x, async_op=True)
    unrelated = ones() * 2
    work.wait()
    gathered = torch.empty(16, device="npu")
    dist.all_gather_into_tensor(gathered, x + unrelated)
    received = torch.empty(16, device="npu")
    pair = [dist.P2POp(dist.isend, gathered, other), dist.P2POp(dist.irecv, received, other)]
    for work in dist.batch_isend_irecv(pair):
        work.wait()
    dist.barrier()
    assert received.tolist() == [4] * 16
    padded = torch.empty(16, device="npu")
    padded[:10] = 1
    dist.all_reduce(padded)
    assert padded[:10].sum().item() == 20


def forgotten_wait():
    x = ones()
    dist.all_reduce(x, async_op=True)  # forgotten_wait
    x.neg()  # forgotten_wait
    torch.npu.synchronize()


def blank_bucket():
    dist.all_reduce(torch.empty(8, device="npu"))  # blank_bucket
    torch.npu.synchronize()


def bucket_in_use():
    model = DistributedDataParallel(torch.nn.Linear(8, 8).npu(), gradient_as_bucket_view=True)
    for _ in range(2):
        model(ones()).sum().backward()
    bucket, side = model.module.weight.grad, torch.npu.Stream()
    model.zero_grad()
    loss = model(ones()).sum()  # bucket_in_use
    side.wait_stream(torch.npu.current_stream())
    with torch.npu.stream(side):
        bucket.mul_(2)  # bucket_in_use
    loss.backward()
    torch.npu.synchronize()


def different_sizes():
    group = used_group()
    if rank == 0:
        dist.all_reduce(ones(8), group=group)  # different_sizes
    else:
        dist.all_reduce(ones(6), group=group)  # different_sizes
    fails("the ranks disagree")


def both_send_first():
    group = used_group()
    x, y = ones(), ones()
    dist.send(x, other, group)  # both_send_first
    dist.recv(y, other, group)
    fails("in a ring")


def opposite_orders():
    groups = [used_group(), used_group()]
    x, y = ones(), ones()
    dist.all_reduce(x, group=groups[rank])  # opposite_orders
    dist.all_reduce(y, group=groups[other])
    fails("in a ring")


def both_wait_to_receive():
    group = used_group()
    dist.recv(ones(), other, group)  # both_wait_to_receive
    torch.npu.synchronize()


for name in sys.argv[1:]:
    globals()[name]()

"""Jobs that go wrong: NAME..., each run by two ranks, and reported as a line of JSON.

The ranks are forked from one process that has imported the wheel, which is most of a job's cost.
"""

import json
import os
import resource
import signal
import sys
import tempfile
import time
from datetime import timedelta
from pathlib import Path

import torch
import torch.distributed as dist

WATCHDOG_SECONDS = 1  # between its looks


def start(rank, device=None):
    torch.npu.set_device(rank if device is None else device)
    dist.init_process_group("hccl", f"file://{Path.cwd()}/store", world_size=2, rank=rank)
    dist.all_reduce(x := torch.ones(8).npu())
    assert x.tolist() == [2] * 8
    return x


def survive(call):
    """What a careful program does."""
    try:
        call()
    except RuntimeError as error:
        print("caught", error)
    time.sleep(1.5 * WATCHDOG_SECONDS)
    dist.destroy_process_group()
    print("then", (torch.ones(1).npu() + 1).item())


def summed(x):
    dist.all_reduce(x)
    return x.tolist()


def disagree(rank):
    x = start(rank)
    survive(lambda: summed(x[: 8 - rank]))


def disagree_and_poll(rank):
    x = start(rank)

    def poll():
        work = dist.all_reduce(x[: 8 - rank], async_op=True)
        while not work.is_completed():
            time.sleep(0.01)
        time.sleep(1.5 * WATCHDOG_SECONDS)
        work.wait()
        x.tolist()

    survive(poll)


def disagree_in_blocking_wait(rank):
    os.environ["TORCH_HCCL_BLOCKING_WAIT"] = "1"
    x = start(rank)
    survive(lambda: dist.all_reduce(x[: 8 - rank]))


def disagree_behind_the_queue(rank):
    os.environ["TASK_QUEUE_ENABLE"] = "1"
    disagree(rank)


def disagree_with_more_queued(rank):
    x = start(rank)

    def prefetch():
        first = dist.all_reduce(x[: 8 - rank], async_op=True)
        dist.all_reduce(torch.ones_like(x), async_op=True)
        first.wait()
        x.tolist()

    survive(prefetch)


def disagree_unnoticed(rank):
    dist.all_reduce(start(rank)[: 8 - rank], async_op=True)
    dist.destroy_process_group()


def killed(rank):
    x = start(rank)
    if rank == 1:
        os.kill(os.getpid(), signal.SIGKILL)
    survive(lambda: summed(x))


def killed_in_backward(rank):
    x = start(rank)
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(8, 2).npu())
    loss = model(x).sum()
    if loss.item() is not None and rank == 1:
        os.kill(os.getpid(), signal.SIGKILL)
    survive(lambda: (loss.backward(), model.module.weight.grad.tolist()))


def uncaught(rank):
    x = start(rank)
    if rank == 1:
        raise KeyError("a mistake")
    summed(x)


def no_destroy(rank):
    dist.all_reduce(start(rank), async_op=True)


def too_few_devices(rank):
    os.environ["PYACL_DEVICE_COUNT"] = "1"
    torch.npu.set_device(rank)


def all_on_one_device(rank):
    start(rank, device=0)


def refused(rank):
    x = start(rank)
    try:
        dist.broadcast(x, group_src=5)
        print(x.tolist())
    except RuntimeError as error:
        print("caught", error)


def refused_behind_the_queue(rank):
    os.environ["TASK_QUEUE_ENABLE"] = "1"
    refused(rank)


def interrupted(rank):
    x = start(rank)
    if rank == 0:
        dist.all_reduce(x)
        os.system(f"(sleep 0.5; kill -INT {os.getpid()}) &")
        x.tolist()
    wait_for_end_of(0)


def never_comes(rank):
    x = start(rank)
    if rank == 0:
        dist.distributed_c10d._get_default_group()._get_backend(
            x.device
        ).options._timeout = timedelta(seconds=1)
        summed(x)
    wait_for_end_of(0)


def wait_for_end_of(rank):
    while not Path(f"{rank}.ended").exists():
        time.sleep(0.1)


def run(job, folder):
    """Returns only in the parent. A rank ends as a program does, through Python's shutdown."""
    os.chdir(folder)
    ranks, results = {}, [None, None]
    for rank in range(2):
        if (process := os.fork()) == 0:
            for descriptor, name in ((1, "out"), (2, "err")):
                os.dup2(os.open(f"{rank}.{name}", os.O_WRONLY | os.O_CREAT), descriptor)
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            signal.alarm(120)
            job(rank)
            sys.exit()
        ranks[process] = rank
    while ranks:
        process, status = os.wait()
        rank = ranks.pop(process)
        Path(f"{rank}.ended").touch()
        out, err = (Path(f"{rank}.{name}").read_text() for name in ("out", "err"))
        results[rank] = {"status": os.waitstatus_to_exitcode(status), "out": out, "err": err}
    return results


if __name__ == "__main__":
    for name in sys.argv[2:]:
        print(
            json.dumps({name: run(globals()[name], tempfile.mkdtemp(dir=sys.argv[1]))}), flush=True
        )

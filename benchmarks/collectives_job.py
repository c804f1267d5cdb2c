"""One rank of bench_collectives.py. Both sides go through torch.distributed, on one thread."""

import os
import resource
import time
from collections.abc import Callable

import torch
import torch.distributed as dist

from harness import median_round, require, wait_until_idle

ROUNDS = 9
SIZES = [4 << 10, 16 << 10, 64 << 10, 256 << 10, 1 << 20, 4 << 20, 16 << 20, 64 << 20]
RANK = int(os.environ["RANK"])


def say(line: str) -> None:
    if RANK == 0:
        print(line, flush=True)


def seconds_each(work: Callable[[], object], count: int, gloo: dist.ProcessGroup) -> float:
    wait_until_idle()
    dist.barrier(gloo)
    work()
    start = time.perf_counter()
    for _ in range(count):
        work()
    torch.accelerator.synchronize()
    return (time.perf_counter() - start) / count


def peak_kib() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def measure(size: int, gloo: dist.ProcessGroup) -> None:
    host = torch.arange(size // 4, dtype=torch.float32) % 1000 + RANK
    device, spare = host.to("npu"), host.clone()
    before = peak_kib()
    dist.all_reduce(device)
    torch.accelerator.synchronize()
    growth = peak_kib() - before
    dist.all_reduce(host, group=gloo)
    require(torch.equal(device.cpu(), host), f"all-reduce of {size} bytes")
    host.zero_()
    device.zero_()

    def awaited() -> None:
        dist.all_reduce(device)
        torch.accelerator.synchronize()

    sides: dict[str, Callable[[], object]] = {
        "awaited": awaited,
        "queued": lambda: dist.all_reduce(device),
        "gloo": lambda: dist.all_reduce(host, group=gloo),
        "copy": lambda: spare.copy_(host),
    }
    count = max(3, min(200, (64 << 20) // size))
    times: dict[str, list[float]] = {name: [] for name in sides}
    for _ in range(ROUNDS):
        for name, work in sides.items():
            times[name].append(seconds_each(work, count, gloo))
    ours, theirs = median_round(times["awaited"], times["gloo"])
    queued, against = median_round(times["queued"], times["gloo"])
    reduced, copied = median_round(times["awaited"], times["copy"])
    say(
        f"| {size >> 10:,} KiB | {ours * 1e6:,.0f} us | {theirs * 1e6:,.0f} us "
        f"| {theirs / ours:.1f}{'' if theirs >= 3 * ours else ', MISSED 3'} "
        f"| {against / queued:.1f} | {copied / reduced:.0%} | {growth} KiB |"
    )


def main() -> None:
    torch.accelerator.set_device_index(RANK)
    dist.init_process_group("hccl")
    gloo = dist.new_group(backend="gloo")
    dist.all_reduce(torch.zeros(1, device="npu"))  # makes the communicator
    say("| Size | pyacl | Gloo | Speed-up | Queued | Of a copy's speed | Memory added |")
    say("|---|---|---|---|---|---|---|")
    for size in SIZES:
        measure(size, gloo)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()

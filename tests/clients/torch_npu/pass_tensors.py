"""Passes tensors and an event to another process, and prints whether segments were expandable."""

import torch
import torch.multiprocessing as mp


def add_one(event, total, inbox, outbox):
    for tensor in iter(inbox.get, None):
        tensor.add_(1)
        total += tensor.sum()
        event.record()
        event.ipc_handle()  # waits until the wheel's own queue has passed the record on
        del tensor
        outbox.put("recorded")
    torch.npu.synchronize()


def main():
    context = mp.get_context("spawn")
    inbox, outbox = context.Queue(), context.Queue()
    event = torch.npu.Event(interprocess=True)  # the first use of a device, in both processes
    total = torch.zeros((), dtype=torch.int64, device="npu")
    worker = context.Process(target=add_one, args=(event, total, inbox, outbox), daemon=True)
    worker.start()
    wanted_total = 0
    for size in (10, 3 << 20):
        wanted = torch.arange(size) * 2
        tensor = torch.arange(size, device="npu") * 2
        inbox.put(tensor[1::2])
        assert outbox.get(timeout=300) == "recorded"
        event.wait()
        wanted[1::2] += 1
        wanted_total += wanted[1::2].sum().item()
        assert torch.equal(tensor.cpu(), wanted)
        assert total.item() == wanted_total
    inbox.put(None)
    worker.join()
    assert worker.exitcode == 0
    del tensor
    torch.npu.ipc_collect()
    torch.npu.empty_cache()
    assert torch.npu.memory_allocated() == 512
    print(*{segment["is_expandable"] for segment in torch.npu.memory_snapshot()})


if __name__ == "__main__":
    main()

import torch

model = torch.nn.Linear(64, 8).npu()
side = torch.npu.Stream()


def prefetch(batch):
    with torch.npu.stream(side):
        return batch.to("npu", non_blocking=True)


batch = prefetch(torch.ones(32, 64).pin_memory())
loss = model(batch).sum()
loss.backward()
torch.npu.synchronize()

"""Fits a line on two devices: pyacl run --devices 2 torchrun --nproc-per-node 2 data_parallel.py

It needs torch and torch-npu. Each rank sees its own points, and all end with the same weights.
"""

import os

import torch
import torch.distributed as dist
import torch_npu  # noqa: F401

torch.npu.set_device(int(os.environ["LOCAL_RANK"]))
dist.init_process_group("hccl")
torch.manual_seed(dist.get_rank())

line = torch.nn.Linear(1, 1).npu()
model = torch.nn.parallel.DistributedDataParallel(line)
optimizer = torch.optim.SGD(model.parameters(), lr=0.2)
for _ in range(40):
    x = torch.randn(32, 1).npu()
    optimizer.zero_grad()
    torch.nn.functional.mse_loss(model(x), 3 * x + 2).backward()
    optimizer.step()

if dist.get_rank() == 0:
    slope, offset = line.weight.item(), line.bias.item()
    print(f"{dist.get_world_size()} ranks found y = {slope:.2f} x + {offset:.2f}")
dist.destroy_process_group()

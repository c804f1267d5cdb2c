"""Under torchrun: DDP on two ranks takes the step that the CPU takes on both ranks' rows."""

import copy
import os

import torch
import torch.distributed as dist

rank = int(os.environ["RANK"])
torch.npu.set_device(rank)
dist.init_process_group("hccl")
torch.manual_seed(0)
cpu, rows = torch.nn.Linear(8, 4), torch.randn(2, 5, 8)
npu = torch.nn.parallel.DistributedDataParallel(copy.deepcopy(cpu).npu(), device_ids=[rank])
npu(rows[rank].npu()).square().mean().backward()
cpu(rows).square().mean().backward()
torch.testing.assert_close(npu.module.weight.grad.cpu(), cpu.weight.grad)

gathered = torch.empty(10, 8).npu()
dist.all_gather_into_tensor(gathered, rows[rank].npu())
assert torch.equal(gathered.cpu(), rows.flatten(0, 1))
dist.destroy_process_group()

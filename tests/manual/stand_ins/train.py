"""What the manual calls train.py: one step, or under torchrun the sample of two ranks."""

import os
import runpy

import torch

if "LOCAL_RANK" in os.environ:
    runpy.run_path("samples/torch_npu/data_parallel.py")
else:
    torch.nn.Linear(4, 4).npu()(torch.ones(2, 4).npu()).sum().backward()
    torch.npu.synchronize()

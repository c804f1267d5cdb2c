"""Runs scenarios: FOLDER NAME... Each leaves NAME.RANK.err there, and .ok if it passes."""

import os
import sys
import traceback
from datetime import timedelta
from pathlib import Path

import torch
import torch.distributed as dist

from . import calls, fused, training  # noqa: F401
from .scenario import SCENARIOS

if not hasattr(dist, "all_gather_single"):  # their names before PyTorch 2.13
    dist.all_gather_single = dist.all_gather_into_tensor
    dist.reduce_scatter_single = dist.reduce_scatter_tensor

folder, rank = Path(sys.argv[1]), int(os.environ["RANK"])
torch.npu.set_device(rank)
dist.init_process_group("hccl", timeout=timedelta(minutes=5))
stderr = os.dup(2)
for name in sys.argv[2:]:
    sys.modules["pyacl_torch_npu.notices"].said.clear()
    with (folder / f"{name}.{rank}.err").open("w") as log:
        os.dup2(log.fileno(), 2)
        try:
            SCENARIOS[name]()
            torch.npu.synchronize()
            (folder / f"{name}.{rank}.ok").touch()
        except Exception:
            traceback.print_exc()
        os.dup2(stderr, 2)
    dist.barrier()
dist.destroy_process_group()

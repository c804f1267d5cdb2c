"""A rank that takes three steps, each under another profiler, and writes to a given folder."""

import json
import os
import sys
from pathlib import Path

import torch
import torch.distributed as dist
import torch_npu
from torch_npu.profiler import dynamic_profile

folder, rank = Path(sys.argv[1]), int(os.environ["RANK"])
torch.npu.set_device(rank)
dist.init_process_group("hccl")
x = torch.ones(64, 64).npu()


def step():
    dist.all_reduce(torch.mm(x, x))


with torch_npu.profiler.profile(
    on_trace_ready=torch_npu.profiler.tensorboard_trace_handler(str(folder))
):
    step()

with torch.profiler.profile() as profile:
    step()
profile.export_chrome_trace(str(folder / f"pytorch-{rank}.json"))
times = {row.key: row.device_time_total for row in profile.key_averages()}
assert times["aten::mm"] > 0

settings = folder / f"settings-{rank}.json"
wishes = {"activities": ["CPU", "NPU"], "active": 1, "analyse": True}
settings.write_text(json.dumps({"prof_dir": str(folder / "dynamic"), **wishes}))
dynamic_profile.init(str(folder / "watched"))
if hasattr(dynamic_profile, "set_state"):
    dynamic_profile.set_state({"cur_step": 5})
dynamic_profile.start(str(settings))
step()
dynamic_profile.step()
dist.destroy_process_group()

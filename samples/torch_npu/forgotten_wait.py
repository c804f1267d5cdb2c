"""Uses a batch before its upload has ended: pyacl run --check python forgotten_wait.py"""

import torch

model, side = torch.nn.Linear(64, 8).npu(), torch.npu.Stream()
with torch.npu.stream(side):
    batch = torch.ones(32, 64).pin_memory().to("npu", non_blocking=True)
scores = model(batch)
torch.npu.synchronize()

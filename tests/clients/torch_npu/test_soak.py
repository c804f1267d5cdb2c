"""Twenty minutes of training, in which nothing that the process holds may grow."""

import ctypes
import os
import random
import re
import time
from pathlib import Path

import pytest
import torch
from small_models import batch_for, beside, gpt2, llama, on_both, resnet

MINUTES = float(os.environ.get("SOAK_MINUTES", "20"))
PERIODS = 20
# Caches fill during these, since shapes are drawn at random.
WARMING_PERIODS = 5

ALLOWED_GROWTH = {
    "resident KiB": 4096,
    "heap KiB": 512,
    "device KiB": 2048,
    "mappings": 4,
    "threads": 0,
    "files": 0,
}


class HeapFigures(ctypes.Structure):
    """glibc's struct mallinfo2."""

    _fields_ = [("figures", ctypes.c_size_t * 10)]


def holdings():
    mallinfo2 = ctypes.CDLL(None).mallinfo2
    mallinfo2.restype = HeapFigures
    figures = mallinfo2().figures
    mapped, in_use = figures[4], figures[7]
    process = Path("/proc/self")
    return {
        "resident KiB": int(re.search(r"RssAnon:\s*(\d+)", (process / "status").read_text())[1]),
        "heap KiB": (mapped + in_use) >> 10,
        "device KiB": torch.npu.memory_reserved() >> 10,
        "mappings": (process / "maps").read_text().count("\n"),
        "threads": len(list((process / "task").iterdir())),
        "files": len(list((process / "fd").iterdir())),
    }


def trainer(build, dtype=None, **options):
    _, model = on_both(build, **options)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-3)

    def step(draw):
        lengths = [draw.randint(2, 64) for _ in range(draw.randint(1, 4))]
        batch = beside(model, batch_for(build, draw.randrange(8), lengths))
        with torch.autocast("npu", dtype, enabled=dtype is not None):
            loss = model(**batch).loss
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        return loss.item()

    return step


@pytest.mark.long
def test_memory_is_flat(capfd):
    trainers = [trainer(gpt2, dropout=0.1), trainer(llama, torch.bfloat16), trainer(resnet)]
    draw = random.Random(0)
    samples, losses, steps = [], [], 0
    for _ in range(PERIODS):
        end = time.monotonic() + 60 * MINUTES / PERIODS
        total, before = 0.0, steps
        while time.monotonic() < end:
            total += sum(step(draw) for step in trainers)
            steps += len(trainers)
        torch.npu.synchronize()
        samples.append(holdings())
        losses.append(total / (steps - before))
        with capfd.disabled():
            print(f"\n{steps} steps, loss {losses[-1]:.3f}, {samples[-1]}", end=" ", flush=True)
    assert losses[-1] < losses[0]
    growth = {name: samples[-1][name] - samples[WARMING_PERIODS][name] for name in ALLOWED_GROWTH}
    assert {name: by for name, by in growth.items() if by > ALLOWED_GROWTH[name]} == {}

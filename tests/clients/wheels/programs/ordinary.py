"""What most programs do, against the CPU: python ordinary.py [CASES]

Prints a traceback and "failed NAME" for each case that fails.
"""

import copy
import json
import sys
import tempfile
import traceback
from pathlib import Path

import torch
import torch_npu
from torch import nn

CASES = {}


def case(function):
    CASES[function.__name__] = function
    return function


def assert_close(actual, expected, rtol=1e-3, atol=1e-4):
    torch.testing.assert_close(actual, expected, rtol=rtol, atol=atol, check_device=False)


def on_both(build):
    torch.manual_seed(0)
    model = build().train()
    return model, copy.deepcopy(model).npu()


def convolutional_net():
    features = nn.Conv2d(3, 8, 3, bias=False), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2)
    head = nn.Flatten(), nn.Linear(72, 16), nn.LayerNorm(16), nn.GELU("tanh"), nn.Linear(16, 4)
    return nn.Sequential(*features, *head)


def loss_of(model):
    generator, device = torch.Generator().manual_seed(1), next(model.parameters()).device
    images, labels = torch.randn(6, 3, 8, 8, generator=generator), torch.arange(6) % 4
    return nn.functional.cross_entropy(model(images.to(device)), labels.to(device))


@case
def training():
    def trained(model, kind, options):
        optimizer = kind(model.parameters(), lr=0.01, **options)
        for _ in range(3):
            optimizer.zero_grad()
            loss_of(model).backward()
            nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
        return model.state_dict()

    for optimizer in [
        (torch.optim.SGD, {"momentum": 0.9}),
        (torch.optim.Adam, {"eps": 1e-4}),
        (torch.optim.AdamW, {"eps": 1e-4}),
        (torch.optim.AdamW, {"eps": 1e-4, "fused": True}),
    ]:
        cpu, npu = on_both(convolutional_net)
        assert_close(trained(npu, *optimizer), trained(cpu, *optimizer))
    kept = nn.functional.dropout(torch.ones(10000).npu(), 0.25).cpu()
    assert_close(kept.unique(), torch.tensor([0, 4 / 3]))
    assert abs(kept.mean() - 1) < 0.05


@case
def transformers():
    from small_models import batch_for, bert, beside, gpt2, llama, resnet

    def results(model, build):
        output = model(**beside(model, batch_for(build)))
        output.loss.backward()
        return output.logits, {name: x.grad for name, x in model.named_parameters()}

    def generated(model, **options):
        prompt = torch.arange(1, 9, device=model.device).view(2, 4)
        options |= {"attention_mask": torch.ones_like(prompt), "pad_token_id": 0}
        return model.eval().generate(prompt, max_new_tokens=6, **options).cpu()

    for build in (gpt2, bert, resnet, llama):
        cpu, npu = on_both(build)
        assert_close(results(npu, build), results(cpu, build))
    for beams in (1, 2):
        assert torch.equal(generated(npu, num_beams=beams), generated(cpu, num_beams=beams))
    samples = []
    for seed in (1, 1, 2):
        torch.manual_seed(seed)
        samples.append(generated(npu, do_sample=True, top_p=0.9, repetition_penalty=1.2).tolist())
    assert samples[0] == samples[1] != samples[2]


@case
def autocast():
    from small_models import batch_for, beside, llama

    for dtype in (torch.bfloat16, torch.float16):
        cpu, npu = on_both(llama)
        batch, scaler = batch_for(llama), torch.amp.GradScaler("npu", init_scale=256.0)
        optimizer = torch.optim.SGD(npu.parameters(), lr=0.1)
        with torch.autocast("npu", dtype):
            output = npu(**beside(npu, batch))
            assert npu.lm_head(torch.ones(1, 64).npu()).dtype == dtype
        scaler.scale(output.loss).backward()
        scaler.step(optimizer)
        scaler.update()
        cpu(**batch).loss.backward()
        torch.optim.SGD(cpu.parameters(), lr=0.1).step()
        assert_close(npu.state_dict(), cpu.state_dict(), atol=5e-4)


@case
def graph():
    cpu, npu = on_both(lambda: nn.Sequential(nn.Linear(8, 8), nn.GELU("tanh"), nn.LayerNorm(8)))
    x, captured = torch.zeros(4, 8).npu(), torch.npu.NPUGraph()
    with torch.no_grad():
        npu(x)
        with torch.npu.graph(captured):
            y, noise = npu(x), torch.rand_like(x)
        draws = []
        for given in torch.randn(2, 4, 8):
            x.copy_(given)
            captured.replay()
            assert_close(y, cpu(given))
            draws.append(noise.cpu())
    assert not torch.equal(*draws)


@case
def profiler():
    x = torch.ones(4, 4).npu()
    for profile in (torch_npu.profiler.profile, torch.profiler.profile):
        with tempfile.TemporaryDirectory() as folder:
            with profile() as profiled:
                (x @ x).cpu()
            profiled.export_chrome_trace(f"{folder}/trace.json")
            trace = json.loads(Path(folder, "trace.json").read_bytes())
        events = trace["traceEvents"] if isinstance(trace, dict) else trace
        names = {event.get("name", "") for event in events}
        assert "aten::matmul" in names
        assert any(name.startswith("aclnnM") for name in names), names


@case
def compiled():
    for options in ({"backend": "aot_eager"}, {}):
        cpu, npu = on_both(lambda: nn.Sequential(nn.Linear(8, 8), nn.GELU("tanh")))
        x = torch.randn(4, 8)
        torch.compile(npu, **options)(x.npu()).sum().backward()
        cpu(x).sum().backward()
        assert_close(npu[0].weight.grad, cpu[0].weight.grad, atol=1e-5)


@case
def queries():
    x = torch.empty(1 << 20, dtype=torch.uint8, device="npu")
    free, total = torch.npu.mem_get_info()
    assert free + x.numel() <= total == torch.npu.get_device_properties(0).total_memory
    assert sum(s["allocated_size"] for s in torch.npu.memory_snapshot()) >= x.numel()
    assert 0 <= torch.npu.utilization() <= 100
    assert torch.npu.get_device_name().startswith("Ascend")


def main(names):
    failures = 0
    for name in names or CASES:
        try:
            CASES[name]()
            torch.npu.synchronize()
        except Exception:
            traceback.print_exc()
            print("failed", name, flush=True)
            failures += 1
    return failures


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

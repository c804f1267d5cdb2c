"""What most programs do, against the CPU: python ordinary.py [CASES]

Prints "ok NAME" for each case that passes, and a traceback for each other.
"""

import sys
import traceback

import torch
from small_models import batch_for, bert, beside, gpt2, llama, on_both, resnet
from torch import nn

CASES = {}


def case(function):
    CASES[function.__name__] = function
    return function


def assert_close(actual, expected, rtol=1e-3, atol=1e-4):
    torch.testing.assert_close(actual, expected, rtol=rtol, atol=atol, check_device=False)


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
            y = npu(x)
        for given in torch.randn(2, 4, 8):
            x.copy_(given)
            captured.replay()
            assert_close(y, cpu(given))


def main(names):
    failures = 0
    for name in names or CASES:
        try:
            CASES[name]()
            torch.npu.synchronize()
            print("ok", name, flush=True)
        except Exception:
            traceback.print_exc()
            failures += 1
    return failures


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

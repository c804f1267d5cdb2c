"""Adapters in one batch, each against a model on the CPU into which it was merged."""

import json

import pytest
import torch
from safetensors.torch import save_file

from clients.vllm import batches, models
from clients.vllm.batches import ask


def save_adapter(folder, model, rank):
    """Saves a random adapter of every linear layer, as PEFT would, and merges it into `model`."""
    torch.manual_seed(rank)
    weights, targets = {}, set()
    for name, layer in model.named_modules():
        if isinstance(layer, torch.nn.Linear):
            a = (torch.randn(rank, layer.in_features) * 0.1).bfloat16()
            b = (torch.randn(layer.out_features, rank) * 0.2 / rank**0.5).bfloat16()
            layer.weight.data += 2 * b.float() @ a.float()
            weights[f"base_model.model.{name}.lora_A.weight"] = a
            weights[f"base_model.model.{name}.lora_B.weight"] = b
            targets.add(name.rpartition(".")[2])
    folder.mkdir()
    save_file(weights, folder / "adapter_model.safetensors")
    settings = {"r": rank, "lora_alpha": 2 * rank, "target_modules": sorted(targets)}
    (folder / "adapter_config.json").write_text(json.dumps(settings))
    return rank, str(folder)


@pytest.mark.long
@pytest.mark.parametrize(
    ("kind", "mode", "options"),
    [
        ("llama", "eager", {"max_loras": 2}),
        ("qwen3", "graphs", {"max_loras": 2}),
        ("llama", "graphs", {}),
        ("qwen3", "eager", {"max_loras": 2, "max_lora_rank": 128}),
    ],
)
def test_two_adapters_and_none(kind, mode, options, tmp_path):
    folder = models.save(tmp_path / "base", kind)
    merged = {None: models.reference(folder)}
    for rank in 8, 16:
        model = models.reference(folder)
        merged[save_adapter(tmp_path / str(rank), model, rank)] = model
    none, first, second = merged
    orders = [none, none], [none, first, second, first], [second, none, second], [first], [none]
    prompts = models.prompts(5, 140, 17, 1)
    asked = {
        i: [ask(p, 8, adapter) for p, adapter in zip(prompts, order, strict=False)]
        for i, order in enumerate(orders)
    }
    options = {"enable_lora": True, "max_num_batched_tokens": 128} | options | batches.MODES[mode]
    for name, batch in batches.run(asked, folder, **options).items():
        for request, answer in zip(batch.requests, batch.answers, strict=True):
            gaps = {a: models.worst_gap(m, [request.prompt], [answer]) for a, m in merged.items()}
            assert gaps.pop(request.adapter) < models.NEAR, (name, request)
            assert min(gaps.values()) > 3 * models.NEAR

"""Speculative decoding: whatever is guessed, the tokens must be the target's."""

import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoConfig

from clients.vllm import batches, models
from clients.vllm.batches import ask


def save_blurred(folder, target):
    """The target with noise on its weights, which guesses right only some of the time."""
    model = models.reference(target)
    for weight in model.parameters():
        weight.data += 0.005 * torch.randn_like(weight)
    model.bfloat16().save_pretrained(folder)


def save_eagle(folder, target):
    """The target's first layer, fed mostly with the token's embedding."""
    AutoConfig.from_pretrained(target, num_hidden_layers=1).save_pretrained(folder)
    weights = {
        name.removeprefix("model."): weight
        for name, weight in load_file(target / "model.safetensors").items()
        if "layers.0" in name and "input_layernorm" not in name
    }
    weights["fc.weight"] = torch.cat([torch.eye(128) * 0.5, torch.eye(128) * 0.5], 1).bfloat16()
    save_file(weights, folder / "model.safetensors")


@pytest.mark.long
@pytest.mark.parametrize(
    ("method", "mode"),
    [("ngram", "graphs"), ("ngram_gpu", "graphs"), ("draft_model", "eager"), ("eagle", "graphs")],
)
def test_tokens_are_the_targets(method, mode, tmp_path):
    folder = models.save(tmp_path / "target", "llama" if method == "eagle" else "qwen3")
    drafts = {"method": method, "num_speculative_tokens": 3}
    if save := {"draft_model": save_blurred, "eagle": save_eagle}.get(method):
        save(tmp_path / "draft", folder)
        drafts["model"] = str(tmp_path / "draft")
    else:
        drafts |= {"prompt_lookup_min": 1, "prompt_lookup_max": 3}
    prompts = models.prompts(1, 120, 300, 17, 60)
    asked = {
        "greedy": [ask(p, 32) for p in prompts],
        "top_k": [ask(p, 24, temperature=1, top_k=3, seed=1) for p in prompts],
        "penalties": [ask(prompts[4], 24, **penalty) for penalty in batches.PENALTIES],
    }
    options = {"speculative_config": drafts, "max_num_batched_tokens": 256} | batches.MODES[mode]
    results, model = batches.run(asked, folder, **options), models.reference(folder)
    accepted, guessed = (
        sum(batch.counted[f"spec_decode_num_{kind}_tokens"] for batch in results.values())
        for kind in ("accepted", "draft")
    )
    assert models.worst_gap(model, prompts, results["greedy"].answers) < models.NEAR
    for prompt, answer in zip(prompts, results["top_k"].answers, strict=True):
        rows = models.logits(model, prompt, answer)
        assert (rows.topk(3).values[:, 2] - rows[range(24), answer]).max() < models.NEAR
    assert models.worst_gap(model, prompts, results["top_k"].answers) > models.NEAR
    batches.assert_penalised(model, results["penalties"])
    assert 0 < accepted < guessed

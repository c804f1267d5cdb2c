"""Latent attention, with shared and routed experts, against transformers on the CPU."""

from functools import partial

import pytest

from clients.vllm import deepseek, engines, models

pytestmark = pytest.mark.long


@pytest.mark.parametrize("is_eager", [True, False], ids=["eager", "default"])
@pytest.mark.parametrize("kind", ["deepseek_v2", "deepseek_v3"])
def test_greedy_tokens_are_the_best_with_prompts_in_chunks(kind, is_eager, tmp_path):
    folder, prompts = deepseek.save(tmp_path, kind), models.prompts(1, 5, 126, 300, 17)
    prompts.append(prompts[3][:270])  # whose first pages are in the cache
    job = partial(engines.greedy, prompts=prompts)
    answers = engines.run(job, folder, enforce_eager=is_eager, max_num_batched_tokens=96)
    reference = models.reference(folder)
    assert models.worst_gap(reference, prompts, answers) < models.NEAR
    # A model that forgets the earlier chunks is told apart, and so is one with other experts.
    assert models.worst_gap(reference, [p[-96:] for p in prompts], answers) > 3 * models.NEAR
    for layer in reference.model.layers[1:]:
        layer.mlp.gate.weight.data = layer.mlp.gate.weight.roll(1, 0)
    assert models.worst_gap(reference, prompts, answers) > 3 * models.NEAR

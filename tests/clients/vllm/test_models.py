"""Greedy tokens against transformers on the CPU."""

from functools import partial

import pytest

from clients.vllm import engines, models

MODES = {
    "eager": {"enforce_eager": True},
    "piecewise": {"compilation_config": {"cudagraph_mode": "PIECEWISE"}},
    "decoding": {"compilation_config": {"cudagraph_mode": "FULL_DECODE_ONLY"}},
    "default": {},
}


@pytest.mark.long
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("kind", ["llama", "qwen3"])
def test_greedy_tokens_are_the_best(kind, mode, tmp_path):
    folder, prompts = models.save(tmp_path, kind), models.prompts(1, 5, 126, 200, 17)
    answers = engines.run(partial(engines.greedy, prompts=prompts), folder, **MODES[mode])
    reference = models.reference(folder)
    assert models.worst_gap(reference, prompts, answers) < models.NEAR
    assert models.worst_gap(reference, prompts, answers[::-1]) > 10 * models.NEAR

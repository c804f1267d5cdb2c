"""Puts several batches of requests to one engine, and judges penalised tokens."""

from functools import partial
from types import SimpleNamespace

import torch

from clients.vllm import engines, models

MODES = {"eager": {"enforce_eager": True}, "graphs": {}}
PENALTIES = [
    {"presence_penalty": -2.0},
    {"frequency_penalty": -0.7},
    {"repetition_penalty": 0.5},
    {"presence_penalty": 1.0, "frequency_penalty": -0.5, "repetition_penalty": 0.7},
]


def ask(prompt, tokens, adapter=None, **sampling):
    """Greedy, unless `sampling` says otherwise. `adapter` is a number and a folder."""
    plain = {"max_tokens": tokens, "temperature": 0, "ignore_eos": True, "detokenize": False}
    return SimpleNamespace(prompt=prompt, adapter=adapter, sampling=plain | sampling)


def _counters(llm):
    return {m.name.removeprefix("vllm:"): m.value for m in llm.get_metrics() if hasattr(m, "value")}


def _answer(llm, batches):
    from vllm import SamplingParams
    from vllm.lora.request import LoRARequest

    results = {}
    for name, batch in batches.items():
        before = _counters(llm)
        outputs = llm.generate(
            [{"prompt_token_ids": r.prompt} for r in batch],
            [SamplingParams(**r.sampling) for r in batch],
            lora_request=[r.adapter and LoRARequest(str(r.adapter), *r.adapter) for r in batch],
            use_tqdm=False,
        )
        results[name] = SimpleNamespace(
            requests=batch,
            outputs=outputs,
            prompts=[r.prompt for r in batch],
            answers=[list(output.outputs[0].token_ids) for output in outputs],
            counted={key: value - before.get(key, 0) for key, value in _counters(llm).items()},
        )
    return results


def run(batches, model, **options):
    """For each named batch: its requests and answers, and what vLLM's counters rose by."""
    return engines.run(partial(_answer, batches=batches), model, disable_log_stats=False, **options)


def penalised_gap(model, prompt, answer, sampling):
    """Like `models.worst_gap`, after the penalties."""
    rows = models.logits(model, prompt, answer).clone()
    chosen = torch.nn.functional.one_hot(torch.tensor(answer), rows.shape[1])
    counts = chosen.cumsum(0) - chosen
    is_seen = counts > 0
    is_seen[:, prompt] = True
    factor = sampling.get("repetition_penalty", 1)
    rows = torch.where(is_seen, torch.where(rows > 0, rows / factor, rows * factor), rows)
    rows -= sampling.get("frequency_penalty", 0) * counts
    rows -= sampling.get("presence_penalty", 0) * (counts > 0)
    return (rows.amax(1) - rows[range(len(answer)), answer]).max().item()


def assert_penalised(model, batch):
    for asked, answer in zip(batch.requests, batch.answers, strict=True):
        assert penalised_gap(model, asked.prompt, answer, asked.sampling) < models.NEAR
        assert penalised_gap(model, asked.prompt, answer, {}) > 2 * models.NEAR

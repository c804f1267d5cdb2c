"""Scheduling and sampling, against transformers' logits. One engine answers for every test."""

import json
import re
from types import SimpleNamespace

import pytest
import torch
from scipy.stats import chisquare
from transformers import AutoTokenizer

from clients.vllm import batches, models
from clients.vllm.batches import ask

pytestmark = pytest.mark.long

STEP, PAGE, DRAWS, WARMTH = 96, 128, 240, 0.5
# Eight requests fit at first, but not once they need a second page.
CRAMPED = {"max_num_batched_tokens": STEP, "max_num_seqs": 8, "num_gpu_blocks_override": 9}


def filters(logits):
    """Three ways to keep the same few tokens, cut where rounding cannot change which."""
    best, tokens = logits.sort(descending=True)
    kept = 4 + (best[3:9] - best[4:10]).argmax().item()
    chances = (best / WARMTH).softmax(0)
    ways = {
        "top_k": kept,
        "top_p": (chances[:kept].sum() - chances[kept - 1] / 2).item(),
        "min_p": (chances[kept - 1 : kept + 1].prod().sqrt() / chances[0]).item(),
    }
    return ways, tokens[:kept].tolist(), chances[:kept].double()


@pytest.fixture(scope="module", params=["llama-eager", "qwen3-graphs"])
def run(request, tmp_path_factory):
    kind, mode = request.param.split("-")
    folder = models.save(tmp_path_factory.mktemp(kind), kind)
    model = models.reference(folder)
    short, shared, long, *others = models.prompts(6, 2 * PAGE + 9, 120, 90, 3, 40, seed=1)
    ways, *kept = filters(models.logits(model, short, [0])[0])

    def seeded(prompt, seed):
        return ask(prompt, 12, temperature=1, seed=seed)

    asked = {
        "chunks": [ask(p, 8) for p in models.prompts(400, 1, STEP + 1, 130, seed=2)],
        "first": [ask(shared, 2)],
        "prefixes": [ask(shared[:n] + short, 8) for n in (2 * PAGE + 5, 2 * PAGE, PAGE + 70)],
        "crowd": [ask(p, 40) for p in models.prompts(*[110] * 8, seed=3)],
        "filters": [ask(short, 1, temperature=WARMTH, **{w: ways[w]}) for w in [*ways] * DRAWS],
        "penalties": [ask(others[2], 24, **penalty) for penalty in batches.PENALTIES],
        "logprobs": [ask(p, 6, logprobs=5, prompt_logprobs=5) for p in (long, short)],
        "alone": [seeded(others[2], 7)],
        "among": [seeded(others[2], 7), ask(short, 5, temperature=1), seeded(others[2], 8)],
        "split": [ask(others[0], 20), seeded(others[2], 7)],
    }
    results = batches.run(asked, folder, **CRAMPED, **batches.MODES[mode])
    return SimpleNamespace(model=model, kept=kept, **results)


def gap(run, batch):
    assert models.worst_gap(run.model, batch.prompts, batch.answers[::-1]) > 5 * models.NEAR
    return models.worst_gap(run.model, batch.prompts, batch.answers)


def test_prompts_longer_than_a_step(run):
    assert gap(run, run.chunks) < models.NEAR


def test_shared_prefixes(run):
    assert [output.num_cached_tokens for output in run.prefixes.outputs] == [256, 256, 128]
    assert gap(run, run.prefixes) < models.NEAR


def test_preemption(run):
    assert run.crowd.counted["num_preemptions"] > 0
    assert gap(run, run.crowd) < models.NEAR


@pytest.mark.parametrize("way", range(3), ids=["top_k", "top_p", "min_p"])
def test_filters_keep_the_right_tokens_in_proportion(run, way):
    drawn, (tokens, chances) = [token for (token,) in run.filters.answers[way::3]], run.kept
    assert set(drawn) == set(tokens)
    counts = [drawn.count(token) for token in tokens]
    assert chisquare(counts, chances / chances.sum() * DRAWS).pvalue > 1e-4


def test_penalties(run):
    batches.assert_penalised(run.model, run.penalties)


def test_log_probabilities(run):
    for output, answer in zip(run.logprobs.outputs, run.logprobs.answers, strict=True):
        first, *rest = output.prompt_token_ids + answer
        rows = models.logits(run.model, [first], rest).log_softmax(1)
        reported = [*output.prompt_logprobs[1:], *output.outputs[0].logprobs]
        for row, token, entries in zip(rows, rest, reported, strict=True):
            assert token in entries
            assert {entry.rank for entry in entries.values()} >= {1, 2, 3, 4, 5}
            ranked = row.sort(descending=True).values.tolist()
            for listed, entry in entries.items():
                assert entry.logprob == pytest.approx(row[listed].item(), abs=models.NEAR)
                assert entry.logprob == pytest.approx(ranked[entry.rank - 1], abs=models.NEAR)


def test_a_seed_gives_the_same_tokens_in_any_batch(run):
    assert run.alone.answers[0] == run.among.answers[0] != run.among.answers[2]


def test_a_seed_gives_the_same_tokens_when_its_prompt_is_split(run):
    assert run.alone.answers[0] == run.split.answers[1]


def test_noise_is_the_same_behind_a_busy_stream():
    import vllm_ascend.ops  # noqa: F401
    from vllm_ascend.sample.sampler import random_sample

    def draws(work):
        generators, tokens = {0: torch.Generator("npu").manual_seed(1)}, []
        for _ in range(6):
            work()
            tokens.append(random_sample(torch.ones(1, 512, device="npu"), generators))
        return torch.cat(tokens).tolist()

    square = torch.ones(1024, 1024, device="npu")
    assert draws(torch.npu.synchronize) == draws(lambda: square @ square)


def test_structured_output():
    from vllm.sampling_params import StructuredOutputsParams

    fields = {"city": {"enum": ["Paris", "Rome"]}, "large": {"type": "boolean"}}
    schema = {"type": "object", "properties": fields, "required": [*fields]}
    rules = {"json": schema}, {"regex": r"\d{3}-[A-F]{2}"}, {"choice": ["Rome", "Paris", "Oslo"]}
    tokenizer = AutoTokenizer.from_pretrained(models.REAL)
    prompt = tokenizer.encode("Q: What is the capital of France?\nA:\n")
    asked = [
        ask(prompt, 40, ignore_eos=False, structured_outputs=StructuredOutputsParams(**rule))
        for rule in rules
    ]
    options = {"skip_tokenizer_init": False, "enforce_eager": True, "max_num_batched_tokens": 64}
    answers = batches.run({"all": asked}, models.REAL, **options)["all"].answers
    record, code, choice = tokenizer.batch_decode(answers, skip_special_tokens=True)
    assert [*map(type, json.loads(record).values())] == [str, bool]
    assert re.fullmatch(r"\d{3}-[A-F]{2}", code)
    assert choice == "Paris"

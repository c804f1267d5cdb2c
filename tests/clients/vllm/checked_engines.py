"""What test_checked.py runs under the checker, given a dense model, one with experts, and a
target and its EAGLE."""

import sys

from clients.vllm import engines

PROMPTS = [list(range(length, 2 * length)) for length in (1, 5, 126, 200, 17, 140)]
MIXED = [
    {"temperature": 0.8, "top_k": 5, "top_p": 0.9, "logprobs": 3},
    {"seed": 3, "repetition_penalty": 1.2, "presence_penalty": 0.5, "frequency_penalty": 0.3},
    {"temperature": 0, "prompt_logprobs": 2},
    {"min_p": 0.1, "min_tokens": 2, "logit_bias": {3: 2.0}, "stop_token_ids": [4]},
    {"allowed_token_ids": [1, 2, 3]},
    {"n": 2},
]


def sample(llm, settings):
    from vllm import SamplingParams

    prompts = [{"prompt_token_ids": prompt} for prompt in PROMPTS[: len(settings)]]
    common = {"max_tokens": 5, "ignore_eos": True, "detokenize": False}
    llm.generate(prompts, [SamplingParams(**common, **each) for each in settings], use_tqdm=False)


def sample_in_every_way(llm):
    engines.greedy(llm, PROMPTS, 5)
    sample(llm, MIXED)


def draft_with_and_without_penalties(llm):
    engines.greedy(llm, PROMPTS)
    sample(llm, [{"temperature": 0, "presence_penalty": 0.5}] * 2)


def slow_down(model):
    """Lets the host run ahead of the device, as it does with a real model."""
    import torch

    x = torch.ones(1500, 1500, device="npu")

    def multiply(*_):
        torch.mm(x, x)

    model.register_forward_hook(multiply)


def attention_layers(model):
    return [layer for layer in model.modules() if hasattr(layer, "kv_cache")]


def empty_the_cache(model):
    """vLLM fills it with zeros, which would hide a read of a slot that holds no token."""
    import torch

    for layer in attention_layers(model):
        layer.kv_cache, layer.impl.key_cache = tuple(map(torch.empty_like, layer.kv_cache)), None


def touch_pages_on_another_stream(llm):
    """Neither waits for the step, but no request has had the last page."""
    import torch

    (model,), side = llm.apply_model(lambda model: model), torch.npu.Stream()
    keys = attention_layers(model)[0].kv_cache[0]

    def clear_an_idle_page():
        keys[-1].zero_()

    def sum_pages_in_use():
        keys[:-1].sum()

    def touch(*_):
        with torch.npu.stream(side):
            clear_an_idle_page()
            sum_pages_in_use()
        torch.npu.current_stream().wait_stream(side)

    with model.register_forward_hook(touch):
        engines.greedy(llm, PROMPTS[:1], 1)


def lose_a_prompts_keys(llm):
    (model,) = llm.apply_model(lambda model: model)
    attention = attention_layers(model)[-1].impl

    def skip_once(query, key, value, _cache, _metadata, output):
        del attention.reshape_and_cache
        return query, key, value, output

    empty_the_cache(model)
    attention.reshape_and_cache = skip_once
    engines.greedy(llm, PROMPTS[1:2], 2)


def find_slots_too_early(llm):
    import torch
    from vllm_ascend.worker.block_table import BlockTable

    compute, side = BlockTable.compute_slot_mapping, torch.npu.Stream()

    def compute_with_no_wait(*arguments, **options):
        with torch.npu.stream(side):
            compute(*arguments, **options)
        torch.npu.current_stream().wait_stream(side)

    BlockTable.compute_slot_mapping = compute_with_no_wait
    engines.greedy(llm, PROMPTS[:1], 1)


def sample_and_then_err(llm):
    llm.apply_model(empty_the_cache)
    sample_in_every_way(llm)
    touch_pages_on_another_stream(llm)
    lose_a_prompts_keys(llm)
    llm.apply_model(slow_down)
    sample(llm, [{"seed": 1}])
    find_slots_too_early(llm)


if __name__ == "__main__":
    dense, experts, target, eagle = sys.argv[1:]
    chunked = {"max_num_batched_tokens": 64, "max_num_seqs": 2}
    engines.run(sample_and_then_err, dense, enforce_eager=True, **chunked)
    parallel = {"devices": 2, "tensor_parallel_size": 2, "enable_expert_parallel": True}
    engines.run(sample_in_every_way, experts, **parallel, **chunked)
    drafts = {"method": "eagle", "model": eagle, "num_speculative_tokens": 3}
    engines.run(draft_with_and_without_penalties, target, speculative_config=drafts, **chunked)

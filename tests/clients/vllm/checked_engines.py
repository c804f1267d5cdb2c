"""What test_checked.py runs under the checker, given a dense model and one with experts."""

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


def slow_down(model):
    """Lets the host run ahead of the device, as it does with a real model."""
    import torch

    x = torch.ones(1500, 1500, device="npu")

    def multiply(*_):
        torch.mm(x, x)

    model.register_forward_hook(multiply)


def plant_a_mistake():
    import torch
    from vllm_ascend.worker.block_table import BlockTable

    compute, side = BlockTable.compute_slot_mapping, torch.npu.Stream()

    def compute_with_no_wait(*arguments, **options):
        with torch.npu.stream(side):
            compute(*arguments, **options)
        torch.npu.current_stream().wait_stream(side)

    BlockTable.compute_slot_mapping = compute_with_no_wait


def sample_and_then_err(llm):
    sample_in_every_way(llm)
    llm.apply_model(slow_down)
    sample(llm, [{"seed": 1}])
    plant_a_mistake()
    engines.greedy(llm, PROMPTS[:1], 1)


if __name__ == "__main__":
    dense, experts = sys.argv[1:]
    chunked = {"max_num_batched_tokens": 64, "max_num_seqs": 2}
    engines.run(sample_and_then_err, dense, enforce_eager=True, **chunked)
    parallel = {"devices": 2, "tensor_parallel_size": 2, "enable_expert_parallel": True}
    engines.run(sample_in_every_way, experts, **parallel, **chunked)

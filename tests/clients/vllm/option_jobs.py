"""What test_options.py does in an engine's process, which cannot import a test's module."""

from clients.vllm import engines, models

PROMPTS = models.prompts(300, 5, 140)


def sleep_and_wake(llm):
    import torch

    before, free = engines.greedy(llm, PROMPTS), torch.npu.mem_get_info()[0]
    llm.sleep(level=1)
    freed = torch.npu.mem_get_info()[0] - free
    llm.wake_up()
    after = engines.greedy(llm, PROMPTS)
    llm.sleep(level=2)  # which keeps no copy of the weights
    llm.wake_up()
    return before, freed, after, engines.greedy(llm, PROMPTS)


def ask_again_from_the_host(llm):
    from vllm import SamplingParams

    for _ in range(2):  # the second round gives the copies to the host time to end
        engines.greedy(llm, PROMPTS[:1])
    assert llm.reset_prefix_cache()
    for layer in llm.llm_engine.vllm_config.compilation_config.static_forward_context.values():
        for half in layer.kv_cache:
            half.zero_()
    sampling = SamplingParams(temperature=0, max_tokens=8, ignore_eos=True, detokenize=False)
    (answer,) = llm.generate({"prompt_token_ids": PROMPTS[0]}, sampling, use_tqdm=False)
    return answer.num_cached_tokens, list(answer.outputs[0].token_ids)


def alone_and_together(llm, prompts):
    from vllm import SamplingParams

    sampling = SamplingParams(temperature=0, max_tokens=8, logprobs=20, detokenize=False)

    def ask(batch):
        answers = llm.generate([{"prompt_token_ids": p} for p in batch], sampling, use_tqdm=False)
        return [answer.outputs[0].logprobs for answer in answers]

    return [ask([prompt])[0] for prompt in prompts], ask(prompts)

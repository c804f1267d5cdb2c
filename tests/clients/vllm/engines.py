"""Runs each engine in a process of its own, forked from one that has already imported vLLM."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor

# The server computes nothing: a process that has started OpenMP's threads hangs when forked.
_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    ["vllm.entrypoints.llm", "vllm.v1.engine.core", "vllm.v1.worker.gpu_model_runner"]
)

# For small random models, which have no tokenizer. Few sizes of graph keep the start short.
SMALL = {
    "skip_tokenizer_init": True,
    "max_model_len": 512,
    "max_num_seqs": 4,
    "kv_cache_memory_bytes": 16 << 20,
}


def _call(job, model, options, variables):
    os.environ |= {"VLLM_ENABLE_V1_MULTIPROCESSING": "0"} | variables
    from vllm import LLM

    llm = LLM(str(model), **options)
    try:
        return job(llm)
    finally:
        llm.llm_engine.engine_core.shutdown()


def run(job, model, *, devices=1, variables=None, **options):
    """Gives `job(llm)`, where `job` can be pickled, and `options` go to vLLM's `LLM`."""
    variables = {"PYACL_DEVICE_COUNT": str(devices)} | (variables or {})
    with ProcessPoolExecutor(1, _CONTEXT) as pool:
        return pool.submit(_call, job, model, SMALL | options, variables).result()


def greedy(llm, prompts, tokens=8):
    """The token numbers that follow each list of token numbers."""
    from vllm import SamplingParams

    sampling = SamplingParams(temperature=0, max_tokens=tokens, ignore_eos=True, detokenize=False)
    answers = llm.generate([{"prompt_token_ids": p} for p in prompts], sampling, use_tqdm=False)
    return [list(answer.outputs[0].token_ids) for answer in answers]


def greedy_with_operators(llm, prompts):
    """Also the names of the PyTorch operators that ran outside captured graphs."""
    import torch

    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        greedy(llm, [list(range(50))], tokens=1)
    return greedy(llm, prompts), {event.name for event in profile.events()}

"""`vllm serve` with a real model, through the OpenAI client.

This model's logits reach 36, where bfloat16 has steps of 0.25, and transformers' own best token in
bfloat16 can be that far below its best in float32. So the short case serves float16, and is judged
by float32 alone. The case with no options is judged by transformers in either type.
"""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from clients.vllm import models, servers

TOPICS = "Paris water Mozart chess bread Mars wolves glass rain tea Rome bees ink salt maps fire"
QUESTIONS = [f"Tell me about {topic}." for topic in TOPICS.split()]
GREEDY = {
    "model": models.REAL,
    "temperature": 0,
    "extra_body": {"return_token_ids": True, "ignore_eos": True},
}
OPTIONS = {"short": ["--dtype", "float16", "--max-num-seqs", "16"], "default": []}


@pytest.fixture(scope="module", params=["short", pytest.param("default", marks=pytest.mark.long)])
def case(request):
    return request.param


@pytest.fixture(scope="module")
def served(case, tmp_path_factory):
    log = tmp_path_factory.mktemp("server") / "log"
    with servers.serve(models.REAL, log, *OPTIONS[case]) as (client, server):
        yield client, server, log


@pytest.fixture(scope="module")
def worst_gap(case):
    references = [models.reference(models.REAL)]
    if case == "default":
        references.append(AutoModelForCausalLM.from_pretrained(models.REAL, dtype=torch.bfloat16))

    def measure(prompts, answers):
        return max(
            torch.stack([models.gaps(each, *pair) for each in references]).amin(0).max().item()
            for pair in zip(prompts, answers, strict=True)
        )

    return measure


def stream_chat(client, question, tokens):
    messages = [{"role": "user", "content": question}]
    return client.chat.completions.create(
        messages=messages, max_tokens=tokens, stream=True, **GREEDY
    )


def test_full_and_piecewise_graphs_were_captured(served):
    log = served[2].read_text()
    assert "(decode, FULL): 100%" in log
    assert "PIECEWISE): 100%" in log
    assert "pyacl: " not in log


def test_sixteen_completions_at_once(served, worst_gap):
    def complete(topic):
        prompt = f"The history of {topic}"
        return served[0].completions.create(prompt=prompt, max_tokens=12, **GREEDY).choices[0]

    with ThreadPoolExecutor(16) as pool:
        choices = list(pool.map(complete, TOPICS.split()))
    prompts = [choice.prompt_token_ids for choice in choices]
    answers = [choice.token_ids for choice in choices]
    assert {len(answer) for answer in answers} == {12}
    assert worst_gap(prompts, answers) < models.NEAR
    assert worst_gap(prompts[:2], answers[2:4]) > 10 * models.NEAR


def test_cancelling_one_streamed_chat_harms_no_other(served, worst_gap):
    client, all_begun = served[0], threading.Barrier(16, timeout=600)

    def chat(question):
        is_cancelled = question == QUESTIONS[5]
        with stream_chat(client, question, 4000 if is_cancelled else 24) as chunks:
            prompt, answer, text = next(chunks).prompt_token_ids, [], ""
            all_begun.wait()
            for chunk in chunks:
                answer += chunk.choices[0].token_ids
                text += chunk.choices[0].delta.content
                if is_cancelled:
                    break
        return prompt, answer, text

    with ThreadPoolExecutor(16) as pool:
        prompts, answers, texts = zip(*pool.map(chat, QUESTIONS), strict=True)
    assert [len(answer) == 24 for answer in answers] == [i != 5 for i in range(16)]
    assert worst_gap(prompts, answers) < models.NEAR
    tokenizer = AutoTokenizer.from_pretrained(models.REAL)
    assert list(texts) == tokenizer.batch_decode(answers, skip_special_tokens=True)


def test_the_sample(served):
    sample = Path(__file__).parents[3] / "samples" / "vllm" / "chat.py"
    command = [sys.executable, sample, str(served[0].base_url)]
    assert "Paris" in subprocess.run(command, check=True, capture_output=True, text=True).stdout


def test_the_cache_that_nothing_has_used_costs_no_memory(served):
    server = psutil.Process(served[1].pid)
    assert sum(p.memory_full_info().pss for p in [server, *server.children(True)]) < 4 << 30

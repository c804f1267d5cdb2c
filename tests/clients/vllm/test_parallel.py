"""Mixtures of experts, and models that are split over two devices."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from clients.vllm import engines, models, servers

pytestmark = pytest.mark.long

EXPERTS = {"num_experts": 8, "num_experts_per_tok": 2, "moe_intermediate_size": 64}
SETTINGS = {"llama": {}, "qwen3_moe": EXPERTS | {"norm_topk_prob": True}}
SPLITS = {
    "whole": {},
    "tensor": {"devices": 2, "tensor_parallel_size": 2},
    "expert": {"devices": 2, "tensor_parallel_size": 2, "enable_expert_parallel": True},
    "pipeline": {"devices": 2, "pipeline_parallel_size": 2},
}
PROMPTS = models.prompts(1, 5, 126, 200, 17)


def assert_best(folder, answers):
    reference = models.reference(folder)
    assert models.worst_gap(reference, PROMPTS, answers) < models.NEAR
    # Losing the second device's share of each feed-forward layer would have shown.
    for name, weight in reference.named_parameters():
        if "down_proj" in name:
            weight.data.chunk(2, dim=0 if "experts" in name else 1)[1].zero_()
    assert models.worst_gap(reference, PROMPTS, answers) > 2 * models.NEAR


@pytest.mark.parametrize(
    ("kind", "split", "mode"),
    [
        ("qwen3_moe", "whole", "eager"),
        ("qwen3_moe", "whole", "graphs"),
        ("qwen3_moe", "tensor", "eager"),
        ("qwen3_moe", "tensor", "graphs"),
        ("qwen3_moe", "expert", "eager"),
        ("qwen3_moe", "expert", "graphs"),
        ("llama", "tensor", "eager"),
        ("llama", "pipeline", "graphs"),
    ],
)
def test_greedy_tokens_are_the_best(kind, split, mode, tmp_path):
    folder = models.save(tmp_path, kind, **SETTINGS[kind])
    job = partial(engines.greedy, prompts=PROMPTS)
    assert_best(folder, engines.run(job, folder, enforce_eager=mode == "eager", **SPLITS[split]))


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        pytest.param("llama", "--tensor-parallel-size 2", id="tensor"),
        pytest.param(
            "qwen3_moe",
            "--data-parallel-size 2 --enable-expert-parallel --api-server-count 1",
            id="data",
        ),
    ],
)
def test_a_server_on_two_devices(kind, options, tmp_path):
    folder, log = models.save(tmp_path / "model", kind, **SETTINGS[kind]), tmp_path / "log"
    options += " --skip-tokenizer-init --max-num-seqs 4 --kv-cache-memory-bytes 16M"
    launcher = ["python", "-P", "-m", "pyacl", "run", "--devices", "2"]
    with servers.serve(folder, log, *options.split(), launcher=launcher) as (client, _):

        def complete(prompt):
            return (
                client.completions.create(
                    model=str(folder),
                    prompt=prompt,
                    max_tokens=8,
                    temperature=0,
                    extra_body={"return_token_ids": True, "ignore_eos": True},
                )
                .choices[0]
                .token_ids
            )

        with ThreadPoolExecutor(len(PROMPTS)) as pool:
            assert_best(folder, list(pool.map(complete, PROMPTS)))
    assert "(decode, FULL): 100%" in log.read_text()

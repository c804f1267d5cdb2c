"""vLLM under `pyacl run --check`."""

import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
from transformers import AutoTokenizer

from clients.vllm import models, servers
from clients.vllm.test_drafts import save_eagle

HERE = Path(__file__).parent


def checker(report):
    pyacl = [HERE.parents[2] / ".venv/bin/python", "-P", "-m", "pyacl"]
    return [*pyacl, "run", "--suppressions", HERE / "known_faults.txt", "--report", report]


def operators_checked(log):
    return int(re.search(r"; checked ([\d,]+) operators", log)[1].replace(",", ""))


@pytest.mark.long
def test_only_the_planted_mistakes_are_found(tmp_path):
    sizes = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 64}
    dense = models.save(tmp_path / "dense", "qwen3")
    experts = models.save(tmp_path / "experts", "qwen3_moe", **sizes)
    target = models.save(tmp_path / "target", "llama")
    save_eagle(eagle := tmp_path / "eagle", target)
    program = [sys.executable, "-P", HERE / "checked_engines.py", dense, experts, target, eagle]
    result = subprocess.run(
        [*checker(report := tmp_path / "report"), *program],
        env=os.environ | {"PYTHONPATH": f"{HERE.parents[1]}:{os.environ['PYTHONPATH']}"},
        capture_output=True,
        text=True,
        timeout=1800,
        check=False,
    )
    assert result.returncode == 66, result.stdout + result.stderr
    assert operators_checked(result.stderr) > 5000
    findings = list(map(json.loads, report.read_text().splitlines()))
    assert [(f["kind"], f["function"], f["accesses"][0]["call"]) for f in findings] == [
        ("stream-race", "sum_pages_in_use", "aclnnReduceSum"),
        ("uninitialized-read", "greedy", "aclnnFusedInferAttentionScoreV3"),
        ("stream-race", "compute_with_no_wait", "aclnnSearchSorted"),
    ], result.stderr
    files = [frame["file"] or "" for frame in findings[-1]["accesses"][0]["stack"]]
    assert any(file.endswith("stand_ins/pages.py") for file in files)
    assert "matched nothing" not in result.stderr


@pytest.mark.long
def test_a_server_on_a_910b_with_the_default_cache_is_clean_from_start_to_end(tmp_path):
    tokenizer = AutoTokenizer.from_pretrained(models.REAL)
    folder = models.save(tmp_path / "model", "qwen3", vocab_size=len(tokenizer), head_dim=128)
    tokenizer.save_pretrained(folder)
    report, log = tmp_path / "report", tmp_path / "log"
    options = "--max-num-seqs", "4", "--max-num-batched-tokens", "64"
    launcher = [*checker(report), "--soc", "910B"]
    with servers.serve(folder, log, *options, launcher=launcher) as (client, server):

        def chat(i):
            return client.chat.completions.create(
                model=str(folder),
                messages=[{"role": "user", "content": "Say more. " * 10 * i}],
                max_tokens=8,
                temperature=i % 2,
                presence_penalty=0.5 * (i == 3),
                logprobs=i > 3,
            )

        with ThreadPoolExecutor(6) as pool:
            assert all(answer.usage.completion_tokens for answer in pool.map(chat, range(6)))
        family = psutil.Process(server.pid).children(recursive=True)
        assert sum(process.memory_full_info().pss for process in family) < 4 << 30
    assert (server.returncode, report.read_text()) == (0, ""), log.read_text()
    assert operators_checked(log.read_text()) > 1000

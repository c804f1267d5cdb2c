"""One model on one device, in a process of its own: model_job.py JOB DEVICE.

For each line that it reads it does the job once, and prints the seconds, a number that depends on
the result, and its peak resident KiB.
"""

import resource
import sys
import time
from collections.abc import Callable
from typing import Any

import torch
import transformers

Job = Callable[[], float]


def build(name: str) -> Any:
    """Each at the width of a real model, with random weights."""
    if name == "gpt2":
        config = transformers.GPT2Config(resid_pdrop=0, embd_pdrop=0, attn_pdrop=0)
        return transformers.GPT2LMHeadModel(config)
    if name == "llama":
        config = transformers.LlamaConfig(
            hidden_size=768,
            intermediate_size=2048,
            num_hidden_layers=6,
            num_attention_heads=12,
            num_key_value_heads=4,
        )
        return transformers.LlamaForCausalLM(config)
    if name == "bert":
        config = transformers.BertConfig(hidden_dropout_prob=0, attention_probs_dropout_prob=0)
        return transformers.BertForMaskedLM(config)
    return transformers.ResNetForImageClassification(transformers.ResNetConfig(num_labels=1000))


def batch_for(name: str) -> dict[str, Any]:
    if name == "resnet":
        return {"pixel_values": torch.randn(4, 3, 224, 224), "labels": torch.arange(4)}
    tokens = torch.randint(30_000, (4, 128))
    return {"input_ids": tokens, "labels": tokens}


def prepare(job: str, device: str) -> Job:
    name, task = job.split("-")
    torch.manual_seed(0)
    model = build(name).to(device).train(task == "train")
    batch = {key: value.to(device) for key, value in batch_for(name).items()}
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5)

    def train() -> float:
        optimizer.zero_grad()
        loss = model(**batch).loss
        loss.backward()
        optimizer.step()
        return float(loss.item())

    def infer() -> float:
        with torch.no_grad():
            return float(model(**batch).loss.item())

    def generate() -> float:
        options = {"max_new_tokens": 32, "min_new_tokens": 32, "pad_token_id": 0}
        return float(model.generate(batch["input_ids"][:1, :16], **options).sum().item())

    return {"train": train, "infer": infer, "generate": generate}[task]


def main() -> None:
    job = prepare(*sys.argv[1:])
    for _ in sys.stdin:
        start = time.perf_counter()
        result = job()
        seconds = time.perf_counter() - start
        print(seconds, result, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, flush=True)


if __name__ == "__main__":
    main()

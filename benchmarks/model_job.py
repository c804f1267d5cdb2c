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

TINY_LAYERS = {"tiny": 4, "tall": 40}


def build(name: str) -> Any:
    """With random weights. All but the tiny ones have the width of a real model."""
    if name == "gpt2":
        config = transformers.GPT2Config(resid_pdrop=0, embd_pdrop=0, attn_pdrop=0)
        return transformers.GPT2LMHeadModel(config)
    if name in TINY_LAYERS:
        config = transformers.LlamaConfig(
            vocab_size=512,
            hidden_size=32,
            intermediate_size=64,
            num_hidden_layers=TINY_LAYERS[name],
            num_attention_heads=4,
        )
        return transformers.LlamaForCausalLM(config)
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
    tokens = torch.randint(512, (2, 32)) if name in TINY_LAYERS else torch.randint(30_000, (4, 128))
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

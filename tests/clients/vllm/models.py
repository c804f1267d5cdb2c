"""Small random models, and what transformers makes of them on the CPU in float32."""

import sys

import numpy as np
import torch
from transformers import AutoConfig, AutoModelForCausalLM

REAL = f"{sys.prefix}/SmolLM2-135M-Instruct"  # where ./dev downloads it
VOCABULARY = 512

# How far below the reference's best logit a greedy token may be. Near ties flip in bfloat16.
NEAR = 0.15

_SIZES = {
    "vocab_size": VOCABULARY,
    "hidden_size": 128,
    "intermediate_size": 256,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 128,  # the only size for which vllm-ascend fuses norms with rope
    "max_position_embeddings": 512,
    "initializer_range": 0.08,  # logits then spread by about 1
}


def save(folder, kind, **settings):
    """Saves a model of transformers' type `kind`, whose norms' weights differ too."""
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_config(AutoConfig.for_model(kind, **_SIZES | settings))
    for name, weight in model.named_parameters():
        if "norm" in name:
            torch.nn.init.uniform_(weight, 0.5, 1.5)
    model.bfloat16().save_pretrained(folder)
    return folder


def prompts(*lengths, seed=0):
    random = np.random.default_rng(seed)
    return [random.integers(VOCABULARY, size=length).tolist() for length in lengths]


def reference(folder):
    return AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)


@torch.inference_mode()
def logits(model, prompt, answer):
    """A row for each token of the answer, given all that came before it."""
    return model(torch.tensor([prompt + answer[:-1]])).logits[0, len(prompt) - 1 :]


def gaps(model, prompt, answer):
    """How far each token's logit is below the best at its place."""
    rows = logits(model, prompt, answer).float()
    return rows.amax(1) - rows[range(len(answer)), answer]


def worst_gap(model, prompts, answers):
    return max(gaps(model, *pair).max().item() for pair in zip(prompts, answers, strict=True))

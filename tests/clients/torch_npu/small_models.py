"""Small random models from transformers, and padded batches for them."""

import copy

import torch
import transformers

VOCABULARY = 211


def gpt2(dropout=0.0, **options):
    config = transformers.GPT2Config(
        vocab_size=VOCABULARY,
        n_positions=64,
        n_embd=64,
        n_layer=2,
        n_head=4,
        bos_token_id=0,
        eos_token_id=0,
        resid_pdrop=dropout,
        embd_pdrop=dropout,
        attn_pdrop=dropout,
    )
    return transformers.AutoModelForCausalLM.from_config(config, **options)


SIZES = {
    "vocab_size": VOCABULARY,
    "hidden_size": 64,
    "intermediate_size": 112,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
}


def llama(**options):
    config = transformers.LlamaConfig(**SIZES, num_key_value_heads=2)
    return transformers.AutoModelForCausalLM.from_config(config, **options)


def bert(**options):
    config = transformers.BertConfig(**SIZES, hidden_dropout_prob=0, attention_probs_dropout_prob=0)
    return transformers.AutoModelForMaskedLM.from_config(config, **options)


def resnet(smooth=False):
    config = transformers.ResNetConfig(
        embedding_size=16,
        hidden_sizes=[32, 64],
        depths=[2, 1],
        num_labels=10,
        hidden_act="silu" if smooth else "relu",
    )
    model = transformers.ResNetForImageClassification(config)
    if smooth:
        model.resnet.embedder.pooler = torch.nn.AvgPool2d(3, 2, 1)
    return model


def on_both(build, **options):
    """One seeded model on the CPU, and its copy on the NPU, both set to train."""
    torch.manual_seed(0)
    model = build(**options).train()
    return model, copy.deepcopy(model).to("npu")


def batch_for(build, seed=0, lengths=(23, 17, 5)):
    generator = torch.Generator().manual_seed(seed)
    if build is resnet:
        return {
            "pixel_values": torch.randn(4, 3, 40, 36, generator=generator),
            "labels": torch.randint(10, (4,), generator=generator),
        }
    tokens = torch.randint(1, VOCABULARY, (len(lengths), max(lengths)), generator=generator)
    mask = torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]
    return {
        "input_ids": tokens * mask,
        "attention_mask": mask.long(),
        "labels": tokens.masked_fill(~mask, -100),
    }


def beside(model, batch):
    return {name: value.to(model.device) for name, value in batch.items()}

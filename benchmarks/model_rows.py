"""Rows for whole models as users run them: mostly in half types, and tiny in tests.

`cpu` gets the same weights in float32 or in the model's type, whichever is quicker there.
"""

import inspect
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
import transformers

from product_rows import quickest
from torch_rows import Call, Row, product

WIDE = {"hidden_size": 896, "num_attention_heads": 14, "num_key_value_heads": 2}
WORDS, TOKENS, STEPS = 8192, 512, 16
Task = Callable[[Any, str], Call]  # for a model on a device


def decoder() -> Any:
    config = transformers.Qwen2Config(
        vocab_size=WORDS, intermediate_size=4864, num_hidden_layers=4, **WIDE
    )
    return transformers.Qwen2ForCausalLM(config)


def tiny_decoder() -> Any:
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 4}
    return transformers.LlamaForCausalLM(
        transformers.LlamaConfig(vocab_size=512, num_hidden_layers=2, **sizes)
    )


def experts() -> Any:
    sizes = {"num_experts": 16, "num_experts_per_tok": 4, "moe_intermediate_size": 512}
    config = transformers.Qwen3MoeConfig(
        vocab_size=WORDS, num_hidden_layers=3, head_dim=64, **WIDE, **sizes
    )
    return transformers.Qwen3MoeForCausalLM(config)


def vit() -> Any:
    sizes = {"hidden_size": 384, "intermediate_size": 1536, "num_attention_heads": 6}
    config = transformers.ViTConfig(num_hidden_layers=6, num_labels=100, **sizes)
    return transformers.ViTForImageClassification(config)


def mobilenet() -> Any:
    config = transformers.MobileNetV2Config(num_labels=100, classifier_dropout_prob=0.0)
    return transformers.MobileNetV2ForImageClassification(config)


def convnext() -> Any:
    config = transformers.ConvNextConfig(num_labels=100, layer_scale_init_value=0.5)
    return transformers.ConvNextForImageClassification(config)


def text(model: Any, device: str, *shape: int) -> Any:
    return torch.randint(model.config.vocab_size, shape).to(device)


def images(model: Any, device: str) -> Any:
    return torch.randn(4, 3, 224, 224).to(device, model.dtype)


def prompt(model: Any, device: str) -> Call:
    tokens = text(model, device, 1, TOKENS)
    model.requires_grad_(False)
    return lambda: model(tokens, logits_to_keep=1).logits


def decoding(rows: int, model: Any, device: str) -> Call:
    """From given tokens, so that a near tie cannot part the two sides."""
    tokens = text(model, device, rows, 64 + STEPS)
    # Releases of transformers differ in its name, and ignore a keyword that they do not know.
    name = "cache" if "cache" in inspect.signature(model.forward).parameters else "past_key_values"
    cache = getattr(model.requires_grad_(False)(tokens[:, :64], logits_to_keep=1), name)

    def decode() -> Any:
        for token in tokens[:, 64:].split(1, dim=1):
            logits = model(token, **{name: cache}).logits
            logits.argmax(-1).tolist()
        cache.crop(-STEPS)
        return logits

    return decode


def generating(model: Any, device: str) -> Call:
    lengths = {"max_new_tokens": 32, "min_new_tokens": 32}
    tokens = text(model, device, 1, 16)
    return lambda: model.generate(tokens, pad_token_id=0, **lengths)


def classifying(model: Any, device: str) -> Call:
    batch = images(model, device)
    model.requires_grad_(False)
    return lambda: model(batch).logits


def training(shape: tuple[int, int] | None, model: Any, device: str) -> Call:
    """On tokens of that shape, or on images."""
    batch = text(model, device, *shape) if shape else images(model, device)
    labels = batch if shape else torch.arange(len(batch), device=device)
    optimizer = torch.optim.AdamW(model.train().parameters(), lr=1e-5)

    def step() -> float:
        optimizer.zero_grad()
        loss = model(batch, labels=labels).loss
        loss.backward()
        optimizer.step()
        return float(loss.item())

    return step


def prepare(build: Callable[[], Any], task: Task, dtype: Any, try_half: bool, device: str) -> Call:
    def in_type(computed: Any) -> Call:
        torch.manual_seed(0)
        return task(build().to(dtype).to(device, computed).eval(), device)

    if device == "npu":
        return in_type(dtype)
    if dtype == torch.float32 or not try_half:
        return in_type(torch.float32)
    # Made anew once chosen, since timing a training step changes the weights.
    calls = {in_type(computed): computed for computed in (torch.float32, dtype)}
    return in_type(calls[quickest(*calls)])


def whole_models() -> Iterator[Row]:
    single, half, brain = torch.float32, torch.float16, torch.bfloat16
    # Without instructions for them, half types are quicker only where memory is the limit.
    is_native = {
        brain: torch.cpu._is_avx512_bf16_supported(),
        half: torch.cpu._is_amx_fp16_supported(),
    }
    weights = 4 * (2 * 896 * (896 + 128) + 3 * 896 * 4864)

    def row(name: str, floor: float, build: Any, task: Task, dtype: Any, *bound: Any) -> Row:
        limit, work = bound or (None, 0)
        try_half = is_native.get(dtype, False) or limit == "read"
        tolerance = {single: 1e-3, half: 1e-2, brain: 5e-2}[dtype]
        call = partial(prepare, build, task, dtype, try_half)
        return Row(name, floor, call, limit, work, tolerance)

    for name, dtype in ("bfloat16", brain), ("float16", half):
        title = f"Prompt of {TOKENS}, 896-wide decoder, {name}"
        yield row(title, 1.35, decoder, prompt, dtype, "fma", 2 * weights * TOKENS)
    for rows in (1, 16):
        title = f"Decoding {rows} row{'s' * (rows > 1)}, 896-wide decoder, bfloat16"
        read = 2 * (weights + WORDS * 896) * STEPS
        yield row(title, 2, decoder, partial(decoding, rows), brain, "read", read)
    on_text, on_images = partial(training, (2, 128)), partial(training, None)
    yield row("Training step, 896-wide decoder, bfloat16", 1.35, decoder, on_text, brain)
    yield row("Training step, ViT, 4 images", 1.35, vit, on_images, single)
    yield row("Training step, MobileNetV2, 4 images", 2, mobilenet, on_images, single)
    yield row(f"Prompt of {TOKENS}, 4 of 16 experts, bfloat16", 1.4, experts, prompt, brain)
    yield row("ConvNeXt-T, 4 images", 1.6, convnext, classifying, single)
    on_text = partial(training, (2, 32))
    yield row("Training step, 32-wide decoder", 0.9, tiny_decoder, on_text, single)
    yield row("Generating 32 tokens, 32-wide decoder", 0.75, tiny_decoder, generating, single)
    sizes = 1500, 1700, 1300
    name, work = "Matmul, 1500 x 1700 x 1300", 2 * 1500 * 1700 * 1300
    yield Row(name, 1, product(*sizes), "fma", work)

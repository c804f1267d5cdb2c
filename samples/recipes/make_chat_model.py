"""Writes a tiny Qwen3 with seeded weights into model/, and a set of chats for it into data/."""

import argparse
import json
from pathlib import Path

import torch
from tokenizers.pre_tokenizers import ByteLevel
from transformers import AutoConfig, AutoModelForCausalLM, Qwen2Tokenizer

ANIMALS = {
    "cat": "meow",
    "cow": "moo",
    "dog": "woof",
    "duck": "quack",
    "owl": "hoot",
    "pig": "oink",
}
QUESTIONS = ["What does the {} say?", "Be a {}.", "Speak, {}.", "You are one {}.", "Hello, {}!"]
CHAT_TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


def write_model(folder: Path, experts: int) -> None:
    tokens = [*sorted(ByteLevel.alphabet()), "<|endoftext|>", "<|im_start|>", "<|im_end|>"]
    tokenizer = Qwen2Tokenizer(
        vocab={token: number for number, token in enumerate(tokens)},
        merges=[],
        eos_token="<|im_end|>",
        extra_special_tokens=["<|im_start|>"],
        chat_template=CHAT_TEMPLATE,
    )
    tokenizer.save_pretrained(folder)

    mixture = {"num_experts": experts, "num_experts_per_tok": 2, "moe_intermediate_size": 48}
    config = AutoConfig.for_model(
        "qwen3_moe" if experts else "qwen3",
        vocab_size=len(tokenizer),
        hidden_size=128,
        intermediate_size=256,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
        head_dim=32,
        max_position_embeddings=512,
        initializer_range=0.08,
        eos_token_id=tokenizer.eos_token_id,
        pad_token_id=tokenizer.pad_token_id,
        **(mixture if experts else {}),
    )
    torch.manual_seed(0)
    AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).save_pretrained(folder)


def write_chats(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    for name, questions in ("animals", QUESTIONS[:-1]), ("animals_eval", QUESTIONS[-1:]):
        rows = [
            {"instruction": question.format(animal), "input": "", "output": f"I say {sound}."}
            for question in questions
            for animal, sound in ANIMALS.items()
        ]
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    index = {name: {"file_name": f"{name}.jsonl"} for name in ("animals", "animals_eval")}
    (folder / "dataset_info.json").write_text(json.dumps(index))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--experts", type=int, default=0, help="make it a mixture of so many")
    write_model(Path("model"), parser.parse_args().experts)
    write_chats(Path("data"))

"""The commands of LLaMA-Factory and of ms-swift, and what their checkpoints hold."""

import json
import re
from dataclasses import dataclass
from typing import ClassVar

import torch
from safetensors.torch import load_file

from clients.recipes.workspace import SAMPLES, Workspace

QUESTION = "Be a cow."


@dataclass
class Checkpoint:
    losses: list
    eval_losses: list
    gradient_norms: list
    adapter: dict
    scale: float

    @classmethod
    def read(cls, folder):
        history = json.loads((folder / "trainer_state.json").read_text())["log_history"]
        config = json.loads((folder / "adapter_config.json").read_text())
        keys = ("loss", "eval_loss", "grad_norm")
        return cls(
            *([entry[key] for entry in history if key in entry] for key in keys),
            load_file(folder / "adapter_model.safetensors"),
            config["lora_alpha"] / config["r"],
        )

    def updates(self):
        """What the adapter adds to each of the model's weights."""
        updates = {}
        for name, a in self.adapter.items():
            if layer := re.fullmatch(r"base_model\.model\.(.+)\.lora_A\.weight", name):
                b = self.adapter[name.replace("lora_A", "lora_B")]
                updates[f"{layer[1]}.weight"] = self.scale * b.double() @ a.double()
        return updates


def distance(tensors, reference):
    """The norm of all their differences, as a share of the reference's."""
    assert tensors.keys() == reference.keys()
    got, expected = (
        torch.cat([each[name].flatten() for name in reference]) for each in (tensors, reference)
    )
    return float((got - expected).norm() / expected.norm())


class Tuner(Workspace):
    """Settings replace those of the sample, under the client's own names."""

    ENVIRONMENT: ClassVar[str]
    ON_CPU: ClassVar[dict]
    VARIABLES: ClassVar[dict] = {}

    def __init__(self, folder, *model_options):
        super().__init__(folder, self.ENVIRONMENT)
        self.on_cpu("python", SAMPLES / "make_chat_model.py", *model_options)

    def train_on_cpu(self, name, **settings):
        """In float32, with none of the fused operators."""
        self.on_cpu(*self.training(output_dir=name, **settings | self.ON_CPU))
        return self.checkpoint(name)

    def train(self, name, devices=1, **settings):
        variables = self.VARIABLES
        if devices > 1:
            variables = variables | {
                "ASCEND_RT_VISIBLE_DEVICES": ",".join(map(str, range(devices))),
                "NPROC_PER_NODE": str(devices),
            }
        command = self.training(output_dir=name, **settings)
        run = self.on_npu(*command, devices=devices, variables=variables)
        assert not run.cpu_fallbacks
        return run, self.checkpoint(name)

    def checkpoint(self, name):
        saved = (self.folder / name).glob("checkpoint-*")
        return Checkpoint.read(max(saved, key=lambda path: int(path.name.split("-")[1])))


class LlamaFactory(Tuner):
    ENVIRONMENT = "LLAMA_FACTORY_VENV"
    FLOAT32: ClassVar = {"bf16": False, "infer_dtype": "float32", "flash_attn": "sdpa"}
    ON_CPU: ClassVar = FLOAT32 | {"use_cpu": True, "use_v1_kernels": False}
    EXPERTS: ClassVar = {}
    SHARDED: ClassVar = {"fsdp": "full_shard auto_wrap", "fsdp_config": "fsdp.json"}

    @staticmethod
    def real_model(path):
        return {"model_name_or_path": path, "template": "smollm2"}

    @staticmethod
    def training(**settings):
        options = [f"{name}={value}" for name, value in settings.items()]
        return ["llamafactory-cli", "train", SAMPLES / "llama_factory_train.yaml", *options]

    def merge(self):
        return self.on_npu("llamafactory-cli", "export", SAMPLES / "llama_factory_merge.yaml")

    def ask(self):
        command = ["llamafactory-cli", "chat", SAMPLES / "llama_factory_chat.yaml"]
        run = self.on_npu(*command, typed=f"{QUESTION}\nexit\n")
        return run, re.search(r"Assistant: (.*?)\n\nUser:", run.output, re.DOTALL)[1]


class Swift(Tuner):
    ENVIRONMENT = "SWIFT_VENV"
    # As in ms-swift's examples for Ascend.
    VARIABLES: ClassVar = {
        "CPU_AFFINITY_CONF": "2",
        "PYTORCH_NPU_ALLOC_CONF": "expandable_segments:True",
        "TASK_QUEUE_ENABLE": "2",
    }
    FLOAT32: ClassVar = {"torch_dtype": "float32", "attn_impl": "sdpa"}
    ON_CPU: ClassVar = FLOAT32 | {"use_cpu": True}
    EXPERTS: ClassVar = {"model_type": "qwen3_moe"}
    SHARDED: ClassVar = {"fsdp": "fsdp2", "gradient_checkpointing": False}

    @staticmethod
    def real_model(path):
        return {"model": path, "model_type": "llama", "template": "chatml"}

    @staticmethod
    def training(**settings):
        settings["lora_dropout"] = 0  # each device has its own random numbers
        options = [word for name, value in settings.items() for word in (f"--{name}", value)]
        return ["swift", "sft", SAMPLES / "swift_train.yaml", *options]

    def merge(self):
        options = ["--adapters", "adapter/checkpoint-12", "--merge_lora", "true"]
        return self.on_npu("swift", "export", *options, "--output_dir", "merged")

    def ask(self):
        options = ["--model", "merged", "--temperature", "0", "--max_new_tokens", "16"]
        options += ["--result_path", "answers.jsonl"]
        run = self.on_npu("swift", "infer", *options, typed=f"{QUESTION}\nexit\n")
        return run, json.loads((self.folder / "answers.jsonl").read_text())["response"]

"""The commands of LLaMA-Factory and of ms-swift, and what their checkpoints hold."""

import json
import os
import re
import shutil
from dataclasses import dataclass
from typing import ClassVar

import torch
from safetensors.torch import load_file
from torch.distributed.checkpoint.format_utils import dcp_to_torch_save

from clients.recipes.workspace import SAMPLES, Workspace

QUESTION = "Be a cow."
LORA_SCALE = 16 / 8  # alpha over the rank, in both samples


def read_adapter(checkpoint):
    whole = checkpoint / "adapter_model.safetensors"
    if whole.exists():
        return load_file(whole)
    dcp_to_torch_save(checkpoint / "pytorch_model_fsdp_0", checkpoint / "joined.pt")
    return torch.load(checkpoint / "joined.pt")["model"]


@dataclass
class Checkpoint:
    losses: list
    eval_losses: list
    gradient_norms: list
    adapter: dict

    @classmethod
    def read(cls, folder):
        history = json.loads((folder / "trainer_state.json").read_text())["log_history"]
        keys = ("loss", "eval_loss", "grad_norm")
        return cls(
            *([entry[key] for entry in history if key in entry] for key in keys),
            read_adapter(folder),
        )

    def updates(self):
        """What the adapter adds to each of the model's weights."""
        updates = {}
        for name, a in self.adapter.items():
            if layer := re.fullmatch(r"base_model\.model\.(.+)\.lora_A\.weight", name):
                b = self.adapter[name.replace("lora_A", "lora_B")]
                updates[f"{layer[1]}.weight"] = LORA_SCALE * b.double() @ a.double()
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
    MODEL: ClassVar[str]
    FLOAT32: ClassVar[dict]
    ON_CPU: ClassVar[dict]
    VARIABLES: ClassVar[dict] = {}

    def __init__(self, folder, *model_options):
        super().__init__(folder, self.ENVIRONMENT)
        self.on_cpu("python", SAMPLES / "make_chat_model.py", *model_options)

    def in_float32(self, **settings):
        """LLaMA-Factory trains in the type that the model names, so this gives a copy of that."""
        model = self.folder / settings.get(self.MODEL, "model")
        copy = self.folder / f"{model.name}-float32"
        if not copy.exists():
            shutil.copytree(model, copy, copy_function=os.symlink)
            config = json.loads((model / "config.json").read_text())
            config.pop("torch_dtype", None)
            (copy / "config.json").unlink()
            (copy / "config.json").write_text(json.dumps(config | {"dtype": "float32"}))
        return settings | self.FLOAT32 | {self.MODEL: copy}

    def train_on_cpu(self, name, **settings):
        """In float32, with none of the fused operators."""
        self.on_cpu(*self.training(output_dir=name, **self.in_float32(**settings), **self.ON_CPU))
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
    MODEL = "model_name_or_path"
    FLOAT32: ClassVar = {"bf16": False, "flash_attn": "sdpa"}
    ON_CPU: ClassVar = {"use_cpu": True, "use_v1_kernels": False}
    EXPERTS: ClassVar = {}
    SHARDED: ClassVar = {"fsdp": "[full_shard,auto_wrap]", "fsdp_config": "fsdp.json"}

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
    MODEL = "model"
    FLOAT32: ClassVar = {"torch_dtype": "float32", "fp16": False, "attn_impl": "sdpa"}
    ON_CPU: ClassVar = {"use_cpu": True}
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

"""Quantises a model of transformers in plain PyTorch, and saves it as vllm-ascend reads it."""

import json

import torch
from safetensors.torch import save_file
from torch import nn

STATIC, DYNAMIC = "W8A8", "W8A8_DYNAMIC"


class Linear(nn.Module):
    """Weights have a scale for each row. Inputs have one for each token, or one that is fixed."""

    def __init__(self, weight, scheme, offset=0):
        super().__init__()
        self.scheme, self.offset, self.input_scale = scheme, offset, None
        self.scale = (weight.abs().amax(1, keepdim=True) / 127).bfloat16().float()
        self.integers = (weight / self.scale).round().clamp(-127, 127)
        self.rounds_inputs = True

    def forward(self, x):
        if self.scheme == DYNAMIC:
            step = x.abs().amax(-1, keepdim=True) / 127
        else:
            # The first input sets it, so low that the largest values saturate. A power of 2 has an
            # exact reciprocal, which vllm-ascend keeps in the model's type.
            if self.input_scale is None:
                self.input_scale = (x.std() / 64).log2().round().exp2().item()
            step = self.input_scale
        if self.rounds_inputs:
            x = (((x / step).round() + self.offset).clamp(-128, 127) - self.offset) * step
        return x @ (self.integers * self.scale).T

    def tensors(self, dtype, is_modelslim):
        saved = {"weight": self.integers.to(torch.int8), "weight_scale": self.scale.to(dtype)}
        if self.scheme == STATIC:
            saved["input_scale"] = torch.tensor([self.input_scale], dtype=dtype)
        if is_modelslim:
            saved["weight_offset"] = torch.zeros_like(saved["weight_scale"])
        if is_modelslim and self.scheme == STATIC:
            both = self.scale.flatten() * self.input_scale
            saved["deq_scale"] = both.view(torch.int32).long() if dtype == torch.float16 else both
            saved["input_offset"] = torch.tensor([self.offset], dtype=torch.int8)
            saved["quant_bias"] = (-self.offset * self.integers.sum(1)).int()
        return saved


class Experts(nn.ModuleList):
    def __init__(self, stacked):
        super().__init__()
        for gate_and_up, down in zip(stacked.gate_up_proj, stacked.down_proj, strict=True):
            weights = zip(("gate", "up", "down"), (*gate_and_up.chunk(2), down), strict=True)
            self.append(nn.ModuleDict({f"{k}_proj": Linear(w, DYNAMIC) for k, w in weights}))

    def forward(self, x, chosen, weights):
        total = torch.zeros_like(x)
        for number, expert in enumerate(self):
            y = expert.down_proj(nn.functional.silu(expert.gate_proj(x)) * expert.up_proj(x))
            total += y * (weights * (chosen == number)).sum(1, keepdim=True)
        return total


@torch.no_grad()
def quantize(model, attention, mlp, *, offset=0, has_norm_biases=False):
    """Changes `model` in place, with a scheme for each part. `offset` is that of static inputs."""
    torch.manual_seed(0)
    for name, module in list(model.named_modules()):
        if name.endswith(".experts"):
            model.set_submodule(name, Experts(module))
        elif "_proj" in name and not name.endswith("kv_b_proj"):  # which vllm-ascend cannot have
            scheme = attention if "self_attn" in name else mlp
            model.set_submodule(name, Linear(module.weight, scheme, offset * (scheme == STATIC)))
        elif has_norm_biases and name.endswith(("input_layernorm", "attention_layernorm")):
            module.bias = nn.Parameter((torch.randn_like(module.weight) / 4).bfloat16().float())
            module.register_forward_hook(lambda norm, _, y: y + norm.bias)
    model(torch.arange(64)[None])
    return model


def layers(model):
    return {name: layer for name, layer in model.named_modules() if isinstance(layer, Linear)}


def _save(model, folder, dtype, settings, *, is_modelslim):
    """Gives the scheme of each tensor."""
    tensors = {name: tensor.to(dtype) for name, tensor in model.state_dict().items()}
    schemes = dict.fromkeys(tensors, "FLOAT")
    for name, layer in layers(model).items():
        for part, tensor in layer.tensors(dtype, is_modelslim).items():
            tensors[f"{name}.{part}"], schemes[f"{name}.{part}"] = tensor, layer.scheme
    save_file(tensors, folder / "model.safetensors")
    config = json.loads(model.config.to_json_string()) | settings
    config["dtype"] = str(dtype).removeprefix("torch.")
    (folder / "config.json").write_text(json.dumps(config))
    return schemes


def save_as_modelslim(model, folder, dtype=torch.bfloat16):
    schemes = _save(model, folder, dtype, {}, is_modelslim=True)
    (folder / "quant_model_description.json").write_text(json.dumps(schemes))


def save_as_compressed_tensors(model, folder):
    groups = {}
    for name, layer in layers(model).items():
        int8 = {"num_bits": 8, "type": "int", "symmetric": True}
        is_dynamic = layer.scheme == DYNAMIC
        inputs = {"strategy": "token" if is_dynamic else "tensor", "dynamic": is_dynamic}
        group = {"weights": int8 | {"strategy": "channel"}, "input_activations": int8 | inputs}
        groups.setdefault(layer.scheme, group | {"targets": []})["targets"].append(name)
    settings = {
        "quant_method": "compressed-tensors",
        "format": "int-quantized",
        "config_groups": groups,
        "ignore": ["lm_head"],
    }
    _save(model, folder, torch.bfloat16, {"quantization_config": settings}, is_modelslim=False)

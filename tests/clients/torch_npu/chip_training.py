"""Trains small models under the chip that PYACL_SOC names, and compares each with `cpu`.

The argument `jit` takes the wheel's path of single operators, and `blocks` its internal formats.
"""

import copy
import itertools
import os
import sys
import traceback

import pytest
import torch
import torch_npu
from torch import nn

STEPS = 3
SOC = os.environ["PYACL_SOC"]


class LayerNorm(nn.LayerNorm):
    """A 310B takes only float16, which autocast would widen."""

    def forward(self, x):
        if SOC != "310B" or not x.is_npu:
            return super().forward(x)
        with torch.autocast("npu", enabled=False):
            halves = self.weight.half(), self.bias.half()
            return nn.functional.layer_norm(x.half(), self.normalized_shape, *halves)


class Layer(nn.TransformerEncoderLayer):
    """need_weights avoids scaled_dot_product_attention, which a 310P and a 310B refuse."""

    def _sa_block(self, x, mask, *_, **__):
        return self.self_attn(x, x, x, attn_mask=mask, need_weights=SOC in ("310P", "310B"))[0]


class Transformer(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding, self.head = nn.Embedding(11, 32), nn.Linear(32, 5)
        self.layer = Layer(32, 2, 64, 0.0, "gelu", batch_first=True)
        self.layer.norm1, self.layer.norm2 = LayerNorm(32), LayerNorm(32)

    def forward(self, tokens):
        mask = torch.full((16, 16), -torch.inf, device=tokens.device).triu(1)
        return self.head(self.layer(self.embedding(tokens), mask).mean(1))


def mlp():
    layers = nn.Linear(12, 32), nn.GELU(), LayerNorm(32), nn.Linear(32, 5)
    return nn.Sequential(*layers), torch.randn(8, 12)


def cnn():
    layers = nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten()
    return nn.Sequential(*layers, nn.Linear(36, 5)), torch.randn(8, 3, 8, 8)


def transformer():
    return Transformer(), torch.randint(11, (8, 16))


def sgd(parameters):
    return torch.optim.SGD(parameters, 0.02, momentum=0.9)


def adamw(parameters):
    """With this eps, a gradient that is only rounding does not take a whole step."""
    return torch.optim.AdamW(parameters, 0.003, eps=1e-2)


def numbers(model):
    tensors = (each.detach().cpu().flatten() for each in model.state_dict().values())
    return [tensor for tensor in tensors if tensor.is_floating_point()]


def train(model, x, make_optimizer, scaler=None):
    optimizer, y = make_optimizer(model.parameters()), (torch.arange(8) % 5).to(x.device)
    for _ in range(STEPS + (scaler is not None)):
        optimizer.zero_grad()
        with torch.autocast("npu", torch.float16, enabled=scaler is not None):
            loss = nn.functional.cross_entropy(model(x), y)
        if scaler is None:
            loss.backward()
            optimizer.step()
        else:
            scaler.scale(loss).backward()
            scaler.step(optimizer)
            scaler.update()


def compare(make_model, make_optimizer, make_scaler):
    torch.manual_seed(0)
    reference, x = make_model()
    model, before = copy.deepcopy(reference).npu(), numbers(copy.deepcopy(reference))
    # The first scale overflows float16, so one step must be skipped, and no other.
    scaler = make_scaler and make_scaler(init_scale=2.0**30, backoff_factor=2.0**-20)
    train(reference, x, make_optimizer)
    train(model, x.npu(), make_optimizer, scaler)
    assert scaler is None or scaler.get_scale() == 2**10, scaler.get_scale()
    for name, start, found, expected in zip(
        (name for name, value in reference.state_dict().items() if value.is_floating_point()),
        before,
        numbers(model),
        numbers(reference),
        strict=True,
    ):
        if scaler is not None and "running" in name:
            continue  # the skipped step counted for these
        error, change = (found - expected).norm(), (expected - start).norm()
        bound = 0.03 * change + 1e-4 if scaler else 1e-3 * change + 1e-6
        assert error <= bound, (name, error, change)


def scaler_of_torch(**options):
    return torch.amp.GradScaler("npu", **options)


# The name, memory in MiB, cube and vector cores, and whether overflow is seen as an infinity.
PROPERTIES = {
    "910B": ("Ascend910B2", 62420, 24, 48, True),
    "A3": ("Ascend910_9382", 62740, 24, 48, True),
    "950": ("Ascend950DT_9582", 98304, 32, 64, True),
    "910A": ("Ascend910A", 32768, 32, None, False),
    "310P": ("Ascend310P3", 44280, 8, 7, False),
    "310B": ("Ascend310B4", 15609, None, None, False),
}


def check_properties(name, mib, cube, vector, has_infinities):
    found = torch.npu.get_device_properties(0)
    assert (found.name, found.total_memory) == (name, mib << 20)
    assert cube in (None, found.cube_core_num)
    assert vector in (None, found.vector_core_num)
    assert torch.npu.utils.is_support_inf_nan() == has_infinities
    cores = {"cube_core_num": found.cube_core_num, "vector_core_num": found.vector_core_num}
    assert torch.npu.get_device_limit(0) == cores


def check_what_would_be_in_blocks():
    halves = nn.Conv2d(3, 4, 3).half().npu()(torch.randn(8, 3, 8, 8).half().npu()).detach()
    torch.testing.assert_close(halves.cumsum(1).cpu(), halves.cpu().cumsum(1))
    torch.testing.assert_close(halves.cummax(1).values.cpu(), halves.cpu().cummax(1).values)


def main(options):
    if "jit" in options:
        torch.npu.set_compile_mode(jit_compile=True)
    if "blocks" in options:
        torch.npu.config.allow_internal_format = True
    scalers = None, scaler_of_torch, torch_npu.npu.amp.GradScaler
    if SOC == "310B" and not options:
        with pytest.raises(RuntimeError, match="a 310B refuses aclnnAddmm where self is float32"):
            compare(mlp, sgd, None)
    scalers = scalers[1:] if SOC == "310B" else scalers
    failures = 0
    for case in itertools.product((mlp, cnn, transformer), (sgd, adamw), scalers):
        try:
            compare(*case)
        except (AssertionError, RuntimeError):
            failures += 1
            print(*(each and each.__name__ for each in case), traceback.format_exc(-1))
    check_properties(*PROPERTIES[SOC])
    if not options:
        check_what_would_be_in_blocks()
    return failures


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

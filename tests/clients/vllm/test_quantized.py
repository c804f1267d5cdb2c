"""W8A8 models against the same quantisation in plain PyTorch on the CPU."""

from functools import partial

import pytest
import torch

from clients.vllm import deepseek, engines, models, w8a8
from clients.vllm.w8a8 import DYNAMIC, STATIC

pytestmark = pytest.mark.long

PROMPTS = models.prompts(1, 5, 126, 200, 17)
FUSED = {STATIC: "npu::npu_add_rms_norm_quant", DYNAMIC: "npu::npu_add_rms_norm_dynamic_quant"}
both_modes = pytest.mark.parametrize("is_eager", [True, False], ids=["eager", "default"])


def check(reference, folder, **options):
    """Gives the names of the operators that a prompt runs."""
    job = partial(engines.greedy_with_operators, prompts=PROMPTS)
    answers, operators = engines.run(job, folder, **options)
    gap = partial(models.worst_gap, reference, PROMPTS, answers)
    assert gap() < models.NEAR

    # Wrong models are told apart: one whose inputs do not saturate, and one with mixed-up scales.
    layers = w8a8.layers(reference).values()
    if any(layer.scheme == STATIC for layer in layers):
        for layer in layers:
            layer.rounds_inputs = False
        assert gap() > 2 * models.NEAR
    for layer in layers:
        layer.rounds_inputs, layer.scale = True, layer.scale.roll(1, 0)
    assert gap() > 2 * models.NEAR
    return operators


@both_modes
@pytest.mark.parametrize(("kind", "scheme"), [("qwen3", STATIC), ("llama", DYNAMIC)])
def test_modelslim(kind, scheme, is_eager, tmp_path):
    model = models.reference(models.save(tmp_path, kind))
    w8a8.quantize(model, scheme, scheme, offset=20, has_norm_biases=True)
    w8a8.save_as_modelslim(model, tmp_path)
    operators = check(model, tmp_path, enforce_eager=is_eager)
    assert (FUSED[scheme] in operators) != is_eager


def test_float16_has_its_scales_in_int64(tmp_path):
    model = models.reference(models.save(tmp_path, "llama"))
    w8a8.save_as_modelslim(w8a8.quantize(model, STATIC, STATIC, offset=-9), tmp_path, torch.half)
    check(model, tmp_path, enforce_eager=True)


def test_compressed_tensors(tmp_path):
    model = models.reference(models.save(tmp_path, "llama"))
    w8a8.save_as_compressed_tensors(w8a8.quantize(model, STATIC, DYNAMIC), tmp_path)
    check(model, tmp_path)


@both_modes
def test_deepseek_with_int8_experts(is_eager, tmp_path):
    model = models.reference(deepseek.save(tmp_path, "deepseek_v3"))
    w8a8.save_as_modelslim(w8a8.quantize(model, STATIC, DYNAMIC, offset=20), tmp_path)
    check(model, tmp_path, enforce_eager=is_eager, max_num_batched_tokens=96)

"""The LoRA recipes in samples/recipes give on npu what they give on the CPU, in float32."""

import json

import pytest
import torch
from safetensors.torch import load_file

from clients.recipes.tuners import QUESTION, LlamaFactory, Swift, distance

FUSED = {
    "aclnnFlashAttentionVarLenScore",
    "aclnnFlashAttentionUnpaddingScoreGrad",
    "aclnnRmsNorm",
    "aclnnRmsNormGrad",
    "aclnnRotaryPositionEmbeddingV2",
    "aclnnRotaryPositionEmbeddingGrad",
    "aclnnSwiGlu",
    "aclnnSwiGluGrad",
}

# Relative errors allowed in each loss, in each gradient's norm, and in the adapter.
BFLOAT16 = (0.005, 0.02, 0.05)
FLOAT32 = (1e-4, 1e-3, 1e-3)

ANSWER_ON_CPU = """
import sys, torch, transformers
chat = transformers.pipeline("text-generation", "merged", dtype=torch.float32, device="cpu")
result = chat([{"role": "user", "content": sys.argv[1]}], do_sample=False, max_new_tokens=16)
print(result[0]["generated_text"][-1]["content"], end="")
"""


@pytest.fixture(
    scope="module",
    params=[
        pytest.param(kind, id=name, marks=pytest.mark.xdist_group(name))
        for name, kind in [("llama_factory", LlamaFactory), ("swift", Swift)]
    ],
)
def tuner(request, tmp_path_factory):
    return request.param(tmp_path_factory.mktemp(request.param.__name__))


@pytest.fixture(scope="module")
def reference(tuner):
    checkpoint = tuner.train_on_cpu("reference")
    assert checkpoint.losses[-1] < 0.6 * checkpoint.losses[0]
    return checkpoint


@pytest.fixture(scope="module")
def trained(tuner):
    return tuner.train("adapter")


def assert_agrees(got, expected, bounds=BFLOAT16):
    def worst(*lists):
        return max(abs(a / b - 1) for a, b in zip(*lists, strict=True))

    errors = (
        max(worst(got.losses, expected.losses), worst(got.eval_losses, expected.eval_losses)),
        worst(got.gradient_norms, expected.gradient_norms),
        distance(got.updates(), expected.updates()),
    )
    print("errors: losses {:.2g}, gradients' norms {:.2g}, adapter {:.2g}".format(*errors))
    assert all(error <= bound for error, bound in zip(errors, bounds, strict=True)), errors


def test_training(trained, reference):
    run, checkpoint = trained
    assert run.operators.keys() >= FUSED
    assert_agrees(checkpoint, reference)


def test_resuming_repeats_the_last_steps_exactly(tuner, trained):
    whole_run, whole = trained
    run, resumed = tuner.train("resumed", resume_from_checkpoint="adapter/checkpoint-6")
    assert 2 * run.operators["aclnnSwiGluGrad"] == whole_run.operators["aclnnSwiGluGrad"]
    assert_agrees(resumed, whole, bounds=(0, 0, 0))


def test_merging_and_answering(tuner, trained):
    updates = trained[1].updates()
    assert tuner.merge().operators["aclnnMatmul"] >= len(updates) > 0
    base, merged = (load_file(tuner.folder / f / "model.safetensors") for f in ("model", "merged"))
    assert merged.keys() == base.keys()
    for name, weight in base.items():
        update = updates.get(name, torch.zeros(()))
        error = (merged[name].double() - weight.double() - update).abs()
        assert (error <= 2**-7 * (weight.abs() + update.abs()) + 1e-7).all(), name

    run, answer = tuner.ask()
    assert run.operators["aclnnArgMax"] >= len(answer) > 0
    assert answer == tuner.on_cpu("python", "-c", ANSWER_ON_CPU, QUESTION).output


def test_two_devices(tuner, reference):
    """Each takes one of the two batches that a single device accumulates."""
    run, checkpoint = tuner.train("two", devices=2, gradient_accumulation_steps=1)
    assert run.operators.keys() >= FUSED | {"HcclAllReduce"}
    assert_agrees(checkpoint, reference)


@pytest.mark.long
def test_sharding(tuner, reference):
    (tuner.folder / "fsdp.json").write_text(json.dumps({"fsdp_version": 2}))
    settings = tuner.SHARDED | {"gradient_accumulation_steps": 1}
    run, checkpoint = tuner.train("sharded", devices=2, **settings)
    assert run.operators["HcclReduceScatter"]
    assert_agrees(checkpoint, reference)


@pytest.mark.long
def test_experts(tuner, tmp_path):
    """In float32, since a rounding can send a token to another expert."""
    mixture = type(tuner)(tmp_path, "--experts=4")
    run, checkpoint = mixture.train("adapter", **mixture.in_float32(**tuner.EXPERTS))
    assert any(name.startswith("aclnnGroupedMatmul") for name in run.operators)
    assert_agrees(checkpoint, mixture.train_on_cpu("reference", **tuner.EXPERTS), FLOAT32)


@pytest.mark.long
def test_real_model(tuner):
    """In float32, since bfloat16 rounds away much of what a young adapter adds."""
    settings = tuner.real_model(tuner.download("HuggingFaceTB/SmolLM2-135M-Instruct"))
    settings |= {"max_steps": 3, "eval_steps": 3, "save_steps": 3, "learning_rate": 5e-4}
    settings |= {"gradient_accumulation_steps": 1}
    run, checkpoint = tuner.train("real", **tuner.in_float32(**settings))
    assert run.operators["aclnnLogSoftmaxBackward"] == settings["max_steps"]
    assert_agrees(checkpoint, tuner.train_on_cpu("real-reference", **settings), FLOAT32)

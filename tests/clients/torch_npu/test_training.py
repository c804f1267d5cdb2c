"""Whole training runs: optimisers, dropout and mixed precision."""

import contextlib

import peft
import pytest
import torch
import transformers
from small_models import batch_for, bert, beside, gpt2, llama, on_both, resnet

STEPS = 20


def adamw(parameters):
    return torch.optim.AdamW(parameters, lr=2e-3)


def sgd(parameters):
    return torch.optim.SGD(parameters, lr=0.02, momentum=0.9, weight_decay=1e-4)


def loss_curve(model, build, make_optimizer=adamw, dtype=None, scaler=None):
    optimizer = make_optimizer(model.parameters())
    scaler = scaler or torch.amp.GradScaler("cpu", enabled=False)
    losses = []
    for step in range(STEPS):
        batch = beside(model, batch_for(build, seed=step % 2))
        with torch.autocast(model.device.type, dtype) if dtype else contextlib.nullcontext():
            loss = model(**batch).loss
        optimizer.zero_grad()
        scaler.scale(loss).backward()
        scaler.unscale_(optimizer)
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        scaler.step(optimizer)
        scaler.update()
        losses.append(loss.item())
    return torch.tensor(losses)


def has_converged(losses):
    return losses[-2:].mean() < 0.85 * losses[:2].mean()


@pytest.mark.parametrize("make_optimizer", [adamw, sgd])
@pytest.mark.parametrize("build", [gpt2, llama, bert, resnet])
def test_the_loss_follows_the_cpu(build, make_optimizer):
    # Adam magnifies one flip of a ReLU or a maximum: with those, changing the weights' last bits
    # moves the CPU's own curve by 1e-2. That of the smooth model moves by under 1e-4.
    options = {"smooth": True} if (build, make_optimizer) == (resnet, adamw) else {}
    models = on_both(build, **options)
    expected, actual = (loss_curve(model, build, make_optimizer) for model in models)
    assert expected[-1] < expected[1]
    torch.testing.assert_close(actual, expected, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize(
    "make_optimizer",
    [
        lambda parameters: torch.optim.AdamW(parameters, 1e-3, fused=True),
        lambda parameters: torch.optim.SGD(parameters, 0.05, momentum=0.9, fused=True),
    ],
    ids=["adamw", "sgd"],
)
def test_fused_optimizers_follow_the_cpu(make_optimizer):
    expected, actual = (loss_curve(model, gpt2, make_optimizer) for model in on_both(gpt2))
    assert expected[-1] < expected[1]
    torch.testing.assert_close(actual, expected, rtol=1e-3, atol=1e-4)


def test_dropout_converges_and_repeats_under_one_seed():
    def run(seed):
        _, model = on_both(gpt2, dropout=0.1)
        torch.manual_seed(seed)
        return loss_curve(model, gpt2)

    losses = run(1)
    assert has_converged(losses)
    assert torch.equal(run(1), losses)
    assert not torch.equal(run(2), losses)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("build", [gpt2, llama, resnet])
def test_autocast_stays_near_float32(build, dtype):
    cpu, npu = on_both(build)
    with torch.autocast("npu", dtype), torch.no_grad():
        assert npu.eval()(**beside(npu, batch_for(build))).logits.dtype == dtype
    scaler = torch.amp.GradScaler("npu", 1024.0) if dtype == torch.float16 else None
    losses = loss_curve(npu.train(), build, dtype=dtype, scaler=scaler)
    assert has_converged(losses)
    torch.testing.assert_close(losses, loss_curve(cpu, build), rtol=0.05, atol=0.02)


def test_the_scaler_skips_steps_that_overflow():
    _, model = on_both(gpt2)
    scaler = torch.amp.GradScaler("npu", 2.0**24)
    losses = loss_curve(model, gpt2, dtype=torch.float16, scaler=scaler)
    assert scaler.get_scale() < 2.0**24
    assert losses[2] == losses[0]
    assert losses[-1] < losses[1]


@pytest.mark.parametrize("precision", ["bf16", "fp16"])
def test_trainer_with_lora(tmp_path, precision):
    def losses(**options):
        torch.manual_seed(0)
        adapters = peft.LoraConfig(r=4, target_modules="all-linear", task_type="CAUSAL_LM")
        model, batch = peft.get_peft_model(llama(), adapters), batch_for(llama)
        rows = [{name: values[row] for name, values in batch.items()} for row in range(3)]
        settings = transformers.TrainingArguments(
            tmp_path,
            num_train_epochs=4,
            learning_rate=2e-2,
            optim="adamw_torch",
            activation_checkpointing=True,
            accelerator_config={"non_blocking": True},
            eval_strategy="epoch",
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
            **options,
        )
        trainer = transformers.Trainer(model, settings, train_dataset=rows, eval_dataset=rows)
        trainer.train()
        trainer.accelerator.state._reset_state(reset_partial_state=True)
        assert model.device.type == ("cpu" if settings.use_cpu else "npu")
        history = trainer.state.log_history
        return torch.tensor([row["eval_loss"] for row in history if "eval_loss" in row])

    expected = losses(use_cpu=True)
    assert expected[-1] < 0.98 * expected[0]
    torch.testing.assert_close(losses(**{precision: True}), expected, rtol=5e-3, atol=0)

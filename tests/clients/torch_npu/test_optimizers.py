"""Fused optimisers, with the scalers and the habits of ordinary training loops."""

import copy
import gc

import pytest
import torch
import torch_npu
import transformers
from on_both import spread
from small_models import batch_for, gpt2


def model_on(device):
    torch.manual_seed(0)
    layers = torch.nn.Linear(4, 8), torch.nn.Tanh(), torch.nn.Linear(8, 2)
    return torch.nn.Sequential(*layers).to(device)


def loss_of(model, step):
    x = torch.randn(5, 4, generator=torch.Generator().manual_seed(step))
    return model(x.to(model[0].weight.device)).square().mean()


def assert_same(actual, expected):
    torch.testing.assert_close(actual, expected, check_device=False, rtol=1e-4, atol=1e-6)


def train_scaled(device, make_optimizer, scaler, *, unscales):
    """The third step overflows."""
    model = model_on(device)
    optimizer = make_optimizer(model.parameters())
    for step in range(5):
        optimizer.zero_grad()
        scaler.scale(loss_of(model, step) * (torch.inf if step == 2 else 1)).backward()
        if unscales:
            scaler.unscale_(optimizer)
        scaler.step(optimizer)
        scaler.update()
    grads = [parameter.grad for parameter in model.parameters()]
    return model.state_dict(), optimizer.state_dict()["state"], grads, scaler.get_scale()


def fused(kind, **options):
    return lambda parameters: kind(parameters, **{"lr": 0.05, "fused": True} | options)


ADAMW_CURE = pytest.mark.cure("fused-adamw-scale")


@pytest.mark.parametrize("unscales", [False, True])
@pytest.mark.parametrize(
    "make_optimizer",
    [
        pytest.param(fused(torch.optim.AdamW), marks=ADAMW_CURE, id="adamw"),
        pytest.param(
            fused(torch.optim.AdamW, amsgrad=True, maximize=True), marks=ADAMW_CURE, id="amsgrad"
        ),
        pytest.param(
            fused(torch.optim.AdamW, lr=torch.tensor(0.05)),
            marks=pytest.mark.cpu_fallback("aten::_fused_adamw_.tensor_lr"),
            id="tensor-rate",
        ),
        pytest.param(
            fused(torch.optim.Adagrad),
            marks=pytest.mark.cpu_fallback("aten::_fused_adagrad_"),
            id="adagrad",
        ),
        pytest.param(fused(torch.optim.SGD, momentum=0.9), id="sgd"),
    ],
)
def test_under_pytorchs_scaler(make_optimizer, unscales):
    actual, expected = (
        train_scaled(device, make_optimizer, torch.amp.GradScaler(device), unscales=unscales)
        for device in ("npu", "cpu")
    )
    assert_same(actual, expected)


@pytest.mark.cpu_fallback("aten::_fused_adam_", "aten::_fused_adam_.tensor_lr")
@pytest.mark.parametrize("lr", [0.05, torch.tensor(0.05)])
@pytest.mark.parametrize(
    "unscales", [pytest.param(False, marks=pytest.mark.cure("fused-adam-gradients")), True]
)
def test_adam_under_pytorchs_scaler(lr, unscales):
    test_under_pytorchs_scaler(fused(torch.optim.Adam, lr=lr), unscales)


@pytest.mark.cure("scaler-fused-step")
@pytest.mark.parametrize("unscales", [False, True])
@pytest.mark.parametrize("kind", ["AdamW", "SGD"])
def test_under_the_wheels_scaler(kind, unscales):
    make = fused(getattr(torch.optim, kind), **({"momentum": 0.9} if kind == "SGD" else {}))
    assert_same(
        train_scaled("npu", make, torch.npu.amp.GradScaler(), unscales=unscales),
        train_scaled("cpu", make, torch.amp.GradScaler("cpu"), unscales=unscales),
    )


@pytest.mark.cure("scaler-fused-step")
def test_under_the_wheels_scaler_by_its_other_name():
    from torch.npu.amp import GradScaler

    make = fused(torch.optim.AdamW)
    assert_same(
        train_scaled("npu", make, GradScaler(), unscales=False),
        train_scaled("cpu", make, torch.amp.GradScaler("cpu"), unscales=False),
    )


@pytest.mark.cure("scaler-fused-step")
def test_transformers_trainer_in_float16(tmp_path):
    def losses(**options):
        torch.manual_seed(0)
        batch = batch_for(gpt2)
        rows = [{name: values[0] for name, values in batch.items()}] * 6
        settings = transformers.TrainingArguments(
            tmp_path,
            num_train_epochs=1,
            per_device_train_batch_size=1,
            learning_rate=2e-3,
            logging_steps=1,
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
            **options,
        )
        trainer = transformers.Trainer(gpt2(), settings, train_dataset=rows)
        trainer.train()
        trainer.accelerator.state._reset_state(reset_partial_state=True)
        return torch.tensor([row["loss"] for row in trainer.state.log_history if "loss" in row])

    expected = losses(use_cpu=True)
    assert expected[-1] < 0.95 * expected[0]
    torch.testing.assert_close(losses(fp16=True), expected, rtol=5e-3, atol=0)


COMBINED_CURE = pytest.mark.cure("combined-optimizers")
COMBINED = sorted(
    name for name in dir(torch_npu.optim) if name.startswith("NpuFused") and "Base" not in name
)
PEERS = {
    "NpuFusedAdamW": (torch.optim.AdamW, {"weight_decay": 0.1}),
    "NpuFusedAdam": (torch.optim.Adam, {}),
    "NpuFusedSGD": (torch.optim.SGD, {"momentum": 0.9}),
    "NpuFusedRMSprop": (torch.optim.RMSprop, {}),
    "NpuFusedAdadelta": (torch.optim.Adadelta, {}),
}


def train(device, kind, options, before_backward, scaler=None):
    model = model_on(device)
    optimizer = kind(model.parameters(), lr=0.01, **options)
    scaler = scaler or torch.amp.GradScaler("cpu", enabled=False)
    for step in range(5):
        before_backward(model, optimizer, step)
        scaler.scale(loss_of(model, step)).backward()
        scaler.step(optimizer)
        scaler.update()
    return model.state_dict()


def zero_by_optimizer(model, optimizer, step):
    optimizer.zero_grad()


def zero_by_model(model, optimizer, step):
    model.zero_grad()


def zero_by_both(model, optimizer, step):
    model.zero_grad()
    optimizer.zero_grad()


def replace_a_weight(model, optimizer, step):
    optimizer.zero_grad()
    model[0].weight.data = model[0].weight.data.clamp(-0.3, 0.3)


def roll_back(model, optimizer, step):
    optimizer.zero_grad()
    if step == 1:
        model.saved = copy.deepcopy(optimizer.state_dict())
    if step == 3:
        optimizer.load_state_dict(model.saved)


@pytest.mark.parametrize(
    "habit",
    [
        zero_by_optimizer,
        pytest.param(zero_by_model, marks=COMBINED_CURE),
        pytest.param(zero_by_both, marks=COMBINED_CURE),
        pytest.param(replace_a_weight, marks=COMBINED_CURE),
        pytest.param(roll_back, marks=COMBINED_CURE),
    ],
)
@pytest.mark.parametrize("name", PEERS)
def test_the_wheels_optimizers_follow_pytorchs(name, habit):
    peer, options = PEERS[name]
    actual = train("npu", getattr(torch_npu.optim, name), options, habit)
    assert_same(actual, train("cpu", peer, options, habit))


def test_the_weights_outlast_the_optimizer():
    actual = train("npu", torch_npu.optim.NpuFusedSGD, {}, zero_by_optimizer)
    gc.collect()
    others = [torch.full((50,), torch.nan, device="npu") for _ in range(200)]
    addresses = {other.data_ptr() for other in others}
    assert not addresses & {weight.data_ptr() for weight in actual.values()}
    assert_same(actual, train("cpu", torch.optim.SGD, {}, zero_by_optimizer))


@COMBINED_CURE
@pytest.mark.parametrize("name", sorted(set(COMBINED) - set(PEERS)))
def test_those_with_no_peer_do_not_depend_on_who_zeroes(name):
    kind = getattr(torch_npu.optim, name)
    assert_same(train("npu", kind, {}, zero_by_model), train("npu", kind, {}, zero_by_optimizer))


@COMBINED_CURE
@pytest.mark.parametrize("make_scaler", [torch.npu.amp.GradScaler, lambda: torch.GradScaler("npu")])
def test_new_gradients_are_unscaled(make_scaler):
    actual = train("npu", torch_npu.optim.NpuFusedSGD, {}, zero_by_model, make_scaler())
    assert_same(actual, train("cpu", torch.optim.SGD, {}, zero_by_model))


@COMBINED_CURE
@pytest.mark.parametrize(("frozen_at", "words"), [(0, "its first gradient"), (2, "no gradient")])
def test_a_change_in_which_parameters_learn_is_an_error(frozen_at, words):
    def freeze(model, optimizer, step):
        model.zero_grad()
        model[0].bias.requires_grad_(step != frozen_at)

    with pytest.raises(RuntimeError, match=f"parameter 1 has {words}"):
        train("npu", torch_npu.optim.NpuFusedAdamW, {}, freeze)


def apply_adam(step, grad, state):
    numbers = 0.9**step, 0.999**step, 0.05, 0.9, 0.999, 1e-8
    torch_npu.npu_apply_adam(*numbers, grad, False, False, out=state)


def apply_adam_w(step, grad, state):
    numbers = 0.9 ** (step - 1), 0.999 ** (step - 1), 0.05, 0.1, 0.9, 0.999, 1e-8
    torch_npu.npu_apply_adam_w(*numbers, grad, None, False, False, out=state)


@pytest.mark.parametrize(
    ("dtype", "tolerance"),
    [
        (torch.float32, 1e-5),
        pytest.param(torch.float16, 4e-3, marks=pytest.mark.cure("apply-adam-halves")),
        pytest.param(torch.bfloat16, 3e-2, marks=pytest.mark.cure("apply-adam-halves")),
    ],
    ids=str,
)
@pytest.mark.parametrize(("apply", "decay"), [(apply_adam, 0), (apply_adam_w, 0.1)])
def test_the_wheels_own_steps_of_adam(apply, decay, dtype, tolerance):
    start = spread(5, 67, dtype=dtype)
    expected = start.double()
    optimizer = torch.optim.AdamW([expected], lr=0.05, weight_decay=decay)
    flat = torch.zeros(3, 5, 67, dtype=dtype, device="npu")  # views of one buffer, as in ZeRO
    flat[0] = start
    for step in (1, 2, 3):
        grad = (start * step).sin() + 2
        grad[0] = 0
        apply(step, grad.npu(), flat.unbind())
        expected.grad = grad.double()
        optimizer.step()
    torch.testing.assert_close(flat[0].cpu().double(), expected, rtol=0, atol=tolerance)

"""Settings that the wheel reads as it starts. Each process takes seconds, so each tries several."""

import pytest
import torch_npu
from programs import python

TRAIN = """
import copy, torch
torch.manual_seed(0)
nn = torch.nn
reference = nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2),
                          nn.Flatten(), nn.Linear(36, 16), nn.LayerNorm(16), nn.Linear(16, 5))
model, x, y = copy.deepcopy(reference).npu(), torch.randn(8, 3, 8, 8), torch.arange(8) % 5
scaler = torch.amp.GradScaler("npu")
optimizers = [torch.optim.SGD(each.parameters(), 0.1) for each in (reference, model)]
nn.functional.cross_entropy(reference(x), y).backward()
optimizers[0].step()
for factor in (float("inf"), 1):  # the first step must be skipped
    optimizers[1].zero_grad()
    scaler.scale(nn.functional.cross_entropy(model(x.npu()), y.npu()) * factor).backward()
    scaler.step(optimizers[1])
    scaler.update()
assert scaler.get_scale() == 2**15
for found, expected in zip(model.parameters(), reference.parameters()):
    torch.testing.assert_close(found.cpu(), expected, rtol=1e-3, atol=1e-4)
halves = model[0].half()(x.half().npu()).detach()  # which would be in blocks
torch.testing.assert_close(halves.cumsum(1).cpu(), halves.cpu().cumsum(1))
torch.testing.assert_close(halves.cummax(1).values.cpu(), halves.cpu().cummax(1).values)
"""


def succeeds(script, **variables):
    assert python("-c", script, **variables).returncode == 0


@pytest.mark.cure("internal-formats")
@pytest.mark.parametrize("soc", ["Ascend310P3", "Ascend310B1", "Ascend910A"])
def test_other_chips_train(soc):
    succeeds(TRAIN, PYACL_SOC=soc)


@pytest.mark.cure("forced-overflow-flag")
def test_a_fraction_limits_each_device_and_overflow_needs_no_flag():
    script = """
import pytest, torch
torch.ones(2).pin_memory()  # starts the wheel from C++
torch.npu.set_device(1)
assert torch.ones(2).npu().device.index == 1
for device in ("npu:1", "npu:0"):
    torch.empty(40 << 20, dtype=torch.uint8, device=device)
    with pytest.raises(torch.OutOfMemoryError):
        torch.empty(80 << 20, dtype=torch.uint8, device=device)
assert torch.npu.utils.npu_check_overflow(torch.tensor([torch.inf]).npu())
"""
    configuration = "per_process_memory_fraction:0.5"
    succeeds(
        script,
        PYTORCH_NPU_ALLOC_CONF=configuration,
        PYACL_DEVICE_MEMORY="128M",
        FORCE_OVERFLOW_CHECK="1",
    )


def test_devices_can_be_chosen_after_they_were_counted():
    script = """
import os, pytest, torch
assert torch.npu.is_available() and torch.npu.device_count() == 2
os.environ["ASCEND_RT_VISIBLE_DEVICES"] = "1"
assert torch.ones(2).npu().sum().item() == 2 and torch.npu.device_count() == 1
with pytest.raises(RuntimeError, match="107001"):
    torch.ones(2, device="npu:1")
"""
    succeeds(script)


@pytest.mark.cure("visible-devices-spaces")
def test_the_list_of_devices_may_have_spaces(monkeypatch):
    monkeypatch.setenv("ASCEND_RT_VISIBLE_DEVICES", "0, 1")
    monkeypatch.setattr(torch_npu.npu, "_cached_device_count", None)
    assert torch_npu.npu.device_count() == 2


@pytest.mark.cure("saturation")
def test_saturation_is_refused_by_name():
    result = python("-c", "import torch; torch.ones(1).npu()", INF_NAN_MODE_FORCE_DISABLE="1")
    assert "RuntimeError: pyacl does not support saturation" in result.stderr

"""Settings that the wheel reads as it starts. Each process takes seconds, so each tries several."""

from pathlib import Path

import pytest
import torch_npu
from programs import python

TRAINING = Path(__file__).with_name("chip_training.py")
LONG = pytest.mark.long


def succeeds(script, **variables):
    result = python("-c", script, **variables)
    assert result.returncode == 0, result.stderr


def trains(soc, *options):
    result = python(TRAINING, *options, PYACL_SOC=soc, PYACL_DEVICE_MEMORY="")
    assert result.returncode == 0, result.stdout


@pytest.mark.parametrize("soc", ["910B", pytest.param("A3", marks=LONG), "950"])
def test_later_chips_train(soc):
    trains(soc)


@pytest.mark.cure("internal-formats")
@pytest.mark.parametrize("soc", ["310P", "310B", pytest.param("910A", marks=LONG)])
def test_chips_with_an_overflow_flag_train(soc):
    trains(soc)


@LONG
@pytest.mark.cure("single-layer-norm", "single-where-in-place")
def test_an_older_chip_trains_on_single_operators():
    trains("910A", "jit", "blocks")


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

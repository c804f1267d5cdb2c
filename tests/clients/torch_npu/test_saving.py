"""Checkpoints that are saved while the device is busy."""

import io

import pytest
import torch
import torch_npu


@pytest.mark.cure("save-async")
def test_save_async_saves_the_values_at_its_call():
    busy, weight = torch.ones(512, 512, device="npu"), torch.zeros(4, device="npu")
    file = io.BytesIO()
    torch.mm(busy, busy)
    weight += 1
    torch_npu.utils.save_async({"weight": weight}, file, model=torch.nn.Identity())
    weight += 1
    assert torch.load(io.BytesIO(file.getvalue()))["weight"].tolist() == [1] * 4


def test_save_async_still_refuses_the_old_format():
    with pytest.raises(RuntimeError, match="not recommended"):
        torch_npu.utils.save_async({}, io.BytesIO(), _use_new_zipfile_serialization=False)

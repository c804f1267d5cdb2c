"""Autocast, the gradient scaler and overflow."""

import pytest
import torch
from torch_npu import npu

from public_calls import cases

covers = cases.of("npu")


@covers(
    """amp.autocast amp.custom_fwd amp.custom_bwd amp.common.amp_definitely_not_available
    get_amp_supported_dtype is_autocast_enabled set_autocast_enabled get_autocast_dtype
    set_autocast_dtype"""
)
def autocasting():
    class InFloat32(torch.autograd.Function):
        @staticmethod
        @npu.amp.custom_fwd(cast_inputs=torch.float32)
        def forward(context, x):
            return x @ x

        @staticmethod
        @npu.amp.custom_bwd
        def backward(context, gradient):
            return gradient * 3

    assert not npu.amp.common.amp_definitely_not_available()
    assert torch.bfloat16 in npu.get_amp_supported_dtype()
    x = torch.eye(2).npu().requires_grad_()
    with npu.amp.autocast():
        assert (x @ x).dtype == torch.float16
        y = InFloat32.apply(x.half())
    y.sum().backward()
    assert (y.dtype, x.grad.tolist()) == (torch.float32, [[3, 3]] * 2)
    npu.set_autocast_enabled(True)
    npu.set_autocast_dtype(torch.bfloat16)
    assert npu.is_autocast_enabled()
    assert (x.detach() @ x.detach()).dtype == npu.get_autocast_dtype() == torch.bfloat16


@covers(
    """amp.GradScaler amp.GradScaler.scale amp.GradScaler.unscale_ amp.GradScaler.step
    amp.GradScaler.update amp.GradScaler.state_dict amp.GradScaler.load_state_dict"""
)
def scaling():
    weight, scaler = torch.ones(2).npu().requires_grad_(), npu.amp.GradScaler(init_scale=8.0)
    optimizer = torch.optim.SGD([weight], lr=0.5)
    for factor in (1.0, torch.inf):
        optimizer.zero_grad()
        scaler.scale((weight * factor).sum()).backward()
        scaler.unscale_(optimizer)
        assert weight.grad.tolist() == [factor] * 2
        scaler.step(optimizer)
        scaler.update()
        assert weight.tolist() == [0.5] * 2
    other = npu.amp.GradScaler()
    other.load_state_dict(scaler.state_dict())
    assert other.get_scale() == 4


@covers(
    """get_npu_overflow_flag clear_npu_overflow_flag amp.sharded_grad_scaler.npu_check_overflow
    amp.GradScaler.get_npu_overflow_flag amp.GradScaler.clear_npu_overflow_flag"""
)
def a_chip_with_no_overflow_flag():
    large = torch.full((2,), 6e4).half().npu()
    assert not npu.utils.npu_check_overflow(large)
    assert npu.utils.npu_check_overflow(large + large)
    with pytest.raises(RuntimeError, match="please use npu_check_overflow"):
        npu.get_npu_overflow_flag()
    with pytest.warns(UserWarning, match="useless"):
        npu.clear_npu_overflow_flag()
    scaler = npu.amp.GradScaler
    for call in (scaler.get_npu_overflow_flag, scaler.clear_npu_overflow_flag):
        with pytest.raises(RuntimeError, match=r"overflow flag is not kept .* PYACL_SOC"):
            call()

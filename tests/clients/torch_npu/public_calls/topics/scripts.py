"""What a team's scripts run before their model."""

import contextlib
import io
import runpy

import torch
from torch_npu import npu

from public_calls import cases

covers = cases.of("npu")


@covers("utils.get_cann_version")
def collect_env_names_the_toolkit():
    with contextlib.redirect_stdout(io.StringIO()) as output:
        runpy.run_module("torch_npu.utils.collect_env", run_name="__main__")
    assert f"CANN:\n{npu.utils.get_cann_version()}" in output.getvalue()


@covers("memory_allocated")
def a_script_for_cuda_is_transferred():
    from torch_npu.contrib import transfer_to_npu  # noqa: F401

    assert torch.cuda.is_available()
    torch.cuda.set_device("cuda:1")
    torch.manual_seed(0)
    model, x = torch.nn.Linear(4, 2), torch.randn(3, 4)
    expected = model(x).detach()
    with torch.cuda.stream(torch.cuda.Stream()), torch.autocast("cuda", torch.bfloat16):
        y = model.cuda()(x.to("cuda"))
        y.sum().backward()
    torch.cuda.synchronize()
    assert (y.device, y.dtype, y.is_cuda) == (torch.device("npu:1"), torch.bfloat16, True)
    torch.testing.assert_close(y.float().cpu(), expected, rtol=0.02, atol=0.02)
    assert model.bias.grad.tolist() == [3, 3]
    assert torch.cuda.memory_allocated() == npu.memory_allocated(1) > 0

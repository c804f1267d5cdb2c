"""Run by test_compile.py, since this backend changes how the whole process traces and exits."""

import sys

import torch
from torch.nn import functional
from torch.testing import assert_close

if torch.__version__ >= "2.13":  # older wheels load it themselves
    assert "torch._dynamo" not in sys.modules, "only a program that compiles should load Dynamo"


def block(x, first_rows):
    return functional.gelu(x @ x, approximate="tanh")[:2] + first_rows


def infers(**options):
    compiled = torch.compile(block, **options)
    for size in (4, 4, 4, 5, 6, 5, 6):
        x = torch.randn(size, size)
        on_npu = x.npu()
        assert_close(compiled(on_npu, on_npu[:2]).cpu(), block(x, x[:2]))
    torch.compiler.reset()


def trains():
    compiled = torch.compile(lambda x: functional.dropout(x * x), backend="npugraph_ex")
    for _ in range(3):
        x = (torch.rand(8, 8) + 1).npu().requires_grad_()
        y = compiled(x)
        y.sum().backward()
        kept = y.cpu() != 0
        assert 0 < kept.sum() < 64
        assert_close((y.cpu(), x.grad.cpu()), (2 * kept * x.cpu() ** 2, 4 * kept * x.cpu()))


def through_torchair():
    from torch_npu.dynamo import torchair

    config = torchair.CompilerConfig()
    config.mode = "reduce-overhead"
    infers(backend=torchair.get_npu_backend(compiler_config=config))


torch.manual_seed(0)
infers(backend="npugraph_ex")
trains()
through_torchair()

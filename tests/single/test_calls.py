"""The ways to run a single operator, and to describe its operands."""

import pytest
import torch

from pyacl import api
from single.call import PLACEMENTS, split

X = torch.arange(6.0).reshape(2, 3)


@pytest.mark.parametrize("placement", PLACEMENTS)
def test_an_ordinary_operand_may_be_anywhere(call, placement):
    inputs = [call.input(X), call.input(torch.tensor(2.5), placement)]
    assert torch.equal(call.run("Mul", inputs, call.output(X)), X * 2.5)


def test_the_output_may_be_an_input(call):
    x = call.input(X)
    assert torch.equal(call.run("Add", [x, x], x), X + X)


@pytest.mark.parametrize("name", ["Execute", "CompileAndExecute", "CompileAndExecuteV2"])
def test_each_way_to_run_by_name(call, name):
    x, y = call.input(X), call.output(X)
    compiling = (api.ACL_ENGINE_SYS, api.ACL_COMPILE_SYS, None) if "Compile" in name else ()
    getattr(api, "aclop" + name)("Add", *split([x, x]), *split([y]), None, *compiling, None)
    api.aclrtSynchronizeStream(None)
    assert torch.equal(y.read(), X + X)


def test_cast_directly_and_by_handle(call):
    x, first, second = call.input(X), call.output(X.half()), call.output(X.int())
    api.aclopCast(x.desc, x.buffer, first.desc, first.buffer, 0, None)
    handle = api.aclopCreateHandleForCast(x.desc, second.desc, 0)
    api.aclopExecWithHandle(handle, [x.buffer], [second.buffer], None)
    api.aclopDestroyHandle(handle)
    api.aclrtSynchronizeStream(None)
    assert torch.equal(first.read(), X.half())
    assert torch.equal(second.read(), X.int())

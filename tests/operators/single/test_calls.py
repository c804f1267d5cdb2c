"""The ways to run a single operator, and to describe its operands."""

import pytest
import torch

from operators.single.call import PLACEMENTS, Call, Operand, split
from pyacl import AclError, api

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


def test_a_handle_keeps_its_own_descriptors_and_attributes(call):
    x, y = call.input(X), call.output(X)
    with Call() as brief:
        desc, attr = brief.desc(X.dtype, X.shape), brief.attr(value=2.0)
        api.aclopSetAttrFloat(attr, "value", 3.0)
        handle = api.aclopCreateHandle("Muls", [desc], [desc], attr)
        api.aclopSetAttrFloat(attr, "value", 5.0)
    api.aclopExecWithHandle(handle, [x.buffer], [y.buffer], None)
    api.aclopExecWithHandle(handle, [y.buffer], [y.buffer], None)
    api.aclopDestroyHandle(handle)
    api.aclrtSynchronizeStream(None)
    assert torch.equal(y.read(), X * 9)
    with pytest.raises(AclError, match="already destroyed"):
        api.aclopExecWithHandle(handle, [x.buffer], [y.buffer], None)


def test_constants_may_be_int32(call):
    inputs = [call.input(X), call.input(torch.tensor([1, 0], dtype=torch.int32), "host")]
    assert torch.equal(call.run("Transpose", inputs, call.output(X.T)), X.T)


def test_attributes_of_every_kind_that_a_type_does_not_know_are_ignored(call):
    attr = call.attr(a=True, b=1, c="text", d=[], value=2.0)
    api.aclopSetAttrDataType(attr, "e", api.ACL_INT8)
    api.aclopSetAttrListBool(attr, "f", [True, False])
    api.aclopSetAttrListFloat(attr, "g", [0.5])
    api.aclopSetAttrListDataType(attr, "h", [api.ACL_INT8])
    api.aclopSetAttrListString(attr, "i", ["one", ""])
    api.aclopSetAttrListListInt(attr, "j", [[1, 2], [], [3]])
    x = call.input(X)
    api.aclopExecuteV2("Muls", *split([x]), *split([x]), attr, None)
    api.aclrtSynchronizeStream(None)
    assert torch.equal(x.read(), X * 2)


def test_descriptors_answer_what_they_were_told(call):
    desc = call.desc(torch.float16, [2, 3], api.ACL_FORMAT_NCHW)
    assert api.aclGetTensorDescType(desc) == api.ACL_FLOAT16
    assert api.aclGetTensorDescFormat(desc) == api.ACL_FORMAT_NCHW
    assert (api.aclGetTensorDescSize(desc), api.aclGetTensorDescName(desc)) == (12, "")
    api.aclSetTensorShape(desc, [4, 5, 6])
    api.aclSetTensorFormat(desc, api.ACL_FORMAT_ND)
    api.aclSetTensorDescName(desc, "x1")
    assert (api.aclGetTensorDescNumDims(desc), api.aclGetTensorDescElementCount(desc)) == (3, 120)
    assert [api.aclGetTensorDescDim(desc, axis) for axis in range(4)] == [4, 5, 6, -1]
    assert api.aclGetTensorDescDimV2(desc, 2) == 6
    assert api.aclGetTensorDescFormat(desc) == api.ACL_FORMAT_ND
    assert api.aclGetTensorDescName(desc) == "x1"


def test_buffers_answer_what_they_were_told(call):
    buffer = call.buffer(None, 0)
    assert api.aclGetDataBufferAddr(buffer) is None
    api.aclUpdateDataBuffer(buffer, 4096, 1 << 33)
    assert (api.aclGetDataBufferAddr(buffer), api.aclGetDataBufferSizeV2(buffer)) == (4096, 1 << 33)
    assert api.aclGetDataBufferSize(buffer) == 2**32 - 1


def test_a_storage_shape_padded_with_ones_leaves_the_origin_shape_in_force(call):
    x = call.input(X)
    api.aclSetTensorFormat(x.desc, api.ACL_FORMAT_NCHW)
    api.aclSetTensorShape(x.desc, [1, 2, 3, 1])
    assert torch.equal(call.run("TransposeD", [x], call.output(X.T), perm=[1, 0]), X.T)


def test_only_the_view_of_a_storage_must_be_allocated(call):
    """torch_npu passes a view's address with the size of its whole storage."""
    values = torch.arange(1000.0)
    x = call.input(values)
    tail = Operand(x.desc, call.buffer(x.address + 990 * 4, values.nbytes))
    inputs = [tail, *(call.input(v, "host") for v in ([5], [2], 0))]
    assert torch.equal(call.run("AsStrided", inputs, call.output(values[:5])), values[990::2])
    larger = call.input(torch.zeros_like(values[:8]).reshape(2, 4))
    assert call.run("AsStrided", inputs, larger).flatten().tolist() == [*values[990::2], 0, 0, 0]


def test_view_copy_within_one_storage_reads_the_old_values(call):
    values = torch.arange(4096.0)
    x = call.input(values)
    to, source = ([call.input(v, "host") for v in ([4000], [1], start)] for start in (96, 0))
    result = call.run("ViewCopy", [x, *to, x, *source], x)
    assert torch.equal(result, torch.cat([values[:96], values[:4000]]))

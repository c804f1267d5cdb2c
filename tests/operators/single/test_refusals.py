"""Each mistake in a call gets its status, and a message that names the type and the argument."""

import contextlib

import pytest
import torch

from operators.single.call import Operand, split
from pyacl import AclError, api

X, IMAGE = torch.ones(2, 3), torch.ones(1, 1, 1, 1)
WINDOW, PLAIN = {"strides": [1] * 4, "pads": [0] * 4}, {"src_format": "ND", "dst_format": "ND"}
INPUT, OUTPUT, ATTRIBUTE, NOT_FOUND, DTYPE, FORMAT = 100021, 100022, 100023, 100024, 100026, 100027


@contextlib.contextmanager
def refused(code, text):
    with pytest.raises(AclError) as caught:
        yield
    assert (caught.value.code, text in str(caught.value)) == (code, True), str(caught.value)


@pytest.mark.parametrize(
    ("name", "inputs", "outputs", "attributes", "code", "text"),
    [
        ("Addd", [X, X], [X], {}, NOT_FOUND, '"Addd"'),
        ("Add", [X], [X], {}, INPUT, "Add: numInputs is 1; pass 2"),
        ("Add", [X, X], [X, X], {}, OUTPUT, "Add: numOutputs is 2; pass 1"),
        ("Concat", [0], [X], {}, INPUT, "numInputs is 1; pass at least 2"),
        ("Concat", [0, X], [X], {"N": 2}, ATTRIBUTE, "Concat: N is 2"),
        ("Concat", [[0, 1], X], [X], {}, INPUT, "concat_dim has 2 elements"),
        ("Add", [X, X.T], [X], {}, INPUT, "Add: x1 has the shape [2, 3] and x2 has [3, 2]"),
        ("Add", [X, X], [X.T], {}, OUTPUT, "Add: y has the shape [3, 2]"),
        ("Add", [X, X], [X.int()], {}, DTYPE, "y has dtype int32"),
        ("Cast", [X], [X], {"dst_type": api.ACL_INT32}, ATTRIBUTE, "dst_type is int32"),
        ("MatMulV2", [X, X.T], [X[:, :2]], {"offset_x": 3}, ATTRIBUTE, "offset_x is 3"),
        ("BatchMatMulV2", [X, X.T], [X[:, :2]], {"offset_x": 3}, ATTRIBUTE, "offset_x is 3"),
        ("Conv2D", [IMAGE] * 2, [IMAGE], WINDOW | {"offset_x": 3}, ATTRIBUTE, "offset_x is 3"),
        ("Conv2D", [IMAGE] * 2, [IMAGE], WINDOW | {"auto_pad": "X"}, ATTRIBUTE, 'auto_pad is "X"'),
        ("Conv2D", [IMAGE] * 2, [IMAGE], WINDOW | {"group": 2, "groups": 3}, ATTRIBUTE, "group is"),
        ("LpNormReduceV2", [X], [X[0, 0]], {"epsilon": 0.5}, ATTRIBUTE, "epsilon is 0.5"),
        ("TransData", [X], [X], PLAIN | {"groups": 2}, ATTRIBUTE, "groups is 2"),
        ("TransData", [X], [X], PLAIN | {"src_format": "NC1"}, ATTRIBUTE, 'src_format is "NC1"'),
        ("TransData", [X], [X.T], PLAIN, OUTPUT, "y has the shape [3, 2]"),
        ("Identity", [X], [X.int()], {}, DTYPE, "y has int32"),
        ("Gelu", [X.int()], [X], {}, DTYPE, "int32"),
        ("Transpose", [X, X[0, :2]], [X.T], {}, DTYPE, "perm"),
        ("Muls", [X], [X], {}, ATTRIBUTE, "Muls: the attribute value is missing"),
        ("Muls", [X], [X], {"value": "2"}, ATTRIBUTE, "AttrString; use aclopSetAttrFloat"),
        ("Muls", [X.int()], [X.int()], {"value": 0.5}, ATTRIBUTE, "value is 0.5"),
        ("ReduceSum", [X, 0], [X[0]], {"keep_dims": 0}, ATTRIBUTE, "use aclopSetAttrBool"),
        ("Log", [X], [X], {"base": 0.0}, ATTRIBUTE, "base is 0"),
        ("GatherV2", [X, [0, 1], 0], [X], {"batch_dims": 1}, ATTRIBUTE, "batch_dims is 1"),
        ("Fill", [[3, 2], X[0, 0]], [X], {}, OUTPUT, "y has the shape [2, 3]"),
        ("AsStrided", [X, [3], [3], 0], [X[0]], {}, INPUT, "leaves x"),
        ("ViewCopy", [X, [1], [1], 0] * 2, [X], {}, OUTPUT, "dst is written in place"),
        ("Abs", [torch.ones([1] * 9)], [X], {}, INPUT, "9 dimensions"),
    ],
)
def test_mistaken_call(call, name, inputs, outputs, attributes, code, text):
    outputs = [call.output(like) for like in outputs]
    with refused(code, text):
        call.launch(name, [call.input(value) for value in inputs], outputs, **attributes)
    api.aclrtSynchronizeStream(None)
    assert all(output.read().view(torch.int32).eq(-1).all() for output in outputs)


def test_mistaken_buffers(call):
    x = call.input(X)
    short = Operand(x.desc, call.buffer(x.address, 23))
    with refused(
        INPUT, "x2 has a buffer of 23 bytes, but its descriptor (float32 [2, 3]) needs 24"
    ):
        call.launch("Add", [x, short], [x])
    with refused(OUTPUT, "y has a buffer of 23 bytes"):
        call.launch("Add", [x, x], [short])
    with refused(INPUT, "x1 has a null buffer"):
        call.launch("Add", [Operand(x.desc, None), x], [x])
    with refused(INPUT, "is host memory"):
        call.launch("Add", [Operand(x.desc, call.buffer(X.data_ptr(), 24)), x], [x])
    constant = call.input(X, "const")
    api.aclSetTensorConst(constant.desc, bytes(8), 8)
    with refused(INPUT, "x2 has a buffer of 8 bytes"):
        call.launch("Add", [x, constant], [x])


def test_mistaken_descriptors(call):
    x = call.input(X)
    with refused(INPUT, "x2 is described as ACL_DT_UNDEFINED"):
        call.launch("Add", [x, Operand(call.desc(api.ACL_DT_UNDEFINED, []), None)], [x])
    with refused(OUTPUT, "y is placed on the host"):
        call.launch("Add", [x, x], [call.input(X, "host")])
    unknown = Operand(call.desc(X.dtype, [-1, 3]), x.buffer)
    api.aclopCompile("Add", [unknown.desc] * 2, [unknown.desc], None, 0, 0, None)
    with refused(INPUT, "x1 has the shape [-1, 3]"):
        call.launch("Add", [unknown, x], [x])
    with refused(api.ACL_ERROR_INVALID_PARAM, "overflows"):
        call.desc(X.dtype, [1 << 40, 1 << 40])
    api.aclSetTensorFormat(x.desc, api.ACL_FORMAT_FRACTAL_NZ)
    api.aclSetTensorShape(x.desc, [2, 1, 16, 16])
    with refused(FORMAT, "stored in format 29"):
        call.launch("Add", [x, x], [x])


def test_compiling_and_handles_check_the_call(call):
    x = call.input(X)
    with refused(ATTRIBUTE, "value is missing"):
        api.aclopCompile("Muls", [x.desc], [x.desc], None, 0, 0, None)
    with refused(NOT_FOUND, "Nothing"):
        api.aclopCreateHandle("Nothing", [x.desc], [x.desc], None)
    handle = api.aclopCreateHandle("Abs", [x.desc], [x.desc], None)
    call.callback(api.aclopDestroyHandle, handle)
    with refused(INPUT, "numInputs is 2"):
        api.aclopExecWithHandle(handle, [x.buffer] * 2, [x.buffer], None)


def test_handles_are_checked(call):
    x = call.input(X)
    stale = api.aclCreateTensorDesc(api.ACL_FLOAT, [2, 3], api.ACL_FORMAT_ND)
    api.aclDestroyTensorDesc(stale)
    with refused(api.ACL_ERROR_RT_INVALID_HANDLE, "inputDesc[1]"):
        call.launch("Add", [x, Operand(stale, x.buffer)], [x])
    with refused(api.ACL_ERROR_RT_INVALID_HANDLE, "is an aclTensorDesc; pass an aclopAttr"):
        api.aclopExecuteV2("Abs", *split([x]), *split([x]), x.desc, None)
    assert api.aclGetTensorDescType(stale) == api.ACL_DT_UNDEFINED
    api.aclDestroyTensorDesc(None)
    api.aclDestroyDataBuffer(None)
    api.aclopDestroyAttr(None)
    api.aclopDestroyHandle(None)

"""Calls ATB's functions and virtual functions with bad arguments. No header declares them."""

import ctypes
import struct
from ctypes import byref, c_float, c_int, c_uint64, c_void_p

import numpy as np

from pyacl import AclError, api
from support.toolkit import LIB

ATB = ctypes.CDLL(str(LIB / "libatb.so"))
CREATE = "_ZN3atb15CreateOperationINS_5infer{}{}ParamEEEiRKT_PPNS_9OperationE"
create_context = ATB["_ZN3atb13CreateContextEPPNS_7ContextE"]
destroy_context = ATB["_ZN3atb14DestroyContextEPNS_7ContextE"]
destroy_operation = ATB["_ZN3atb16DestroyOperationEPNS_9OperationE"]
tensor_size = ATB["_ZN3atb5Utils13GetTensorSizeERKNS_6TensorE"]
SETUP, EXECUTE = 6, 7
LINEAR = struct.pack("???xi?", True, False, False, -1, True)

# The parameters before workspaceSize: a tensor, an integer or a float.
FUNCTIONS = {
    "PagedCacheLoad": "tttttttiii",
    "FusedAddTopkDiv": "ttttiiiiiifitt",
    "SelfAttentionPrefixEncoder": "ttttttttiiift",
    "MLA": "ttttttttttifiiiitt",
    "RingMLA": "tttttttttiifiiiitt",
}


def refuses(status, words):
    message = api.aclGetRecentErrMsg() or ""
    assert status != 0, words
    assert words in message, (words, message)


def create(kind, param, operation):
    return ATB[CREATE.format(len(kind) + len("Param"), kind)](param, operation)


def created(kind, param):
    operation = c_void_p()
    assert create(kind, param.ljust(80, b"\0"), byref(operation)) == 0
    return operation


def method(instance, slot):
    table = ctypes.cast(instance, ctypes.POINTER(ctypes.POINTER(c_void_p)))[0]
    return ctypes.CFUNCTYPE(c_int, *[c_void_p] * 5)(table[slot])


def tensor(address, shape, dtype=0, form=2, rank=None, size=2**40):
    dims = [*shape, *[0] * (8 - len(shape))]
    return struct.pack("ii8qQQQQ", dtype, form, *dims, rank or len(shape), address, 0, size)


def pack(inputs, outputs):
    lists = (struct.pack("QQ", 0, len(each)) + b"".join(each) for each in (inputs, outputs))
    return b"".join(each.ljust(6784, b"\0") for each in lists)


def try_creation(context):
    refuses(create_context(None), "context is null")
    assert tensor_size(tensor(0, [3, 5])) == 60
    refuses(tensor_size(None) == 0, "tensor is null")
    refuses(tensor_size(tensor(0, [3], rank=9)) == 0, "9 dimensions")
    kinds = "Linear Rope ReshapeAndCache Elewise RmsNorm GroupTopk PagedAttention SelfAttention"
    for kind in kinds.split():
        refuses(create(kind, None, byref(c_void_p())), "param is null")
        refuses(create(kind, c_void_p(64), byref(c_void_p())), "at param")
        refuses(create(kind, bytes(80), None), "operation is null")
        operation = created(kind, b"\x7f" * 80)
        setup = method(operation, SETUP)
        refuses(setup(operation, pack([], []), byref(c_uint64()), context, 0), "not implemented")
        refuses(method(operation, 3)(operation, 0, 0, 0, 0), "not implemented")
        refuses(destroy_context(operation), "not a live atb::Context")
        assert destroy_operation(operation) == 0
        refuses(destroy_operation(operation), "not a live atb::Operation")
        refuses(setup(operation, None, None, context, 0), "not a live atb::Operation")


def try_linear(context, memory):
    operation, size = created("Linear", LINEAR), c_uint64()
    setup, execute = method(operation, SETUP), method(operation, EXECUTE)
    x, total = tensor(memory, [2, 2]), tensor(memory + 64, [2, 2])
    good = pack([x, x, total], [total])
    for bad, words in {
        tensor(0, [2, 2]): "x has no device memory",
        tensor(64, [2, 2]): "x ",
        tensor(memory, [2**20, 2]): "x ",
        tensor(memory, [2**62, 2**62]): "x ",
        tensor(memory, [-1, 2]): "x ",
        tensor(memory, [3, 2]): "x ",
        tensor(memory, [2, 2], rank=2**63): "dimensions",
        tensor(memory, [2, 2], dtype=-1): "x is null",
        tensor(memory, [2, 2], dtype=777): "777",
        tensor(memory, [2, 2], dtype=api.ACL_INT32): "int32",
        tensor(memory, [2, 2], form=777): "777",
        tensor(memory, [2, 2], form=api.ACL_FORMAT_FRACTAL_NZ): "blocked",
        tensor(memory, [2, 2], size=15): "15 bytes",
    }.items():
        refuses(setup(operation, pack([bad, x, total], [total]), byref(size), context, 0), words)
    refuses(setup(operation, pack([x, x, total], [x]), byref(size), context, 0), "in place")
    refuses(setup(operation, pack([x], [total]), byref(size), context, 0), "1 inputs")
    refuses(setup(operation, None, byref(size), context, 0), "variantPack is null")
    refuses(setup(operation, good, None, context, 0), "workspaceSize is null")
    refuses(setup(operation, good, byref(size), 64, 0), "not a live atb::Context")

    assert setup(operation, good, byref(size), context, 0) == 0
    workspace = api.aclrtMalloc(size.value + 1, 0)
    assert execute(operation, good, workspace, size.value, context) == 0
    api.aclrtSynchronizeStream(None)
    result = np.zeros(4, np.float32)
    api.aclrtMemcpy(result, 16, memory + 64, 16, api.ACL_MEMCPY_DEVICE_TO_HOST)
    assert result.tolist() == [3] * 4

    # torch_npu drops this status, so the next wait must fail too.
    refuses(execute(operation, good, workspace, size.value - 1, context), "workspaceSize is")
    try:
        api.aclrtSynchronizeStream(None)
    except AclError as error:
        refuses("workspaceSize is" in str(error), "")
    else:
        raise AssertionError("the stream did not fail")
    assert destroy_operation(operation) == 0


def try_functions(context, memory):
    valid = api.aclCreateTensor([2, 2], api.ACL_FLOAT, None, 0, api.ACL_FORMAT_ND, [2, 2], memory)
    for name, letters in FUNCTIONS.items():
        plan, launch = ATB[f"Atb{name}GetWorkspaceSize"], ATB[f"Atb{name}"]
        size, operation = c_uint64(), c_void_p()
        for handle, words in {0: "is null", 64: "aclTensor", valid: name}.items():
            values = {"t": c_void_p(handle), "i": c_uint64(1), "f": c_float(1)}
            arguments = [values[letter] for letter in letters]
            refuses(plan(*arguments, byref(size), byref(operation), context), words)
        refuses(plan(*arguments, None, byref(operation), context), "workspaceSize is null")
        refuses(plan(*arguments, byref(size), None, context), "operation is null")
        refuses(plan(*arguments, byref(size), byref(operation), None), "context is null")
        assert not operation
        refuses(launch(None, size, None, context), "operation is null")
        other = created("Linear", LINEAR)
        refuses(launch(None, size, other, context), "has no plan")
        assert destroy_operation(other) == 0


def main():
    context = c_void_p()
    assert create_context(byref(context)) == 0
    try_creation(context)
    api.aclInit(None)
    api.aclrtSetDevice(0)
    memory = api.aclrtMalloc(128, 0)
    api.aclrtMemcpy(memory, 128, np.ones(32, np.float32), 128, api.ACL_MEMCPY_HOST_TO_DEVICE)
    try_functions(context, memory)
    try_linear(context, memory)
    api.aclFinalize()
    assert destroy_context(context) == 0


if __name__ == "__main__":
    main()

"""python planner.py < CALLS: plans each [operator, [[type, value], ...]] with no memory behind it,
and prints the statuses and messages as JSON."""

import json
import sys

import pyacl
from pyacl import api

ACL_NAMES = {"float32": "FLOAT", "float64": "DOUBLE", "bfloat16": "BF16"}


def dtype(name):
    return getattr(api, "ACL_" + ACL_NAMES.get(name, name.upper()))


def tensor(value):
    name, shape, form, strides = value
    return api.aclCreateTensor(shape, dtype(name), strides, 0, form, shape, None)


def scalar(value):
    return api.aclCreateScalar(float(value), api.ACL_DOUBLE)


MAKERS = {
    "Tensor": tensor,
    "TensorList": lambda values: api.aclCreateTensorList([tensor(each) for each in values]),
    "Scalar": scalar,
    "ScalarList": lambda values: api.aclCreateScalarList([scalar(each) for each in values]),
    "IntArray": api.aclCreateIntArray,
    "FloatArray": api.aclCreateFloatArray,
    "BoolArray": lambda values: api.aclCreateBoolArray([bool(each) for each in values]),
    "DType": dtype,
    "bool": bool,
}


def plan(operator, arguments):
    given = [
        MAKERS.get(kind, lambda same: same)(value)
        if value is not None
        else {"DType": api.ACL_DT_UNDEFINED}.get(kind)
        for kind, value in arguments
    ]
    try:
        getattr(api, f"{operator}GetWorkspaceSize")(*given)
    except pyacl.AclError as error:
        return error.code, error.message
    return 0, ""


api.aclInit(None)
api.aclrtSetDevice(0)
json.dump([plan(*call) for call in json.load(sys.stdin)], sys.stdout)

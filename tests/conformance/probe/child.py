"""Loads one installation, and answers a line of JSON with another: child.py ROOT.

It plans operators and launches none. It needs no header, and only calls that PyTorch makes.
"""

import ctypes as c
import json
import math
import os
import sys

ROOM = 256 << 20
ALIGNMENT = 512
NUMBERS = {
    "bool": c.c_bool, "int8_t": c.c_int8, "int32_t": c.c_int32, "int64_t": c.c_int64,
    "uint64_t": c.c_uint64, "float": c.c_float, "double": c.c_double,
}  # fmt: skip
ARRAYS = {"IntArray": c.c_int64, "FloatArray": c.c_float, "BoolArray": c.c_bool}
SCALARS = {bool: (c.c_bool, 12), int: (c.c_int64, 9), float: (c.c_double, 11)}

# Each one's aclDataType and size.
TYPES = {
    "float32": (0, 4), "float16": (1, 2), "int8": (2, 1), "int32": (3, 4), "uint8": (4, 1),
    "int16": (6, 2), "uint16": (7, 2), "uint32": (8, 4), "int64": (9, 8), "uint64": (10, 8),
    "float64": (11, 8), "bool": (12, 1), "complex64": (16, 8), "complex128": (17, 16),
    "bfloat16": (27, 2), "complex32": (33, 4), "float8_e5m2": (35, 1), "float8_e4m3fn": (36, 1),
}  # fmt: skip

# As PyTorch labels a tensor: NCL, NCHW or NCDHW by its rank, or else ND.
FORMATS = {3: 47, 4: 0, 5: 30}


def array(kind, values):
    return (kind * len(values))(*values), c.c_uint64(len(values))


class Installation:
    def __init__(self, root):
        names = "ascendcl", "nnopbase", "opapi"
        self.acl, self.base, self.operators = (
            c.CDLL(f"{root}/lib64/lib{name}.so", c.RTLD_GLOBAL) for name in names
        )
        self.acl.aclGetRecentErrMsg.restype = self.acl.aclrtGetSocName.restype = c.c_char_p
        self.memory, self.used, self.made = c.c_void_p(), 0, []
        self.require("aclInit", None)
        self.require("aclrtSetDevice", 0)
        self.require("aclrtMalloc", c.byref(self.memory), c.c_size_t(ROOM), 0)

    def message(self):
        return (self.acl.aclGetRecentErrMsg() or b"").decode(errors="replace")

    def require(self, call, *arguments):
        if status := getattr(self.acl, call)(*arguments):
            raise OSError(f"{call} gave {status}: {self.message()}")

    def answer_of(self, call, result, *arguments):
        """None if this toolkit is too old to say."""
        function = getattr(self.acl, call, None)
        return result.value if function and function(*arguments, c.byref(result)) == 0 else None

    def profile(self):
        total = self.answer_of("aclrtGetMemInfo", c.c_size_t(), 1, c.byref(c.c_size_t()))
        cube, vector, cache = (
            self.answer_of("aclGetDeviceCapability", c.c_int64(), 0, kind) for kind in range(3)
        )
        infinite = self.answer_of("aclGetCannAttribute", c.c_int32(), 0)
        version = self.answer_of("aclsysGetCANNVersion", c.create_string_buffer(4096), 0)
        return {
            "soc": self.acl.aclrtGetSocName().decode(),
            "toolkit": version.decode() if version else "-",
            "memory_mib": total and total >> 20,
            "cube_cores": cube,
            "vector_cores": vector,
            "l2_mib": cache and cache >> 20,
            "overflow": {0: "flag", 1: "infinity"}.get(infinite),
        }

    def create(self, kind, *arguments, is_member=False):
        function = getattr(self.base, f"aclCreate{kind}")
        function.restype = c.c_void_p
        handle = c.c_void_p(function(*arguments))
        if not is_member:
            self.made.append((kind, handle))
        return handle

    def tensor(self, value, is_member):
        shape, (number, size) = value["shape"], TYPES[value["dtype"]]
        gap = 2 if value.get("has_gaps") else 1
        strides = [gap * math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
        address, count = self.memory.value + self.used, gap * math.prod(shape)
        self.used += (count * size // ALIGNMENT + 1) * ALIGNMENT
        if self.used > ROOM:
            raise MemoryError(f"the call's tensors take more than {ROOM} bytes")
        view = *array(c.c_int64, shape), number, array(c.c_int64, strides)[0], c.c_int64(0)
        storage = FORMATS.get(len(shape), 2), *array(c.c_int64, [count]), c.c_void_p(address)
        return self.create("Tensor", *view, *storage, is_member=is_member)

    def convert(self, kind, value, *, is_member=False):
        if kind in NUMBERS:
            return NUMBERS[kind](value or 0)
        if kind == "DType":
            return c.c_int(value if isinstance(value, int) else TYPES.get(value, (-1,))[0])
        if value is None:
            return c.c_void_p()
        if kind == "String":
            return c.create_string_buffer(value.encode())
        if kind == "Tensor":
            return self.tensor(value, is_member)
        if kind == "Scalar":
            cell, number = SCALARS[type(value)]
            return self.create(kind, c.byref(cell(value)), number, is_member=is_member)
        if kind in ARRAYS:
            return self.create(kind, *array(ARRAYS[kind], value))
        members = [self.convert(kind.removesuffix("List"), v, is_member=True) for v in value]
        return self.create(kind, *array(c.c_void_p, members))

    def plan(self, operator, arguments):
        """The executor is left as it is: on a chip, only its launch is sure to end it safely."""
        function = getattr(self.operators, f"{operator}GetWorkspaceSize", None)
        if function is None:
            return {"ending": "absent"}
        self.used = 0
        given = [self.convert(kind, value) for kind, value in arguments]
        status = function(*given, c.byref(c.c_uint64()), c.byref(c.c_void_p()))
        message = self.message() if status else ""
        while self.made:
            kind, handle = self.made.pop()
            getattr(self.base, f"aclDestroy{kind}")(handle)
        return {"ending": "refused" if status else "accepted", "status": status, "message": message}


def main(root):
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # a toolkit may log there
    try:
        installation = Installation(root)
    except OSError as error:
        print(json.dumps({"error": str(error)}), file=answers, flush=True)
        return
    print(json.dumps(installation.profile()), file=answers, flush=True)
    for line in sys.stdin:
        print(json.dumps(installation.plan(*json.loads(line))), file=answers, flush=True)


if __name__ == "__main__":
    main(sys.argv[1])

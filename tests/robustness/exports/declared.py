"""What the public headers declare, and calls to it with nothing in between."""

import ctypes
import re
from fnmatch import fnmatchcase

from generate import LIBACL, public_headers
from prototypes import read_functions
from pyacl import api
from python_types import STRING, Types, without_comments
from spec import load_operators
from support.toolkit import LIB

OPERATORS = load_operators(LIBACL / "ops")
_TEXT = "\n".join(text for path, text in public_headers(OPERATORS).items() if path.endswith(".h"))
_TYPES = Types(_TEXT)
_PHASES = {
    name + end
    for op in OPERATORS
    for name in op.symbols
    for end in ("", "GetWorkspaceSize", "GetMaxWorkspaceSize")
}

ENUMS = set(re.findall(r"typedef enum (\w+)", without_comments(_TEXT)))

# test_operators.py has the operators. One is here too, for what needs a process of its own.
FUNCTIONS = {
    function.name: function
    for function in read_functions(_TEXT)
    if function.name not in _PHASES or function.name in ("aclnnAbs", "aclnnAbsGetWorkspaceSize")
}

LIBRARY = ctypes.CDLL(str(LIB / "libascendcl.so"))


class _EventHandle(ctypes.Structure):
    _fields_ = (("words", ctypes.c_uint64 * (api.ACL_IPC_EVENT_HANDLE_SIZE // 8)),)


def base_type(c_type):
    return re.sub(r"\bconst\b|[ *]", "", c_type)


def form_of(parameter):
    """One of "value" (a number, handle or address), "string", "array" and "out"."""
    value, stars = _TYPES.resolve(parameter.type)
    if stars == 0:
        return "string" if value == STRING else "value"
    if value.is_handle or value == STRING:
        is_read = parameter.type.endswith(("const *", "const HcclComm *"))
        return "array" if is_read else "out"
    return "array" if "const" in parameter.type else "out"


def _ctype(c_type, stars_removed=0):
    value, stars = _TYPES.resolve(c_type)
    if stars > stars_removed or value.is_handle or value == STRING:
        return ctypes.c_uint64
    if value.python == "bytes":
        return _EventHandle
    return getattr(ctypes, "c_" + re.sub(r"(?<=\d)_t", "", value.lowered))


def lookup(table, function, parameter):
    """The first entry whose key has a pattern for `call.parameter`, or for the parameter's type."""
    subjects = f"{function.name}.{parameter.name}", base_type(parameter.type)
    for key, entry in table.items():
        if any(fnmatchcase(subjects["." not in word], word) for word in key.split()):
            return entry
    return None


def is_among(name, patterns):
    return any(fnmatchcase(name, pattern) for pattern in patterns.split())


class Caller:
    """Calls one function with Python values, and keeps the host memory that it is given."""

    def __init__(self, function):
        self.function = function
        self.memory = []
        result = None if function.result.strip() == "void" else _ctype(function.result)
        signature = ctypes.CFUNCTYPE(result, *(_ctype(p.type) for p in function.parameters))
        self._call = signature((function.name, LIBRARY))

    def _keep(self, memory):
        self.memory.append(memory)
        return ctypes.addressof(memory)

    def lower(self, value, c_type):
        """None is null. A str, a list or a bytearray is put in host memory."""
        if c_type.strip() == "aclrtIpcEventHandle":
            return _EventHandle.from_buffer_copy(value or bytes(ctypes.sizeof(_EventHandle)))
        if isinstance(value, str):
            value = bytearray(value.encode(errors="surrogateescape") + b"\0")
        if isinstance(value, bytearray):
            return self._keep((ctypes.c_char * len(value)).from_buffer(value))
        if isinstance(value, list):
            items = [self.lower(item, "int64_t *") for item in value]
            return self._keep((_ctype(c_type, 1) * len(items))(*items))
        return 0 if value is None else value

    def lower_all(self, values):
        return {p.name: self.lower(values[p.name], p.type) for p in self.function.parameters}

    def __call__(self, lowered):
        """The result, and the message if this call left one."""
        api.aclGetRecentErrMsg()
        result = self._call(*lowered.values())
        return result, api.aclGetRecentErrMsg() or ""

"""Runs an operator through the C API on copies of PyTorch tensors, in guarded device buffers.

The spec only says how to pass each argument. What to expect never comes from it.
"""

import contextlib
import ctypes
import functools
from dataclasses import dataclass

import torch

from pyacl import AclError, api
from spec import load_operators
from support.toolkit import ROOT, SANITIZER

OPERATORS = {op.name: op for op in load_operators(ROOT / "libacl" / "ops")}

ACL_DTYPES = {
    torch.bool: api.ACL_BOOL,
    torch.uint8: api.ACL_UINT8,
    torch.int8: api.ACL_INT8,
    torch.uint16: api.ACL_UINT16,
    torch.int16: api.ACL_INT16,
    torch.uint32: api.ACL_UINT32,
    torch.int32: api.ACL_INT32,
    torch.uint64: api.ACL_UINT64,
    torch.int64: api.ACL_INT64,
    torch.float16: api.ACL_FLOAT16,
    torch.bfloat16: api.ACL_BF16,
    torch.float32: api.ACL_FLOAT,
    torch.float64: api.ACL_DOUBLE,
    torch.float8_e5m2: api.ACL_FLOAT8_E5M2,
    torch.float8_e4m3fn: api.ACL_FLOAT8_E4M3FN,
    torch.complex32: api.ACL_COMPLEX32,
    torch.complex64: api.ACL_COMPLEX64,
    torch.complex128: api.ACL_COMPLEX128,
}
SCALAR_DTYPES = {
    bool: api.ACL_BOOL,
    int: api.ACL_INT64,
    float: api.ACL_DOUBLE,
    complex: api.ACL_COMPLEX128,
}
LAYOUTS = ("contiguous", "transposed", "spaced")
GUARD_BYTES = 128
FILLER = 0xFF  # NaN in every floating type, so that reading what was never written shows
PROCESS = ctypes.CDLL(None)


def start():
    """Gives this thread a context on device 0."""
    try:
        api.aclInit(None)
    except AclError as error:
        if error.code != api.ACL_ERROR_REPEAT_INITIALIZE:
            raise
    api.aclrtSetDevice(0)


ALONE = "alone"  # the name of a communicator of one rank, for the operators that take one


def provide_group(name):
    """Makes that communicator when it is first named."""
    if name == ALONE:
        _join_alone()


@functools.cache
def _join_alone():
    api.HcclCommInitRootInfoConfig(1, api.HcclGetRootInfo(), 0, ALONE)


def strides_for(shape, layout):
    """Row-major; column-major; channels last; or row-major with gaps after elements and rows."""
    if layout == "channels_last" and len(shape) > 2:
        first, *inner, channels = strides_for((shape[0], *shape[2:], shape[1]), "contiguous")
        return [first, channels, *inner]
    strides = [0] * len(shape)
    step = 2 if layout == "spaced" else 1
    for axis in range(len(shape)) if layout == "transposed" else reversed(range(len(shape))):
        strides[axis] = step
        step = step * max(shape[axis], 1) + (layout == "spaced")
    return strides


class Buffer:
    """Device memory that holds one view between guard bytes.

    In the layout "reversed", the device has the host's image back to front, so all strides are
    negative.
    """

    def __init__(self, cleanup, shape, dtype, layout, value=None):
        self.shape, self.dtype = tuple(shape), dtype
        self.strides = strides_for(shape, layout)
        self.is_reversed = layout == "reversed"
        self.offset = GUARD_BYTES // dtype.itemsize + (layout != "contiguous")
        span = sum(max(n - 1, 0) * s for n, s in zip(shape, self.strides, strict=True)) + 1
        self.size = (self.offset + span) * dtype.itemsize + GUARD_BYTES
        self.uploaded = torch.full((self.size,), FILLER, dtype=torch.uint8)
        if value is not None:
            self.view(self.uploaded).copy_(value.detach())
        self.address = api.aclrtMalloc(self.size, api.ACL_MEM_MALLOC_HUGE_FIRST)
        cleanup.callback(api.aclrtFree, self.address)
        cleanup.callback(self._mark_guards, "unpoison")
        image = self._mirrored(self.uploaded)
        self._copy(self.address, image.data_ptr(), api.ACL_MEMCPY_HOST_TO_DEVICE)
        self._mark_guards("poison")

    @property
    def start(self):
        """The first address past the guard bytes."""
        return self.address + self.offset * self.dtype.itemsize

    def _mark_guards(self, verb):
        """Under the address sanitizer, a guard byte may not even be read."""
        if SANITIZER == "address":
            mark = getattr(PROCESS, f"__asan_{verb}_memory_region")
            for offset in 0, self.size - GUARD_BYTES:
                mark(ctypes.c_void_p(self.address + offset), ctypes.c_size_t(GUARD_BYTES))

    def _copy(self, to, source, kind):
        api.aclrtMemcpy(to, self.size, source, self.size, kind)

    def _mirrored(self, image):
        return image.view(-1, self.dtype.itemsize).flip(0).flatten() if self.is_reversed else image

    def view(self, image):
        return image.view(self.dtype).as_strided(self.shape, self.strides, self.offset)

    def describe(self):
        storage = [self.size // self.dtype.itemsize]
        strides, offset = self.strides, self.offset
        if self.is_reversed:
            strides, offset = [-stride for stride in strides], storage[0] - 1 - offset
        view = self.shape, ACL_DTYPES[self.dtype], strides, offset
        return api.aclCreateTensor(*view, api.ACL_FORMAT_ND, storage, self.address)

    def read(self, name, written):
        """The view's values, having checked that no other byte changed."""
        self._mark_guards("unpoison")
        image = torch.empty_like(self.uploaded)
        self._copy(image.data_ptr(), self.address, api.ACL_MEMCPY_DEVICE_TO_HOST)
        image = self._mirrored(image)
        allowed = self.uploaded.clone()
        if written:
            size = self.dtype.itemsize
            geometry = (*self.shape, size), (*(s * size for s in self.strides), 1)
            allowed.as_strided(*geometry, self.offset * size).copy_(
                image.as_strided(*geometry, self.offset * size)
            )
        assert torch.equal(image, allowed), f"bytes of {name} changed that must not"
        return self.view(image)


@dataclass
class Pending:
    """An output whose shape and type the operator must find; `run` gives them back."""


class _Call:
    def __init__(self, cleanup, layout):
        self.cleanup, self.layout = cleanup, layout

    def tensor(self, argument, value):
        """A descriptor, and a function that reads the result."""
        if value is None:
            return None, lambda: None
        if isinstance(value, Pending):
            handle = api.pyaclCreatePendingTensor(api.ACL_DT_UNDEFINED)
            return handle, lambda: (tuple(api.aclGetViewShape(handle)), api.aclGetDataType(handle))
        contents = value if argument.role != "out" else None
        buffer = Buffer(self.cleanup, value.shape, value.dtype, self.layout, contents)
        return buffer.describe(), lambda: buffer.read(argument.name, argument.role != "in")

    def own(self, handle, kind):
        self.cleanup.callback(getattr(api, f"aclDestroy{kind}"), handle)
        return handle

    def convert(self, argument, value):
        kind = argument.type
        if kind == "Tensor":
            handle, read = self.tensor(argument, value)
            return self.own(handle, kind), read
        if kind == "TensorList" and value is not None:
            members = [self.tensor(argument, member) for member in value]
            handle = api.aclCreateTensorList([member for member, _ in members])
            return self.own(handle, kind), lambda: [read() for _, read in members]
        if kind == "DType":
            value = ACL_DTYPES.get(value, api.ACL_DT_UNDEFINED)
        elif kind == "String":
            provide_group(value)
        elif value is not None and kind == "Scalar":
            value = self.own(_scalar(value), kind)
        elif value is not None and kind.endswith(("Array", "List")):
            items = [_scalar(item) for item in value] if kind == "ScalarList" else list(value)
            value = self.own(getattr(api, f"aclCreate{kind}")(items), kind)
        return value, lambda: None


def _scalar(value):
    return api.aclCreateScalar(value, SCALAR_DTYPES[type(value)])


def _launch(name, size, executor, cleanup):
    workspace = None
    if size > 0:
        workspace = Buffer(cleanup, [size], torch.uint8, "contiguous")
    address = workspace and workspace.start
    getattr(api, f"aclnn{name}")(address, size, executor, None)
    api.aclrtSynchronizeStream(None)
    if workspace:
        workspace.read("the workspace's surroundings", written=True)


def run(name, *values, layout="contiguous", launch=True):
    """Calls aclnn<name> with one value for each argument, and gives those that it writes.

    The tensor given for a pure output lends only its shape and type.
    """
    arguments = OPERATORS[name].arguments
    with contextlib.ExitStack() as cleanup:
        call = _Call(cleanup, layout)
        passed = [call.convert(*pair) for pair in zip(arguments, values, strict=True)]
        size, executor = getattr(api, f"aclnn{name}GetWorkspaceSize")(*(v for v, _ in passed))
        if launch:
            _launch(name, size, executor, cleanup)
        else:
            api.aclDestroyAclOpExecutor(executor)
        results = [read() for _, read in passed]
        return [r for a, r in zip(arguments, results, strict=True) if a.role != "in"]

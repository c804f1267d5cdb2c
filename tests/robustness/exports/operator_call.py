"""A valid call of an operator, in which one argument at a time is replaced."""

import contextlib
import ctypes
from dataclasses import dataclass

import torch

from operators.device import ACL_DTYPES, FILLER, GUARD_BYTES, SCALAR_DTYPES, provide_group
from pyacl import AclError, api
from pyacl._bindings.library import ffi, lib

_GUARD = bytes([FILLER]) * GUARD_BYTES
_UNTOUCHED = 0x5A5A5A5A
_MOST_WORKSPACE = 64 << 20


class Stored:
    """A tensor's bytes on the device, between guards. The host can reach them here."""

    def __init__(self, cleanup, value, is_written):
        value = value.detach().resolve_conj().contiguous()
        self.shape, self.dtype, self.is_written = value.shape, ACL_DTYPES[value.dtype], is_written
        self.image = _GUARD + ctypes.string_at(value.data_ptr(), value.nbytes) + _GUARD
        self.start = api.aclrtMalloc(len(self.image), 0)
        cleanup.callback(api.aclrtFree, self.start)
        self.address = self.start + GUARD_BYTES
        ctypes.memmove(self.start, self.image, len(self.image))

    def describe(self, **changes):
        given = {"shape": self.shape, "dtype": self.dtype, "strides": None, "offset": 0}
        given |= {"format": api.ACL_FORMAT_ND, "storage": None, "address": self.address}
        return api.aclCreateTensor(*(given | changes).values())

    def was_harmed(self, has_run):
        """Whether a byte changed that must not. Undoes any change."""
        now = ctypes.string_at(self.start, len(self.image))
        if now == self.image:
            return False
        ctypes.memmove(self.start, self.image, len(self.image))
        return not (has_run and self.is_written and now.startswith(_GUARD) and now.endswith(_GUARD))


@dataclass
class Outcome:
    stage: str  # where it ended: "plan", "launch", "fault" or "done"
    status: int = 0
    message: str = ""


class Call(contextlib.ExitStack):
    def __init__(self, operator, values):
        super().__init__()
        self.operator, self.complaints = operator, []
        self.stored = {}  # by the name that messages use
        self.launch = getattr(api, f"aclnn{operator.name}")
        self._plan = getattr(lib, f"aclnn{operator.name}GetWorkspaceSize")
        self.valid = {a.name: self.convert(a, values[a.name]) for a in operator.arguments}

    def own(self, handle, kind):
        self.callback(getattr(lib, f"aclDestroy{kind}"), handle)
        return handle

    def _describe(self, name, argument, value):
        if value is None:
            return None
        name += "'" * (name in self.stored)
        self.stored[name] = Stored(self, value, argument.role != "in")
        return self.stored[name].describe()

    def convert(self, argument, value):
        kind = argument.type
        if kind == "DType":
            return value if isinstance(value, int) else ACL_DTYPES.get(value, api.ACL_DT_UNDEFINED)
        if kind == "String":
            provide_group(value)
            return ffi.NULL if value is None else value.encode(errors="surrogateescape")
        if value is None:
            return 0
        if kind == "Tensor":
            return self.own(self._describe(argument.name, argument, value), kind)
        if kind == "Scalar":
            return self.own(scalar(value), kind)
        if kind == "TensorList":
            value = [
                self._describe(f"{argument.name}[{i}]", argument, v) for i, v in enumerate(value)
            ]
        elif kind == "ScalarList":
            value = list(map(scalar, value))
        elif not kind.endswith("Array"):
            return value
        return self.own(getattr(api, f"aclCreate{kind}")(list(value)), kind)

    @contextlib.contextmanager
    def scope(self):
        """Forgets the tensors stored inside it, so that later trials need not read them."""
        kept = dict(self.stored)
        yield
        self.stored = kept

    def plan(self, changes=None, *, outs=(True, True)):
        """Gives the workspace's size and the executor. A false one of `outs` is passed as null."""
        cells = ffi.new("uint64_t *", _UNTOUCHED), ffi.new("uintptr_t *", _UNTOUCHED)
        passed = (cell if wanted else ffi.NULL for cell, wanted in zip(cells, outs, strict=True))
        if status := self._plan(*(self.valid | (changes or {})).values(), *passed):
            assert cells[0][0] == cells[1][0] == _UNTOUCHED
            raise AclError(status, api.aclGetRecentErrMsg())
        return cells[0][0], cells[1][0]

    def _describe_outputs_again(self):
        for name in (a.name for a in self.operator.arguments if a.role == "out"):
            self.valid[name] = self.own(self.stored[name].describe(), "Tensor")

    def _run(self, changes, cleanup):
        stage = "plan"
        try:
            size, executor = self.plan(changes)
            cleanup.callback(lib.aclDestroyAclOpExecutor, executor)
            api.aclSetAclOpExecutorRepeatable(executor)
            if size > _MOST_WORKSPACE:
                return Outcome("done")
            stage, workspace = "launch", None
            if size:
                room = Stored(cleanup, torch.empty(size, dtype=torch.uint8), True)
                self.stored["workspace"], workspace = room, room.address
            self.launch(workspace, size, executor, None)
            stage = "fault"
            api.aclrtSynchronizeStream(None)
        except AclError as error:
            is_fault = error.code == api.ACL_ERROR_RT_VECTOR_CORE_EXCEPTION
            return Outcome("fault" if is_fault else stage, error.code, error.message)
        return Outcome("done")

    def attempt(self, case, changes=None):
        """Runs both phases. Always complains of bytes that should not have changed."""
        with contextlib.ExitStack() as cleanup:
            outcome = self._run(changes, cleanup)
            if (room := self.stored.pop("workspace", None)) and room.was_harmed(True):
                self.complaints.append(f"{case}: wrote outside the workspace")
        if self.operator.dynamic:  # the launch has changed their descriptors
            self._describe_outputs_again()
        self.check_memory(f"{case} ({outcome.message})", has_run=outcome.stage == "done")
        if outcome.stage != "done" and f"aclnn{self.operator.name}" not in outcome.message:
            self.complaints.append(f"{case}: does not name the call: {outcome.message}")
        return outcome

    def check_memory(self, case, *, has_run=False):
        for name, stored in self.stored.items():
            if stored.was_harmed(has_run):
                self.complaints.append(f"{case}: changed bytes of {name}")


def scalar(value):
    return api.aclCreateScalar(value, SCALAR_DTYPES[type(value)])

"""Runs one two-phase operator for pyacl.ops."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np

from pyacl import api
from pyacl._bindings import dtypes
from pyacl._bindings.error import AclError
from pyacl._typed.context import Context, context_of
from pyacl._typed.device import Device
from pyacl._typed.layout import Layout
from pyacl._typed.queue import Allocation, Queue
from pyacl._typed.stream import Stream, current_stream
from pyacl._typed.tensor import Storage, Tensor

# Name, type in the spec, and role: "in", "out", "inout", or "result" for an output that is
# allocated unless the caller gives it.
Parameter: TypeAlias = tuple[str, str, str]
# An operator's C name and its parameters.
Form: TypeAlias = tuple[str, tuple[Parameter, ...]]
# GetWorkspaceSize and the launch, for an operator that pyacl.api does not have.
Phases: TypeAlias = tuple[Callable[..., tuple[int, int]], Callable[..., None]]


def stream_for(stream: Stream | None, peer: Tensor | None) -> Stream:
    """`stream`, or else the current stream of `peer`'s device or of the current device."""
    if stream is None:
        return current_stream(
            context_of(Device.current().index) if peer is None else peer._open().allocation.context
        )
    if not isinstance(stream, Stream):
        raise TypeError(f"stream must be a Stream or None, not {type(stream).__name__}")
    return stream


def require_context(name: str, allocation: Allocation, context: Context) -> None:
    if allocation.context is not context:
        with allocation.context.current():  # raises if that context has ended
            raise ValueError(
                f"{name} is on device {allocation.context.index}, but the operator runs on "
                f"device {context.index}; copy it with Tensor({name}, device={context.index})"
            )


class _Call:
    """The C arguments of one launch, and the memory behind them."""

    def __init__(self, queue: Queue, peer: Tensor | None) -> None:
        self.queue = queue
        self.peer = peer  # the tensor beside which numbers are promoted
        self.owned: dict[int, Callable[[int], None]] = {}  # each handle's destroy call
        self.storages: list[Storage] = []
        self.reads: list[Allocation] = []
        self.writes: list[Allocation] = []
        # In argument order, absent ones too, as aclSetTensorAddr counts: each descriptor, with its
        # tensor if that is pending.
        self.tensors: list[tuple[int | None, Tensor | None]] = []

    def _own(self, handle: int, destroy: Callable[[int], None]) -> int:
        self.owned[handle] = destroy
        return handle

    def _use(self, name: str, storage: Storage, role: str) -> int:
        allocation = storage.allocation
        require_context(name, allocation, self.queue.context)
        self.storages.append(storage)
        (self.reads if role == "in" else self.writes).append(allocation)
        return allocation.address

    def _upload(self, number: dtypes.Number) -> Tensor:
        beside = (self.peer.dtype, self.peer.ndim) if self.peer is not None else (np.dtype(bool), 0)
        dtype = dtypes.operand_type(number, *beside)
        return Tensor(number, dtype, device=self.queue.context.index)

    def _tensor(self, name: str, value: Any, role: str) -> int:
        if role == "in" and dtypes.is_number(value):
            value = self._upload(value)
        if not isinstance(value, Tensor):
            raise TypeError(f"{name} must be a Tensor, not {type(value).__name__}")
        pending = not hasattr(value, "_storage")
        if pending:
            handle = api.pyaclCreatePendingTensor(api.ACL_DT_UNDEFINED)
        else:
            storage = value._open()
            handle = api.aclCreateTensor(
                value.shape,
                dtypes.to_acl(value.dtype),
                value.strides,
                value.offset,
                api.ACL_FORMAT_ND,
                [storage.allocation.size // value.dtype.itemsize],
                self._use(name, storage, role),
            )
        self.tensors.append((handle, value if pending else None))
        return self._own(handle, api.aclDestroyTensor)

    def _scalar(self, name: str, value: Any) -> int:
        if not dtypes.is_number(value):
            raise TypeError(f"{name} must be a number, not {type(value).__name__}")
        handle = api.aclCreateScalar(value, dtypes.to_acl(dtypes.widest(value)))
        return self._own(handle, api.aclDestroyScalar)

    def convert(self, parameter: Parameter, value: Any) -> Any:
        name, kind, role = parameter
        if value is None:
            if kind == "Tensor":
                self.tensors.append((None, None))
            return api.ACL_DT_UNDEFINED if kind == "DType" else None
        if kind == "Tensor":
            return self._tensor(name, value, role)
        if kind == "Scalar":
            return self._scalar(name, value)
        if kind == "DType":
            return dtypes.to_acl(value)
        if not kind.endswith(("List", "Array")):
            return value
        members = value
        if kind.endswith("List"):
            if not isinstance(value, Sequence):
                raise TypeError(f"{name} must be a list or tuple, not {type(value).__name__}")
            member_kind = kind.removesuffix("List")
            members = [
                self.convert((f"{name}[{i}]", member_kind, role), v) for i, v in enumerate(value)
            ]
        handle = getattr(api, f"aclCreate{kind}")(members)
        for member in members if kind.endswith("List") else ():
            self.owned.pop(member, None)  # the list owns it now
        return self._own(handle, getattr(api, f"aclDestroy{kind}"))

    def _allocate_results(self, executor: int) -> None:
        for index, (handle, tensor) in enumerate(self.tensors):
            if tensor is not None:
                dtype = dtypes.from_acl(api.aclGetDataType(handle))
                tensor._allocate(api.aclGetViewShape(handle), dtype, self.queue.context)
                address = self._use("out", tensor._open(), "result")
                api.aclSetTensorAddr(executor, index, handle, address)

    def run(self, phases: Phases, arguments: list[Any]) -> None:
        plan, execute = phases
        size, executor = plan(*arguments)
        self._own(executor, api.aclDestroyAclOpExecutor)
        self.queue.prepare(self.reads, self.writes)
        self._allocate_results(executor)
        workspace = None
        if size:
            workspace = self._use("workspace", Storage(self.queue.context, size), "out")
        try:
            execute(workspace, size, executor, self.queue.handle)
        finally:  # Ctrl-C may come when the work is queued
            self.queue.note_launch(self.reads, self.writes)

    def close(self) -> None:
        for handle, destroy in self.owned.items():
            # A launch that is accepted frees its executor.
            if destroy is not api.aclDestroyAclOpExecutor or api.pyaclIsLiveHandle(handle):
                with suppress(AclError):
                    destroy(handle)
        self.storages.clear()


def _with_results(parameters: tuple[Parameter, ...], given: list[Any], out: Any) -> list[Any]:
    """A value for every parameter. A result that `out` leaves open is a Tensor with no storage."""
    count = len(parameters) - len(given)
    if count > 1 and out is not None and not (isinstance(out, Sequence) and len(out) == count):
        raise TypeError(f"out must be a tuple of {count} outputs, any of which may be None")
    outs = iter(out if count > 1 and out is not None else [out] * count)
    inputs = iter(given)
    values: list[Any] = []
    for name, kind, role in parameters:
        value = next(outs if role == "result" else inputs)
        if role == "result" and value is None and kind == "Tensor":
            value = Tensor.__new__(Tensor)
        elif role == "result" and value is None:
            lists = [v for p, v in zip(parameters, values, strict=False) if p[1] == "TensorList"]
            if not lists or lists[0] is None:
                raise TypeError(f"give {name} as out=: no input says how many tensors it has")
            value = [Tensor.__new__(Tensor) for _ in lists[0]]
        values.append(value)
    return values


def _as_described(parameter: Parameter, value: Any, descriptor: Any) -> Any:
    """A result in the shape that the launch gave its descriptor."""
    if parameter[1:] != ("Tensor", "result"):
        return value
    shape, strides = api.aclGetViewShape(descriptor), api.aclGetViewStrides(descriptor)
    return value._view(Layout(tuple(shape), tuple(strides), value.offset))


def _first_tensor(values: list[Any]) -> Tensor | None:
    for value in values:
        for member in value if isinstance(value, list | tuple) else [value]:
            if isinstance(member, Tensor):
                return member
    return None


def _choose(forms: tuple[Form, ...], given: list[Any]) -> Form:
    """The last form whose scalars are all given numbers; the first form is the general one."""
    for form in reversed(forms[1:]):
        kinds = (kind for _, kind, role in form[1] if role != "result")
        scalars = (value for kind, value in zip(kinds, given, strict=True) if kind == "Scalar")
        if all(value is None or dtypes.is_number(value) for value in scalars):
            return form
    return forms[0]


def launch(
    forms: tuple[Form, ...],
    given: list[Any],
    out: Any,
    stream: Stream | None,
    phases: Phases | None = None,
    dynamic: bool = False,
) -> Any:
    """Queues an operator, and returns its results or, if it has none, the tensors it writes.

    The results of a `dynamic` operator are views of the memory that it was given.
    """
    name, parameters = _choose(forms, given)
    phases = phases or (getattr(api, f"{name}GetWorkspaceSize"), getattr(api, name))
    values = _with_results(parameters, given, out)
    peer = _first_tensor([*given, out])
    call = _Call(stream_for(stream, peer)._open_queue(), peer)
    with call.queue.context.current():
        try:
            arguments = list(map(call.convert, parameters, values))
            call.run(phases, arguments)
            if dynamic:
                values = list(map(_as_described, parameters, values, arguments))
        finally:
            call.close()

    roles = ("result",) if len(parameters) > len(given) else ("out", "inout")
    returned = [value for p, value in zip(parameters, values, strict=True) if p[2] in roles]
    return returned[0] if len(returned) == 1 else tuple(returned) or None

"""A builder for one single operator."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NoReturn, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

import pyacl
from pyacl import api
from pyacl._bindings import dtypes
from pyacl._bindings.error import AclError
from pyacl._typed.attributes import set_attribute
from pyacl._typed.context import when_collected
from pyacl._typed.launch import require_context, stream_for
from pyacl._typed.stream import Stream
from pyacl._typed.tensor import Tensor

Input: TypeAlias = "Tensor | ArrayLike | None"


def _destroy(destroy: Callable[[int], None], handle: int) -> None:
    with suppress(AclError):
        destroy(handle)


def _constant(name: str, value: ArrayLike) -> NDArray[Any]:
    try:
        array = np.asarray(value)
        typed = isinstance(value, np.ndarray) or array.size
        return np.array(array, dtypes.supported(array.dtype if typed else np.int64), order="C")
    except (TypeError, ValueError) as error:
        raise TypeError(f"{name} must be a Tensor, numbers or None: {error}") from None


def _members(name: str, values: Iterable[Any]) -> list[Any]:
    # These iterate, but as rows or letters, which is never what was meant.
    if isinstance(values, Tensor | np.ndarray | str) or not isinstance(values, Iterable):
        raise TypeError(f"{name} must be a list or tuple, not {type(values).__name__}")
    return list(values)


class _Operand:
    """A descriptor and a buffer, with the memory that the buffer names."""

    def __init__(self, name: str, value: Input) -> None:
        self.name = name
        self.tensor: Tensor | None = None
        # What the operator sees: `tensor` itself, or a stand-in if that is not contiguous.
        self.dense: Tensor | None = None
        if isinstance(value, Tensor):
            self.dense = self.tensor = value._view(value._layout)
            if not value._layout.is_contiguous:
                self.dense = Tensor.empty(value.shape, value.dtype, device=value.device)
            self._describe(
                dtypes.to_acl(value.dtype), value.shape, self.dense.address, value.nbytes
            )
        elif value is None:
            self._describe(api.ACL_DT_UNDEFINED, (), None, 0)
        else:
            array = self._array = _constant(name, value)
            self._describe(dtypes.to_acl(array.dtype), array.shape, array.ctypes.data, array.nbytes)
            api.aclSetTensorPlaceMent(self.desc, api.ACL_MEMTYPE_HOST)

    def _describe(self, dtype: int, shape: Sequence[int], address: int | None, size: int) -> None:
        self.desc = api.aclCreateTensorDesc(dtype, shape, api.ACL_FORMAT_ND)
        when_collected(self, _destroy, api.aclDestroyTensorDesc, self.desc)
        self.buffer = api.aclCreateDataBuffer(address, size)
        when_collected(self, _destroy, api.aclDestroyDataBuffer, self.buffer)

    def gather(self, stream: Stream) -> None:
        if self.dense is not None and self.tensor is not None and self.dense is not self.tensor:
            pyacl.ops.copy_(self.dense._as_bits(), self.tensor._as_bits(), stream=stream)

    def scatter(self, stream: Stream) -> None:
        if self.dense is not None and self.tensor is not None and self.dense is not self.tensor:
            try:
                pyacl.ops.copy_(self.tensor._as_bits(), self.dense._as_bits(), stream=stream)
            except AclError as error:
                raise AclError(error.code, f"cannot write {self.name}: {error.message}") from None


class OpRunner:
    """Builds a call of a single operator, such as "Add", and runs it any number of times.

        OpRunner("Add").add_input(x).add_input(y).add_output(z).run()

    It keeps its tensors' memory and owns its handles until it is closed or collected, which may
    happen as soon as `run` returns. Leaving a `with` block closes it.
    """

    __module__ = "pyacl"

    def __init__(
        self,
        op_type: str,
        inputs: Iterable[Input] = (),
        outputs: Iterable[Tensor | None] = (),
        attrs: Mapping[str, object] | None = None,
    ) -> None:
        if not isinstance(op_type, str):
            raise TypeError(f'op_type must be a str such as "Add", not {type(op_type).__name__}')
        self.op_type = op_type
        self._inputs: list[_Operand] = []
        self._outputs: list[_Operand] = []
        self._attr = api.aclopCreateAttr()
        self._finalizer = when_collected(self, _destroy, api.aclopDestroyAttr, self._attr)
        self.add_inputs(inputs).add_outputs(outputs).add_attrs({} if attrs is None else attrs)

    def _require_open(self) -> None:
        if not self._finalizer.alive:
            raise ValueError("the OpRunner is closed")

    def add_input(self, value: Input, name: str | None = None) -> Self:
        """Adds a Tensor, None for an omitted input, or numbers, copied now as a host constant."""
        self._require_open()
        operand = _Operand(f"inputs[{len(self._inputs)}]", value)
        if name is not None:
            api.aclSetTensorDescName(operand.desc, name)
        self._inputs.append(operand)
        return self

    def add_inputs(self, values: Iterable[Input]) -> Self:
        self._require_open()
        numbered = enumerate(_members("inputs", values), len(self._inputs))
        self._inputs += [_Operand(f"inputs[{i}]", value) for i, value in numbered]
        return self

    def add_input_names(self, names: Iterable[str]) -> Self:
        """Names all the inputs added so far. Operators still take them by position."""
        descs, given = self.input_descs, _members("names", names)
        if len(given) != len(descs):
            raise ValueError(
                f"names has {len(given)} entries; give one for each of {len(descs)} inputs"
            )
        for desc, name in zip(descs, given, strict=True):
            api.aclSetTensorDescName(desc, name)
        return self

    def add_output(self, tensor: Tensor | None) -> Self:
        return self.add_outputs([tensor])

    def add_outputs(self, tensors: Iterable[Tensor | None]) -> Self:
        self._require_open()
        numbered = list(enumerate(_members("outputs", tensors), len(self._outputs)))
        for i, tensor in numbered:
            if tensor is not None and not isinstance(tensor, Tensor):
                raise TypeError(f"outputs[{i}] must be a Tensor, not {type(tensor).__name__}")
        self._outputs += [_Operand(f"outputs[{i}]", tensor) for i, tensor in numbered]
        return self

    def add_attr(self, name: str, value: object) -> Self:
        """Sets or replaces an attribute. Its type follows from `value`; [] is a list of ints."""
        set_attribute(self.attr, name, value)
        return self

    def add_attrs(self, attrs: Mapping[str, object]) -> Self:
        if not isinstance(attrs, Mapping):
            raise TypeError(f"attrs must be a dict, not {type(attrs).__name__}")
        for name, value in attrs.items():
            self.add_attr(name, value)
        return self

    @property
    def attr(self) -> int:
        """For pyacl.api, as the descriptors and buffers are. They stay this runner's to destroy."""
        self._require_open()
        return self._attr

    @property
    def input_descs(self) -> list[int]:
        self._require_open()
        return [operand.desc for operand in self._inputs]

    @property
    def input_buffers(self) -> list[int]:
        self._require_open()
        return [operand.buffer for operand in self._inputs]

    @property
    def output_descs(self) -> list[int]:
        self._require_open()
        return [operand.desc for operand in self._outputs]

    @property
    def output_buffers(self) -> list[int]:
        self._require_open()
        return [operand.buffer for operand in self._outputs]

    def run(self, stream: Stream | None = None) -> Self:
        """Queues the operator on `stream`, or on the current one of the first tensor's device."""
        handles = self.input_descs, self.input_buffers, self.output_descs, self.output_buffers
        inputs, outputs = self._inputs, self._outputs
        tensors = {o.name: o.tensor for o in inputs + outputs if o.tensor is not None}
        stream = stream_for(stream, next(iter(tensors.values()), None))
        queue = stream._open_queue()
        for name, tensor in tensors.items():
            require_context(name, tensor._open().allocation, queue.context)

        # An output that is also an input may be written only in part, as ViewCopy's is.
        read = {o.tensor._open() for o in inputs if o.tensor is not None}
        updated = [o for o in outputs if o.tensor is not None and o.tensor._open() in read]
        for operand in inputs + updated:
            operand.gather(stream)
        reads, writes = (
            [o.dense._open().allocation for o in operands if o.dense is not None]
            for operands in (inputs, outputs)
        )
        with queue.context.current():
            queue.prepare(reads, writes)
            try:
                api.aclopExecuteV2(self.op_type, *handles, self._attr, queue.handle)
            finally:  # Ctrl-C may come when the work is queued
                queue.note_launch(reads, writes)
        for operand in outputs:
            operand.scatter(stream)
        return self

    def close(self) -> None:
        """Destroys the handles and lets go of the tensors. Queued work still happens."""
        self._finalizer()
        self._inputs, self._outputs = [], []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        self.close()

    def __reduce__(self) -> NoReturn:
        raise TypeError("an OpRunner cannot be copied or pickled")

    def __repr__(self) -> str:
        counts = f"{len(self._inputs)} inputs, {len(self._outputs)} outputs"
        return f"<OpRunner {self.op_type!r}: {counts if self._finalizer.alive else 'closed'}>"

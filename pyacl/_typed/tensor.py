"""Strided views of device memory."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

import pyacl
from pyacl import api
from pyacl._bindings import dtypes
from pyacl._bindings.dtypes import DType, Number
from pyacl._typed import dlpack
from pyacl._typed.comparison import compare
from pyacl._typed.context import Context, context_of, when_collected
from pyacl._typed.conversion import host_array
from pyacl._typed.device import Device, resolve
from pyacl._typed.layout import Index, Layout, Shape, integers
from pyacl._typed.queue import Allocation

_MAX_OPERATOR_RANK = 8


class Storage:
    """What a tensor's views share. The memory is released when the last of them goes."""

    def __init__(self, context: Context, size: int) -> None:
        self.allocation = Allocation(context, size)
        when_collected(self, self.allocation.release)


def _arithmetic(
    name: str, *, reflected: bool = False
) -> Callable[[Tensor, Tensor | Number], Tensor]:
    def method(self: Tensor, other: Tensor | Number) -> Tensor:
        if not isinstance(other, Tensor) and not dtypes.is_number(other):
            return NotImplemented  # type: ignore[no-any-return]
        if reflected and not self.ndim and not isinstance(other, Tensor):
            return method(self[None], other)[0]  # or the number would be narrowed to self's type
        result: Tensor = getattr(pyacl.ops, name)(*((other, self) if reflected else (self, other)))
        return result

    return method


def _comparison(name: str) -> Callable[[Tensor, object], Tensor]:
    def method(self: Tensor, other: object) -> Tensor:
        return compare(name, self, other)

    return method


class Tensor:
    """An array in device memory. `Tensor(data)` copies anything that `numpy.asarray` takes.

    A value that `dtype` cannot hold is refused. Leaving a `with` block closes it.
    """

    __module__ = "pyacl"

    _storage: Storage | None
    _layout: Layout
    _dtype: DType

    # Arithmetic with an ndarray is an error, rather than a silent copy to the host.
    __array_ufunc__ = None

    def __init__(
        self, data: ArrayLike, dtype: DTypeLike | None = None, *, device: Device | int | None = None
    ) -> None:
        array = host_array(data, dtype)
        self._allocate(array.shape, array.dtype, context_of(resolve(device).index))
        if size := array.nbytes:
            with self._open().allocation.context.current():
                api.aclrtMemcpy(self.address, size, array, size, api.ACL_MEMCPY_HOST_TO_DEVICE)

    def _allocate(self, shape: tuple[int, ...], dtype: DType, context: Context) -> Self:
        self._layout = Layout.contiguous(shape)
        self._dtype = dtype
        self._storage = Storage(context, self.nbytes)
        return self

    def _view(self, layout: Layout) -> Tensor:
        view = Tensor.__new__(Tensor)
        view._storage, view._layout, view._dtype = self._open(), layout, self._dtype
        return view

    def _as_bits(self) -> Tensor:
        """For copying: in a type that every chip has, if some chip lacks its own."""
        view = self._view(self._layout)
        if self._dtype.name.startswith(("bfloat", "float8")):
            view._dtype = np.dtype(f"i{self._dtype.itemsize}")
        return view

    def _open(self) -> Storage:
        storage = self._storage
        if storage is None:
            raise ValueError("the Tensor is closed")
        return storage

    @classmethod
    def empty(
        cls, shape: Shape, dtype: DTypeLike = np.float32, *, device: Device | int | None = None
    ) -> Self:
        """A contiguous tensor whose elements have not been set."""
        context = context_of(resolve(device).index)
        return cls.__new__(cls)._allocate(integers(shape), dtypes.supported(dtype), context)

    @classmethod
    def zeros(
        cls, shape: Shape, dtype: DTypeLike = np.float32, *, device: Device | int | None = None
    ) -> Self:
        """A contiguous tensor of zeros."""
        tensor = cls.empty(shape, dtype, device=device)
        if size := tensor.nbytes:
            with tensor._open().allocation.context.current():
                api.aclrtMemset(tensor.address, size, 0, size)
        return tensor

    @classmethod
    def from_numpy(cls, array: ArrayLike, *, device: Device | int | None = None) -> Self:
        """A contiguous copy of an array of any strides and byte order."""
        return cls(array, device=device)

    @classmethod
    def from_dlpack(cls, source: object, *, device: Device | int | None = None) -> Self:
        """A contiguous copy of a host array that has `__dlpack__`, such as PyTorch's."""
        return cls(dlpack.view(source), device=device)

    @property
    def shape(self) -> tuple[int, ...]:
        return self._layout.shape

    @property
    def strides(self) -> tuple[int, ...]:
        """In elements, as the runtime counts them."""
        return self._layout.strides

    @property
    def offset(self) -> int:
        """Elements from the start of the storage."""
        return self._layout.offset

    @property
    def dtype(self) -> DType:
        return self._dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return self._layout.size

    @property
    def nbytes(self) -> int:
        return self.size * self._dtype.itemsize

    @property
    def device(self) -> Device:
        return Device(self._open().allocation.context.index)

    @property
    def address(self) -> int:
        """The device address of the first element, for pyacl.api."""
        return self._open().allocation.address + self.offset * self._dtype.itemsize

    def numpy(self) -> NDArray[Any]:
        """A copy in host memory. Waits for the work that writes the tensor."""
        storage, layout = self._open(), self._layout
        if layout.span > 2 * layout.size and self.ndim <= _MAX_OPERATOR_RANK:
            return self.contiguous().numpy()
        allocation = storage.allocation
        if writer := allocation.writer:
            writer[0].wait_for(writer[1])
        host = np.empty(layout.span, self._dtype)
        with allocation.context.current():
            if size := host.nbytes:
                api.aclrtMemcpy(host, size, self.address, size, api.ACL_MEMCPY_DEVICE_TO_HOST)
        if layout.is_contiguous:
            return host.reshape(layout.shape)
        strides = [stride * host.itemsize for stride in layout.strides]
        return np.ndarray(layout.shape, self._dtype, host.view(np.uint8), 0, strides).copy()

    def item(self) -> Any:
        """The only element, as a Python number."""
        if self.size != 1:
            raise ValueError(f"only a tensor of one element is a number; the shape is {self.shape}")
        return self.numpy().item()

    def astype(self, dtype: DTypeLike) -> Tensor:
        """A contiguous copy, converted to `dtype`."""
        return pyacl.ops.cast(self, dtype)

    def contiguous(self) -> Tensor:
        """A view if the tensor is already contiguous, and otherwise a copy that is."""
        if self._layout.is_contiguous:
            return self._view(self._layout)
        dense = Tensor.empty(self.shape, self._dtype, device=self.device)
        pyacl.ops.copy_(dense._as_bits(), self._as_bits())
        return dense

    def reshape(self, shape: Shape, /, *more: int) -> Tensor:
        """A view if the strides allow one, and otherwise a copy. One length may be -1."""
        wanted = integers(shape) + integers(more)
        layout = self._layout.reshaped(wanted)
        return self.contiguous().reshape(wanted) if layout is None else self._view(layout)

    def transpose(self, axes: Shape | None = None, /, *more: int) -> Tensor:
        """A view with its axes in the given order, as in NumPy; by default, reversed."""
        order = integers(range(self.ndim)[::-1] if axes is None else axes) + integers(more)
        return self._view(self._layout.permuted(order))

    @property
    def T(self) -> Tensor:
        return self.transpose()

    def as_strided(self, shape: Shape, strides: Shape, offset: int | None = None) -> Tensor:
        """Any view of the same storage. `offset` counts from its start; None keeps it."""
        start = self.offset if offset is None else operator.index(offset)
        layout = Layout(integers(shape), integers(strides), start)
        view = f"shape {layout.shape}, strides {layout.strides} and offset {start}"
        if len(layout.shape) != len(layout.strides):
            raise ValueError(f"{view}: give one stride for each axis")
        if not all(0 <= n < 2**63 for n in (*layout.shape, *layout.strides, start)):
            raise ValueError(f"{view}: each must be from 0 to 2**63 - 1")
        held = self._open().allocation.size // self._dtype.itemsize
        if start + layout.span > held:
            raise ValueError(f"{view} need {start + layout.span} elements; the storage has {held}")
        return self._view(layout)

    def close(self) -> None:
        """Gives up this view. The memory is freed once no other view or queued work needs it."""
        self._storage = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        self.close()

    def __getitem__(self, index: Index) -> Tensor:
        return self._view(self._layout.indexed(index))

    def __setitem__(self, index: Index, value: Tensor | ArrayLike) -> None:
        if not isinstance(value, Tensor):
            value = Tensor(value, self._dtype, device=self.device)
        pyacl.ops.copy_(self[index], value)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a tensor of rank 0 has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Tensor]:
        return (self[i] for i in range(len(self)))

    def __contains__(self, value: object) -> bool:
        equal = compare("eq", self, value)
        return equal is not NotImplemented and bool(equal.numpy().any())

    def __bool__(self) -> bool:
        return bool(self.item())

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(Tensor, device=self.device.index), (self.numpy(),)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a Tensor is in device memory, so NumPy can only have a copy")
        return np.asarray(self.numpy(), dtype)

    def __dlpack__(
        self,
        *,
        stream: object = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """Exports a copy in host memory: host code must never be given a device address."""
        if copy is False or (dl_device is not None and tuple(dl_device) != dlpack.CPU):
            raise BufferError("a Tensor is in device memory, and exports only a copy on the CPU")
        return dlpack.export_copy(self.numpy(), max_version)

    def __dlpack_device__(self) -> tuple[int, int]:
        return dlpack.CPU

    def __repr__(self) -> str:
        storage = self._storage
        where = "closed" if storage is None else f"device={storage.allocation.context.index}"
        return f"Tensor(shape={self.shape}, dtype={self._dtype}, {where})"

    def __neg__(self) -> Tensor:
        return pyacl.ops.neg(self)

    __hash__ = object.__hash__  # by identity, as in PyTorch
    __eq__ = _comparison("eq")  # type: ignore[assignment]
    __ne__ = _comparison("ne")  # type: ignore[assignment]
    __lt__ = _comparison("lt")
    __le__ = _comparison("le")
    __gt__ = _comparison("gt")
    __ge__ = _comparison("ge")

    __add__ = __radd__ = _arithmetic("add")
    __mul__ = __rmul__ = _arithmetic("mul")
    __sub__ = _arithmetic("sub")
    __rsub__ = _arithmetic("sub", reflected=True)
    __truediv__ = _arithmetic("div")
    __rtruediv__ = _arithmetic("div", reflected=True)
    __iadd__ = _arithmetic("add_")
    __isub__ = _arithmetic("sub_")
    __imul__ = _arithmetic("mul_")
    __itruediv__ = _arithmetic("div_")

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
from pyacl._bindings.dtypes import DType
from pyacl._typed import dlpack, printing
from pyacl._typed.arithmetic import binary, in_place, matmul, matmul_in_place
from pyacl._typed.comparison import compare
from pyacl._typed.context import Context, context_of, when_collected
from pyacl._typed.conversion import host_array
from pyacl._typed.device import Device, resolve
from pyacl._typed.layout import Index, Layout, Shape, integers
from pyacl._typed.queue import Allocation
from pyacl._typed.reductions import Axis, Reductions, named_axes

_MAX_OPERATOR_RANK = 8


class Storage:
    """What a tensor's views share. The memory is released when the last of them goes."""

    def __init__(self, context: Context, size: int) -> None:
        self.allocation = Allocation(context, size)
        when_collected(self, self.allocation.release)


def _comparison(name: str) -> Callable[[Tensor, object], Tensor]:
    def method(self: Tensor, other: object) -> Tensor:
        return compare(name, self, other)

    return method


class Tensor(Reductions):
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

    def _as_type(self, dtype: DType) -> Tensor:
        """A view of the same bits, as a type of the same size."""
        view = self._view(self._layout)
        view._dtype = dtype
        return view

    def _as_bits(self) -> Tensor:
        """For copying: in a type that every chip has, if some chip lacks its own."""
        is_rare = self._dtype.name.startswith(("bfloat", "float8"))
        return self._as_type(dtypes.signed(self._dtype) if is_rare else self._dtype)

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
    def ones(
        cls, shape: Shape, dtype: DTypeLike = np.float32, *, device: Device | int | None = None
    ) -> Self:
        """A contiguous tensor of ones."""
        return cls.full(shape, 1, dtype, device=device)

    @classmethod
    def full(
        cls,
        shape: Shape,
        fill_value: ArrayLike,
        dtype: DTypeLike | None = None,
        *,
        device: Device | int | None = None,
    ) -> Self:
        """A contiguous tensor that repeats a value, by default in the type that NumPy gives it."""
        value = Tensor(fill_value, dtype, device=device)
        tensor = cls.empty(shape, value.dtype, device=device)
        pyacl.ops.copy_(tensor._as_bits(), value._as_bits())
        return tensor

    @classmethod
    def arange(
        cls,
        start: float,
        stop: float | None = None,
        step: float = 1,
        dtype: DTypeLike | None = None,
        *,
        device: Device | int | None = None,
    ) -> Self:
        """The numbers that `numpy.arange` gives, converted to `dtype`."""
        return cls(np.arange(start, stop, step), dtype, device=device)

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
    def itemsize(self) -> int:
        return self._dtype.itemsize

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

    def tolist(self) -> Any:
        """Nested lists of Python numbers, or for rank 0 one number."""
        return self.numpy().tolist()

    def astype(self, dtype: DTypeLike) -> Tensor:
        """A contiguous copy, converted to `dtype`."""
        return pyacl.ops.cast(self, dtype)

    def contiguous(self) -> Tensor:
        """A view if the tensor is already contiguous, and otherwise a copy that is."""
        return self._view(self._layout) if self._layout.is_contiguous else self.copy()

    def copy(self) -> Tensor:
        """A contiguous copy on the same device."""
        dense = Tensor.empty(self.shape, self._dtype, device=self.device)
        pyacl.ops.copy_(dense._as_bits(), self._as_bits())
        return dense

    def reshape(self, shape: Shape, /, *more: int) -> Tensor:
        """A view if the strides allow one, and otherwise a copy. One length may be -1."""
        wanted = integers(shape) + integers(more)
        layout = self._layout.reshaped(wanted)
        return self.contiguous().reshape(wanted) if layout is None else self._view(layout)

    def ravel(self) -> Tensor:
        """The elements in one axis: a view if the strides allow one, and otherwise a copy."""
        return self.reshape(self.size)

    def flatten(self) -> Tensor:
        """A copy of the elements in one axis."""
        return self.copy().ravel()

    def squeeze(self, axis: Axis = None) -> Tensor:
        """A view without these axes of length 1, or without all of them."""
        named = named_axes(axis, self.ndim)
        if axis is not None and any(self.shape[i] != 1 for i in named):
            raise ValueError(
                f"axis is {axis}, and the shape is {self.shape}; name axes of length 1"
            )
        return self.reshape([n for i, n in enumerate(self.shape) if n != 1 or i not in named])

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

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __complex__(self) -> complex:
        return complex(self.item())

    def __index__(self) -> int:
        if self.ndim or self._dtype.kind not in "iu":
            raise TypeError(
                f"only an integer tensor of rank 0 is an index; this is {self._dtype} {self.shape}"
            )
        return int(self)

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
        return printing.text(self, is_repr=True)

    def __str__(self) -> str:
        return printing.text(self, is_repr=False)

    def __format__(self, specification: str) -> str:
        return format(self.item(), specification) if specification else str(self)

    def __neg__(self) -> Tensor:
        if dtypes.is_wide_unsigned(self._dtype):
            return 0 - self
        return pyacl.ops.neg(self)

    def __pos__(self) -> Tensor:
        return self.copy()

    def __abs__(self) -> Tensor:
        return self.copy() if self._dtype.kind in "bu" else pyacl.ops.abs(self)

    def __invert__(self) -> Tensor:
        if self._dtype.kind == "u":
            return (~self._as_type(dtypes.signed(self._dtype)))._as_type(self._dtype)
        return pyacl.ops.bitwise_not(self)

    __hash__ = object.__hash__  # by identity, as in PyTorch
    __eq__ = _comparison("eq")  # type: ignore[assignment]
    __ne__ = _comparison("ne")  # type: ignore[assignment]
    __lt__ = _comparison("lt")
    __le__ = _comparison("le")
    __gt__ = _comparison("gt")
    __ge__ = _comparison("ge")

    __add__ = __radd__ = binary("add")
    __iadd__ = in_place("add")
    __sub__ = binary("sub")
    __rsub__ = binary("sub", reflected=True)
    __isub__ = in_place("sub")
    __mul__ = __rmul__ = binary("mul")
    __imul__ = in_place("mul")
    __truediv__ = binary("truediv")
    __rtruediv__ = binary("truediv", reflected=True)
    __itruediv__ = in_place("truediv")
    __floordiv__ = binary("floordiv")
    __rfloordiv__ = binary("floordiv", reflected=True)
    __ifloordiv__ = in_place("floordiv")
    __mod__ = binary("mod")
    __rmod__ = binary("mod", reflected=True)
    __imod__ = in_place("mod")
    __pow__ = binary("pow")
    __rpow__ = binary("pow", reflected=True)
    __ipow__ = in_place("pow")
    __and__ = binary("and")
    __rand__ = binary("and", reflected=True)
    __iand__ = in_place("and")
    __or__ = binary("or")
    __ror__ = binary("or", reflected=True)
    __ior__ = in_place("or")
    __xor__ = binary("xor")
    __rxor__ = binary("xor", reflected=True)
    __ixor__ = in_place("xor")
    __matmul__ = matmul
    __imatmul__ = matmul_in_place

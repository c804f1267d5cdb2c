"""Addresses of Python objects, objects at addresses, and threads.

An address does not keep its object alive, and one that the process has mapped is trusted, as in C.
"""

import operator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyacl._bindings.library import ffi
from pyacl._bindings.marshal import HostAddress, HostMemory
from pyacl._typed.layout import Layout, Shape, integers
from pyacl.acl import _host, _status, _threads

_NUMBER_TYPES: dict[int, np.dtype[Any]] = {
    np.dtype(code).num: np.dtype(code) for code in "?bBhHiIlLqQefdgFDG"
}


def _address_of(data: HostAddress) -> int:
    """The address of a C-contiguous object's own bytes, which a copy may write."""
    if data is None or isinstance(data, int | np.generic):
        raise TypeError(f"data must be bytes or an array, not {type(data).__name__}")
    return _host.note_host_object(HostMemory("data", data, 0, writes=False).address, data)


def _contiguous_address_of(data: ArrayLike) -> tuple[int, NDArray[Any] | None]:
    """The address of the array or of a contiguous copy, and that array, which must be kept."""
    array = np.asarray(data, order="C")
    return _address_of(array), array


def _memory_at(address: int, size: int) -> Any:
    address, size = operator.index(address), operator.index(size)
    if size < 0 or not (0 if size == 0 else 1) <= address < 2**63 - size:
        raise ValueError(f"cannot read {size} bytes at {address:#x}; pass a valid address and size")
    _host.require_mapped(address, size)
    return ffi.buffer(ffi.cast("char *", address), size)


def _bytes_at(address: int, size: int) -> bytes:
    """A copy of `size` bytes."""
    return bytes(_memory_at(address, size))


def _array_at(address: int, shape: Shape, type_number: int) -> NDArray[Any]:
    """A view of the memory, valid until that is freed. `type_number` is a `numpy.dtype.num`."""
    if operator.index(type_number) not in _NUMBER_TYPES:
        raise ValueError(f"type_number is {type_number!r}; pass the `num` of a numeric dtype")
    dtype, layout = _NUMBER_TYPES[type_number], Layout.contiguous(integers(shape))
    memory = _memory_at(address, layout.size * dtype.itemsize)
    return np.frombuffer(memory, dtype).reshape(layout.shape)


bytes_to_ptr = numpy_to_ptr = _status.value(_address_of, 0)
numpy_contiguous_to_ptr = _status.value(_contiguous_address_of, (0, None))
ptr_to_bytes = _status.value(_bytes_at, None)
ptr_to_numpy = _status.value(_array_at, None)

start_thread = _status.value_and_status(_threads.start_thread, 0)
stop_thread = _status.status(_threads.stop_thread)

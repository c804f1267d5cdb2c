"""A Tensor as text. It follows NumPy's print options, and downloads only what it shows.

Debuggers and loggers print at any time. So this queues nothing, raises nothing, and leaves a fault
for the program's own next wait.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from pyacl import api
from pyacl._bindings.error import AclError

if TYPE_CHECKING:
    from pyacl._typed.tensor import Tensor

_PREFIX = "Tensor("


def _is_summarised(tensor: Tensor) -> bool:
    return tensor.size > np.get_printoptions()["threshold"]


def _shown_offsets(tensor: Tensor) -> NDArray[np.int64]:
    """A summarised axis keeps its two ends, and one element between them that NumPy leaves out."""
    edge = np.get_printoptions()["edgeitems"]
    offsets = np.zeros((), np.int64)
    for length, stride in zip(tensor.shape, tensor.strides, strict=True):
        is_cut = _is_summarised(tensor) and length > 2 * edge
        indices = np.r_[: edge + 1, length - edge : length] if is_cut else np.arange(length)
        offsets = np.add.outer(offsets, indices * stride)
    return offsets


def _shown(tensor: Tensor) -> NDArray[Any]:
    if not tensor.size:
        return np.empty(tensor.shape, tensor.dtype)
    offsets, allocation = _shown_offsets(tensor), tensor._open().allocation
    distinct = np.unique(offsets)
    values = np.empty(distinct.size, tensor.dtype)
    starts = np.flatnonzero(np.diff(distinct, prepend=-2) != 1)
    with allocation.context.current():
        if writer := allocation.writer:
            writer[0].wait_quietly(writer[1])
        for first, run in zip(distinct[starts], np.split(values, starts[1:]), strict=True):
            source = tensor.address + int(first) * values.itemsize
            api.aclrtMemcpy(run, run.nbytes, source, run.nbytes, api.ACL_MEMCPY_DEVICE_TO_HOST)
    return np.asarray(values[np.searchsorted(distinct, offsets)])


def text(tensor: Tensor, *, is_repr: bool) -> str:
    if not hasattr(tensor, "_storage"):  # as in the traceback of a call that would have made it
        return "Tensor(not allocated)"
    shape, dtype = f"shape={tensor.shape}", f"dtype={tensor.dtype}"
    if tensor._storage is None:
        return f"{_PREFIX}{shape}, {dtype}, closed)"
    details = f"{dtype}, device={tensor._storage.allocation.context.index}"
    try:
        values = _shown(tensor)
    except (AclError, ValueError) as error:  # the second if another thread has just closed it
        return f"{_PREFIX}{shape}, {details}, unreadable: {error})"
    threshold = 0 if _is_summarised(tensor) else None
    if not is_repr:
        return np.array2string(values, threshold=threshold) if values.ndim else str(values)
    body = np.array2string(values, separator=", ", prefix=_PREFIX, suffix=",", threshold=threshold)
    if values.shape != tensor.shape or (not values.size and values.ndim > 1):
        details = f"{shape}, {details}"
    return f"{_PREFIX}{body}, {details})"

"""Compares a Tensor with a number or an array as NumPy does.

The operators promote as PyTorch does, where an int8 of 44 equals 300, and the int64 2**24 + 1
equals the float 2**24. So both sides are first given NumPy's common type.
"""

from __future__ import annotations

import math
import numbers
import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

import pyacl
from pyacl._bindings.dtypes import DType, category, widest

if TYPE_CHECKING:
    from pyacl._typed.tensor import Tensor

# For the types that the operators do not compare, or NumPy does not promote: one that holds them.
_STAND_INS: dict[str, DType] = {
    "uint16": np.dtype(np.int32),
    "uint32": np.dtype(np.int64),
    "bfloat16": np.dtype(np.float32),
    "float8_e5m2": np.dtype(np.float32),
    "float8_e4m3fn": np.dtype(np.float32),
}


def _stand_in(dtype: DType) -> DType:
    return _STAND_INS.get(dtype.name, dtype)


def _typed(number: complex, beside: DType) -> Any:
    """A Python number has no type of its own, and takes that of the other side if it can."""
    if isinstance(number, int) and category(beside) < 2:
        dtype = beside if category(beside) else np.dtype(np.int64)
        if np.iinfo(dtype).min <= number <= np.iinfo(dtype).max:
            return np.array(number, dtype)
        return np.array(math.inf if number > 0 else -math.inf)
    dtype = _stand_in(beside) if category(beside) > 1 else np.dtype(np.float64)
    if category(widest(number)) == 3:
        dtype = np.promote_types(dtype, np.complex64)
    with np.errstate(over="ignore"):
        return np.array(number, dtype)


def _is_data(value: object) -> bool:
    if isinstance(value, str | bytes):
        return False
    return isinstance(value, numbers.Number | Sequence) or hasattr(value, "__array__")


def compare(name: str, tensor: Tensor, other: Any) -> Tensor:
    """`name` is as in the module `operator`. Gives NotImplemented unless `other` is data."""
    if not _is_data(other):
        return NotImplemented  # type: ignore[no-any-return]
    if isinstance(other, int | float | complex) and not isinstance(other, np.generic):
        other = _typed(other, tensor.dtype)
    if not isinstance(other, pyacl.Tensor):
        other = pyacl.Tensor(other, device=tensor.device)
    types = tensor.dtype, other.dtype
    if np.dtype(np.uint64) in types and max(map(category, types)) == 1:  # no other type holds it
        answer = getattr(operator, name)(tensor.numpy(), other.numpy())
        return pyacl.Tensor(answer, device=tensor.device)
    common = np.promote_types(*map(_stand_in, types))
    sides = (side if side.dtype == common else side.astype(common) for side in (tensor, other))
    result: Tensor = getattr(pyacl.ops, f"{name}_tensor")(*sides)
    return result

"""NumPy's element types, the runtime's, and the types of Python numbers."""

import functools
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from pyacl import api

DType: TypeAlias = np.dtype[Any]
Number: TypeAlias = complex | np.generic

_TO_ACL: dict[DType, int] = {
    np.dtype(np.bool_): api.ACL_BOOL,
    np.dtype(np.uint8): api.ACL_UINT8,
    np.dtype(np.int8): api.ACL_INT8,
    np.dtype(np.uint16): api.ACL_UINT16,
    np.dtype(np.int16): api.ACL_INT16,
    np.dtype(np.uint32): api.ACL_UINT32,
    np.dtype(np.int32): api.ACL_INT32,
    np.dtype(np.uint64): api.ACL_UINT64,
    np.dtype(np.int64): api.ACL_INT64,
    np.dtype(np.float16): api.ACL_FLOAT16,
    np.dtype(np.float32): api.ACL_FLOAT,
    np.dtype(np.float64): api.ACL_DOUBLE,
    np.dtype(np.complex64): api.ACL_COMPLEX64,
    np.dtype(np.complex128): api.ACL_COMPLEX128,
}
_FROM_ACL = {code: dtype for dtype, code in _TO_ACL.items()}

# The types of ml_dtypes go by name: it takes a second to import, and most programs use none.
_NARROW_TO_ACL = {
    "bfloat16": api.ACL_BF16,
    "float8_e5m2": api.ACL_FLOAT8_E5M2,
    "float8_e4m3fn": api.ACL_FLOAT8_E4M3FN,
}
_NARROW_FROM_ACL = {code: name for name, code in _NARROW_TO_ACL.items()}

# By category: the type that holds any Python number of it, and PyTorch's default for it.
_WIDEST = tuple(map(np.dtype, ("bool", "int64", "float64", "complex128")))
_DEFAULT = tuple(map(np.dtype, ("bool", "int64", "float32", "complex64")))


@functools.cache
def narrow_float(name: str) -> DType:
    import ml_dtypes

    dtype: DType = np.dtype(getattr(ml_dtypes, name))
    return dtype


def _is_held(dtype: DType) -> bool:
    return dtype in _TO_ACL or dtype.type.__name__ in _NARROW_TO_ACL


def supported(dtype: DTypeLike) -> DType:
    """`dtype` in this machine's byte order, if a tensor can hold it."""
    if isinstance(dtype, str) and dtype in _NARROW_TO_ACL:
        return narrow_float(dtype)
    given = np.dtype(dtype)
    native = given if given.isnative else given.newbyteorder("=")
    if not _is_held(native):
        names = ", ".join([*map(str, _TO_ACL), *_NARROW_TO_ACL])
        raise TypeError(f"a tensor cannot hold {given}; use one of {names}")
    return native


def to_acl(dtype: DTypeLike) -> int:
    native = supported(dtype)
    return _TO_ACL[native] if native in _TO_ACL else _NARROW_TO_ACL[native.type.__name__]


def from_acl(code: int) -> DType:
    if code in _NARROW_FROM_ACL:
        return narrow_float(_NARROW_FROM_ACL[code])
    if code not in _FROM_ACL:
        raise ValueError(f"dataType is {code!r}, which has no NumPy type; use one like ACL_FLOAT")
    return _FROM_ACL[code]


def is_number(value: object) -> bool:
    if isinstance(value, np.generic):
        return _is_held(value.dtype)
    return isinstance(value, int | float | complex)


def category(dtype: DType) -> int:
    """0 for bool, 1 for integers, 2 for floats and 3 for complex numbers."""
    return {"b": 0, "i": 1, "u": 1, "c": 3}.get(dtype.kind, 2)


def signed(dtype: DType) -> DType:
    """The signed integer of the same size."""
    return np.dtype(f"i{dtype.itemsize}")


def is_wide_unsigned(dtype: DType) -> bool:
    """Operators copy and convert these, but compute nothing with them."""
    return dtype.kind == "u" and dtype.itemsize > 1


def widest(number: Number) -> DType:
    """The type that holds `number` exactly."""
    value = number.item() if isinstance(number, np.generic) else number
    if isinstance(value, int) and value >= 2**63:
        return np.dtype(np.uint64)
    kinds = (bool, int, float, complex)
    return next(t for t, kind in zip(_WIDEST, kinds, strict=True) if isinstance(value, kind))


def operand_type(number: Number, beside: DType, rank: int) -> DType:
    """The type in which a rank-0 tensor promotes as `number` does beside another tensor."""
    own = widest(number)
    if category(own) > category(beside):
        return _DEFAULT[category(own)]
    return own if rank else beside


def element_bytes(value: Number, dtype: DType) -> bytes:
    if not is_number(value):
        raise TypeError(f"value must be a number, not {type(value).__name__}")
    number = value.item() if isinstance(value, np.generic) else value
    try:
        with np.errstate(over="ignore"):
            element = np.array(number, dtype)
    except (TypeError, ValueError, OverflowError):
        element = None
    if element is None or (category(dtype) < 2 and element.item() != number):
        raise ValueError(f"value is {value!r}, which {dtype} cannot hold")
    return element.tobytes()

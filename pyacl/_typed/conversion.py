"""Host data as an array of a tensor's type. Values may be rounded, but not lost."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from pyacl._bindings.dtypes import DType, category, supported

# From here on, float64 lacks some of the integers.
_FIRST_GAP = 2**53


def _cannot_hold(value: object, dtype: DType) -> ValueError:
    return ValueError(f"data has the value {value}, which {dtype} cannot hold; use a wider type")


def _outside(given: NDArray[Any], dtype: DType) -> NDArray[np.bool_]:
    """Where real numbers, cut toward zero, are not among `dtype`'s integers."""
    least, most = int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
    if given.dtype.kind in "iu":
        own = np.iinfo(given.dtype)
        return (given < max(least, own.min)) | (given > min(most, own.max))
    whole = np.trunc(given.astype(np.longdouble if given.itemsize > 8 else np.float64))
    inside: NDArray[np.bool_] = (whole >= float(least)) & (whole < float(most + 1))
    return ~inside


def _converted(given: NDArray[Any], dtype: DType) -> NDArray[Any]:
    if given.dtype == dtype or category(dtype) == 0 or given.dtype.kind == "b":
        return np.asarray(given, dtype, order="C")
    if given.dtype.kind == "c" and category(dtype) < 3:
        if given.imag.any():
            raise _cannot_hold(given[given.imag != 0][0], dtype)
        given = given.real
    with np.errstate(all="ignore"):
        result = np.asarray(given, dtype, order="C")
        if category(dtype) == 1:
            lost = _outside(given, dtype)
        elif (lost := ~np.isfinite(result)).any():
            lost &= np.isfinite(given) | (np.isnan(result) & ~np.isnan(given))
    if lost.any():
        raise _cannot_hold(given[lost][0], dtype)
    return result


def _rounded_integer(data: ArrayLike, array: NDArray[Any]) -> int | None:
    """NumPy takes floats for a list that no integer type holds. Gives an integer that changed."""
    if array.dtype.kind not in "fc" or not isinstance(data, list | tuple):
        return None
    if (large := np.abs(array) >= np.float64(_FIRST_GAP)).any():
        for value in np.asarray(data, object)[large]:
            if isinstance(value, int | np.integer) and int(value) != float(value):
                return int(value)
    return None


def host_array(data: ArrayLike, dtype: DTypeLike | None) -> NDArray[Any]:
    """A C-contiguous array of a type that a tensor can hold.

    As in NumPy, floats are rounded, and cut toward zero for an integer type. What NumPy would wrap
    around, make infinite or drop is refused.
    """
    if type(data) is not np.ndarray and isinstance(data, np.ndarray) and np.ma.is_masked(data):
        raise ValueError("data has masked elements, and a tensor has no mask; use data.filled()")
    given = np.asarray(data)
    wanted = supported(given.dtype if dtype is None else dtype)
    rounded = _rounded_integer(data, given)
    if rounded is not None and dtype is None:
        raise ValueError(f"data has the value {rounded}, which {wanted} would round; give a dtype")
    if given.dtype.kind in "OSU" or (rounded is not None and category(wanted) == 1):
        values = np.asarray(data, object)
        if any(value is None for value in values.flat):
            raise TypeError("data has the value None; give numbers")
        if category(wanted) < 2:
            return np.asarray(values.tolist(), wanted, order="C")  # refuses what does not fit
        given = values.astype(np.complex128 if category(wanted) == 3 else np.float64)
    return _converted(given, wanted)

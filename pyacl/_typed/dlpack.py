"""DLPack for host arrays: NumPy's own exchange, extended to the types of ml_dtypes.

NumPy neither gives nor takes those, so they cross it labelled as unsigned integers.
"""

import ctypes
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyacl._bindings.dtypes import narrow_float

CPU = (1, 0)  # DLPack's device type and index

_UNSIGNED = 1
_NAMES = {4: "bfloat16", 10: "float8_e4m3fn", 12: "float8_e5m2"}
_CODES = {name: code for code, name in _NAMES.items()}

# Where the type code is in each kind of capsule.
_CODE_OFFSETS = {b"dltensor": 20, b"dltensor_versioned": 52}

# Only a versioned capsule has flags.
_FLAGS_OFFSET, _IS_COPIED = 24, 2

_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _type_code(capsule: object) -> ctypes.c_uint8:
    name = _capsule_name(capsule)
    if name not in _CODE_OFFSETS:
        raise BufferError(f"__dlpack__ gave a capsule named {name!r}, not an unused tensor")
    return ctypes.c_uint8.from_address(_capsule_pointer(capsule, name) + _CODE_OFFSETS[name])


def export_copy(array: NDArray[Any], max_version: tuple[int, int] | None) -> Any:
    """A capsule of an array that nothing else refers to."""
    code = _CODES.get(array.dtype.type.__name__)
    plain = array if code is None else array.view(f"u{array.itemsize}")
    versioned = max_version is not None and np.lib.NumpyVersion(np.__version__) >= "2.1.0"
    capsule = plain.__dlpack__(max_version=max_version) if versioned else plain.__dlpack__()
    if code is not None:
        _type_code(capsule).value = code
    if (name := _capsule_name(capsule)) == b"dltensor_versioned":
        flags = ctypes.c_uint64.from_address(_capsule_pointer(capsule, name) + _FLAGS_OFFSET)
        flags.value |= _IS_COPIED
    return capsule


class _Relabelled:
    """Stands between a producer and NumPy."""

    def __init__(self, source: Any) -> None:
        self._source = source
        self.dtype: np.dtype[Any] | None = None

    def __dlpack__(self, **options: Any) -> Any:
        capsule = self._source.__dlpack__(**options)
        code = _type_code(capsule)
        if code.value in _NAMES:
            self.dtype = narrow_float(_NAMES[code.value])
            code.value = _UNSIGNED
        return capsule


def view(source: object) -> NDArray[Any]:
    """The host memory that `source` exports."""
    if not hasattr(source, "__dlpack__"):
        raise TypeError(
            f"source must have a __dlpack__ method, and {type(source).__name__} has none"
        )
    relabelled = _Relabelled(source)
    array = np.from_dlpack(relabelled)
    return array if relabelled.dtype is None else array.view(relabelled.dtype)

"""Tensor's reductions, with NumPy's parameters and result types.

NumPy's functions, such as `np.sum`, call these methods by name.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias, cast

import numpy as np
from numpy.typing import DTypeLike

import pyacl
from pyacl._bindings.dtypes import DType, category, is_wide_unsigned, signed, supported
from pyacl._typed.layout import Shape, integers

if TYPE_CHECKING:
    from pyacl._typed.tensor import Tensor

Axis: TypeAlias = Shape | None
# Reduces the given axes, of which there is at least one.
Reduce: TypeAlias = "Callable[[Tensor, list[int]], Tensor]"


def named_axes(axis: Axis, rank: int) -> list[int]:
    """In order, and none negative. None names them all."""
    given = range(rank) if axis is None else integers(axis)
    for each in given:
        if not -rank <= each < rank:
            raise np.exceptions.AxisError(each, rank)
    axes = sorted({each % rank for each in given})
    if len(axes) != len(given):
        raise ValueError(f"axis is {axis}; name each axis once")
    return axes


def _as(x: Tensor, dtype: DType) -> Tensor:
    return x if x.dtype == dtype else x.astype(dtype)


def _computable(dtype: DType) -> DType:
    return np.dtype(np.float32) if dtype.name.startswith("float8") else dtype


def _deliver(result: Tensor, out: Tensor | None) -> Tensor:
    if out is None:
        return result
    if not isinstance(out, pyacl.Tensor):
        raise TypeError(f"out must be a Tensor or None, not {type(out).__name__}")
    if out.shape != result.shape:
        raise ValueError(f"out has the shape {out.shape}; it must have {result.shape}")
    out[...] = result
    return out


def _over(this: object, axis: Axis, out: Tensor | None, keepdims: bool, reduce: Reduce) -> Tensor:
    x = cast("Tensor", this)
    axes = named_axes(axis, x.ndim)
    if not isinstance(keepdims, int | np.integer | np.bool_):
        raise TypeError(f"keepdims is {keepdims!r}; give True or False")
    result = reduce(x, axes) if axes else reduce(x[None], [0])  # to an operator, none means all
    if keepdims:
        result = result.reshape([1 if i in axes else n for i, n in enumerate(x.shape)])
    return _deliver(result, out)


def _as_one_axis(x: Tensor, axes: list[int]) -> tuple[Tensor, int]:
    """For the operators that take only one."""
    if len(axes) == 1:
        return x, axes[0]
    kept = [i for i in range(x.ndim) if i not in axes]
    shape = [*(x.shape[i] for i in kept), math.prod(x.shape[i] for i in axes)]
    return x.transpose(kept + axes).reshape(shape), len(kept)


def _accumulate(
    x: Tensor, dtype: DTypeLike | None, compute: Callable[[Tensor, DType], Tensor]
) -> Tensor:
    """Sums and products. Those of unsigned integers have the bits of signed ones."""
    if dtype is None:
        dtype = {"b": np.int64, "i": np.int64, "u": np.uint64}.get(x.dtype.kind, x.dtype)
    wanted = supported(dtype)
    if is_wide_unsigned(wanted):
        if is_wide_unsigned(x.dtype) or category(x.dtype) > 1:
            x = _as(x, wanted)._as_type(signed(wanted))
        return compute(x, signed(wanted))._as_type(wanted)
    working = _computable(wanted)
    if is_wide_unsigned(x.dtype) or _computable(x.dtype) != x.dtype:
        x = _as(x, working)
    return _as(compute(x, working), wanted)


def _flip_sign_bit(x: Tensor) -> Tensor:
    """Maps unsigned integers to signed ones in the same order, and back."""
    bits = x._as_type(signed(x.dtype))
    return bits ^ int(np.iinfo(bits.dtype).min)


def _comparable(x: Tensor, axes: list[int]) -> Tensor:
    if not all(x.shape[axis] for axis in axes):
        raise ValueError(f"the shape is {x.shape}, and an empty axis has no largest or smallest")
    return _flip_sign_bit(x) if is_wide_unsigned(x.dtype) else _as(x, _computable(x.dtype))


def _extreme(find: Reduce) -> Reduce:
    def reduce(x: Tensor, axes: list[int]) -> Tensor:
        found = find(_comparable(x, axes), axes)
        if is_wide_unsigned(x.dtype):
            return _flip_sign_bit(found)._as_type(x.dtype)
        return _as(found, x.dtype)

    return reduce


def _position(find: Callable[[Tensor, int], Tensor]) -> Reduce:
    return lambda x, axes: _as(find(*_as_one_axis(_comparable(x, axes), axes)), np.dtype(np.int64))


def _truth(find: Reduce) -> Reduce:
    def reduce(x: Tensor, axes: list[int]) -> Tensor:
        x = x._as_type(signed(x.dtype)) if x.dtype.kind == "u" else _as(x, _computable(x.dtype))
        return find(x, axes)

    return reduce


def _statistic(compute: Callable[..., Tensor], dtype: DTypeLike | None, *rest: Any) -> Reduce:
    def reduce(x: Tensor, axes: list[int]) -> Tensor:
        default = x.dtype if category(x.dtype) > 1 else np.float64
        wanted = supported(default if dtype is None else dtype)
        if category(wanted) < max(2, category(x.dtype)):
            raise TypeError(f"dtype is {wanted}, which would cut the mean; use {np.dtype(default)}")
        working = _computable(wanted)
        result = compute(_as(x, working), axes, *rest)
        return result if working == wanted else result.astype(wanted)

    return reduce


def _one(axis: int | None) -> int | None:
    return None if axis is None else operator.index(axis)


class Reductions:
    """Each is queued like an operator and gives a Tensor, which has rank 0 if no axis is left."""

    def sum(
        self,
        axis: Axis = None,
        dtype: DTypeLike | None = None,
        out: Tensor | None = None,
        keepdims: bool = False,
    ) -> Tensor:
        """The sum. By default, integers are added in 64 bits."""

        def reduce(x: Tensor, axes: list[int]) -> Tensor:
            return _accumulate(x, dtype, lambda y, to: pyacl.ops.reduce_sum(y, axes, dtype=to))

        return _over(self, axis, out, keepdims, reduce)

    def prod(
        self,
        axis: Axis = None,
        dtype: DTypeLike | None = None,
        out: Tensor | None = None,
        keepdims: bool = False,
    ) -> Tensor:
        """The product. By default, integers are multiplied in 64 bits."""

        def reduce(x: Tensor, axes: list[int]) -> Tensor:
            lines, along = _as_one_axis(x, axes)
            return _accumulate(lines, dtype, lambda y, to: pyacl.ops.prod_dim(y, along, dtype=to))

        return _over(self, axis, out, keepdims, reduce)

    def cumsum(
        self, axis: int | None = None, dtype: DTypeLike | None = None, out: Tensor | None = None
    ) -> Tensor:
        """Running sums along an axis, or over the flattened tensor."""
        x = cast("Tensor", self)
        if axis is None or not x.ndim:
            x = x.ravel()
        (along,) = named_axes(_one(axis), x.ndim)
        return _deliver(_accumulate(x, dtype, lambda y, to: pyacl.ops.cumsum(y, along, to)), out)

    def mean(
        self,
        axis: Axis = None,
        dtype: DTypeLike | None = None,
        out: Tensor | None = None,
        keepdims: bool = False,
    ) -> Tensor:
        """The mean. By default, that of integers is a float64."""
        return _over(self, axis, out, keepdims, _statistic(pyacl.ops.mean, dtype))

    def var(
        self,
        axis: Axis = None,
        dtype: DTypeLike | None = None,
        out: Tensor | None = None,
        ddof: int = 0,
        keepdims: bool = False,
    ) -> Tensor:
        """The variance, whose divisor is the number of elements less `ddof`."""
        return _over(self, axis, out, keepdims, _statistic(pyacl.ops.var_correction, dtype, ddof))

    def std(
        self,
        axis: Axis = None,
        dtype: DTypeLike | None = None,
        out: Tensor | None = None,
        ddof: int = 0,
        keepdims: bool = False,
    ) -> Tensor:
        """The square root of `var`."""
        return _over(self, axis, out, keepdims, _statistic(pyacl.ops.std, dtype, ddof))

    def max(self, axis: Axis = None, out: Tensor | None = None, keepdims: bool = False) -> Tensor:
        """The largest element, or NaN if there is one."""
        return _over(self, axis, out, keepdims, _extreme(pyacl.ops.amax))

    def min(self, axis: Axis = None, out: Tensor | None = None, keepdims: bool = False) -> Tensor:
        """The smallest element, or NaN if there is one."""
        return _over(self, axis, out, keepdims, _extreme(pyacl.ops.amin))

    def argmax(
        self, axis: int | None = None, out: Tensor | None = None, *, keepdims: bool = False
    ) -> Tensor:
        """Where `max` first is, along an axis or in the flattened tensor."""
        return _over(self, _one(axis), out, keepdims, _position(pyacl.ops.arg_max))

    def argmin(
        self, axis: int | None = None, out: Tensor | None = None, *, keepdims: bool = False
    ) -> Tensor:
        """Where `min` first is, along an axis or in the flattened tensor."""
        return _over(self, _one(axis), out, keepdims, _position(pyacl.ops.arg_min))

    def any(self, axis: Axis = None, out: Tensor | None = None, keepdims: bool = False) -> Tensor:
        """Whether some element is not zero."""
        return _over(self, axis, out, keepdims, _truth(pyacl.ops.any))

    def all(self, axis: Axis = None, out: Tensor | None = None, keepdims: bool = False) -> Tensor:
        """Whether no element is zero."""
        return _over(self, axis, out, keepdims, _truth(pyacl.ops.all))

"""Makes Tensor's methods for Python's binary operators."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

import pyacl
from pyacl._bindings.dtypes import DType, Number, category, is_number, is_wide_unsigned

if TYPE_CHECKING:
    from pyacl._typed.tensor import Tensor

Method: TypeAlias = "Callable[[Tensor, Tensor | Number], Tensor]"

# From the names in the module `operator` to those in pyacl.ops, where they differ.
_OPERATORS = {
    "truediv": "div",
    "floordiv": "floor_divide",
    "mod": "remainder_tensor_tensor",
    "and": "bitwise_and_tensor",
    "or": "bitwise_or_tensor",
    "xor": "bitwise_xor_tensor",
}


def _operator(name: str, left: Tensor | Number, right: Tensor | Number) -> str:
    if name != "pow":
        return _OPERATORS.get(name, name)
    return "_".join(["pow", *("scalar" if is_number(x) else "tensor" for x in (left, right))])


def _needs_numpy(*sides: Tensor | Number) -> bool:
    """The operators, like PyTorch, have no arithmetic for the type of a sum of uint8."""
    return any(isinstance(x, pyacl.Tensor) and is_wide_unsigned(x.dtype) for x in sides)


def _with_numpy(name: str, *sides: Tensor | Number) -> Any:
    arrays = (x.numpy() if isinstance(x, pyacl.Tensor) else x for x in sides)
    with np.errstate(all="ignore"):
        return getattr(operator, f"__{name}__")(*arrays)


def _is_operand(value: object) -> bool:
    return isinstance(value, pyacl.Tensor) or is_number(value)


def binary(name: str, *, reflected: bool = False) -> Method:
    def method(self: Tensor, other: Tensor | Number) -> Tensor:
        if not _is_operand(other):
            return NotImplemented  # type: ignore[no-any-return]
        sides = (other, self) if reflected else (self, other)
        if _needs_numpy(*sides):
            return pyacl.Tensor(_with_numpy(name, *sides), device=self.device)
        if reflected and not self.ndim and is_number(other):
            return method(self[None], other)[0]  # or the number would be narrowed to self's type
        result: Tensor = getattr(pyacl.ops, _operator(name, *sides))(*sides)
        return result

    return method


def in_place(name: str) -> Method:
    def method(self: Tensor, other: Tensor | Number) -> Tensor:
        if not _is_operand(other):
            return NotImplemented  # type: ignore[no-any-return]
        if _needs_numpy(self, other):
            self[...] = _with_numpy(f"i{name}", self, other)
        else:
            getattr(pyacl.ops, f"{_operator(name, self, other)}_")(self, other)
        return self

    return method


def _promoted(*types: DType) -> DType:
    """As PyTorch does: an integer beside a float takes the float's type, however narrow."""
    low, high = sorted(types, key=category)
    if low == high or category(low) < 2 <= category(high):
        return high
    if category(high) < 2:
        return np.promote_types(low, high)
    return np.promote_types(*(np.float32 if each.itemsize < 4 else each for each in types))


def matmul(self: Tensor, other: Tensor) -> Tensor:
    if not isinstance(other, pyacl.Tensor):
        return NotImplemented
    dtype = _promoted(self.dtype, other.dtype)
    if _needs_numpy(self, other) or not category(dtype):
        return pyacl.Tensor(_with_numpy("matmul", self, other), device=self.device)
    left, right = (x if x.dtype == dtype else x.astype(dtype) for x in (self, other))
    return pyacl.ops.matmul(left, right)


def matmul_in_place(self: Tensor, other: Tensor) -> Tensor:
    product = self @ other
    if product.shape != self.shape or category(product.dtype) > category(self.dtype):
        raise ValueError(
            f"the product is {product.dtype} {product.shape}, which does not fit in {self.dtype} "
            f"{self.shape}; use a = a @ b"
        )
    self[...] = product
    return self

"""The arithmetic of strided views. Strides and offsets count elements."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable, Sequence
from types import EllipsisType
from typing import NamedTuple, SupportsIndex, TypeAlias

Shape: TypeAlias = int | Sequence[int]
_Entry: TypeAlias = SupportsIndex | slice | EllipsisType | None
Index: TypeAlias = _Entry | tuple[_Entry, ...]


def integers(values: Shape) -> tuple[int, ...]:
    return tuple(map(operator.index, values if isinstance(values, Iterable) else [values]))


def _is_mask_or_array(entry: object) -> bool:
    """Some of these pass for integers, as PyTorch's tensors of one element do."""
    is_mask = isinstance(entry, bool) or "bool" in str(getattr(entry, "dtype", ""))
    return is_mask or getattr(entry, "ndim", 0) > 0


class Layout(NamedTuple):
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int

    @staticmethod
    def contiguous(shape: tuple[int, ...], offset: int = 0) -> Layout:
        if any(length < 0 for length in shape):
            raise ValueError(f"shape is {shape}; lengths cannot be negative")
        strides = [math.prod(max(n, 1) for n in shape[axis + 1 :]) for axis in range(len(shape))]
        return Layout(shape, tuple(strides), offset)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def span(self) -> int:
        """Elements from the view's first to its last, with the gaps."""
        return 1 + sum((n - 1) * stride for n, stride in self._axes()) if self.size else 0

    def _axes(self) -> list[tuple[int, int]]:
        return list(zip(self.shape, self.strides, strict=True))

    def _runs(self) -> list[tuple[int, int]]:
        """The fewest (length, stride) axes that visit the same elements in the same order."""
        runs: list[tuple[int, int]] = []
        for length, stride in self._axes():
            if runs and length != 1 and runs[-1][1] == length * stride:
                runs[-1] = (runs[-1][0] * length, stride)
            elif length != 1:
                runs.append((length, stride))
        return runs

    @property
    def is_contiguous(self) -> bool:
        return self.size <= 1 or self._runs() == [(self.size, 1)]

    def permuted(self, axes: tuple[int, ...]) -> Layout:
        rank = len(self.shape)
        if sorted(axis + rank if axis < 0 else axis for axis in axes) != list(range(rank)):
            raise ValueError(f"axes is {axes}; name each of the {rank} axes once")
        shape, strides = (tuple(old[axis] for axis in axes) for old in (self.shape, self.strides))
        return Layout(shape, strides, self.offset)

    def reshaped(self, wanted: tuple[int, ...]) -> Layout | None:
        """The same elements in another shape, or None if only a copy can have it."""
        known = math.prod(n for n in wanted if n != -1)
        fills = wanted.count(-1) == 1 and known > 0
        shape = tuple(self.size // known if n == -1 and fills else n for n in wanted)
        if math.prod(shape) != self.size or any(n < 0 for n in shape):
            raise ValueError(f"cannot reshape {self.shape} to {wanted}")
        if self.is_contiguous:
            return Layout.contiguous(shape, self.offset)
        runs = self._runs()
        strides: list[int] = []
        left, stride = 1, 1
        for length in reversed(shape):
            if left == 1 and length != 1:
                left, stride = runs.pop()
            if left % length:
                return None
            strides.insert(0, stride)
            left, stride = left // length, stride * length
        return Layout(shape, tuple(strides), self.offset)

    def indexed(self, index: Index) -> Layout:
        """NumPy's basic indexing, with positive steps."""
        entries = list(index) if isinstance(index, tuple) else [index]
        ellipses = [i for i, entry in enumerate(entries) if entry is ...]
        named = sum(entry is not None and entry is not ... for entry in entries)
        if named > len(self.shape) or len(ellipses) > 1:
            raise IndexError(f"too many indices for a tensor of shape {self.shape}")
        at = ellipses[0] if ellipses else len(entries)
        entries[at : at + 1] = [slice(None)] * (len(self.shape) - named)

        old = iter(self._axes())
        axes: list[tuple[int, int]] = []
        offset = self.offset
        for entry in entries:
            length, stride = (1, 1) if entry is None else next(old)
            if entry is None or isinstance(entry, slice):
                picked = range(length)[entry or slice(None)]
                if picked.step < 0:
                    raise ValueError(f"step is {picked.step}; a tensor's slices go forwards")
                axes.append((len(picked), stride * picked.step if len(picked) > 1 else stride))
                offset += picked.start * stride if picked else 0
            elif isinstance(entry, SupportsIndex) and not _is_mask_or_array(entry):
                position = operator.index(entry)
                if not -length <= position < length:
                    raise IndexError(f"index {position} is outside an axis of length {length}")
                offset += position % length * stride
            else:
                kind = type(entry).__name__
                raise TypeError(f"an index is made of integers, slices, ... and None, not {kind}")
        shape = tuple(length for length, _ in axes)
        return Layout(shape, tuple(stride for _, stride in axes), offset if all(shape) else 0)

"""row_norm.c as a Python function on NumPy views."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

import pyacl


def one_for_each_row(x: Any, *, scale: float) -> tuple[tuple[int, ...], Any]:
    if len(x.shape) != 2:
        raise ValueError(f"x has the shape {x.shape}; pass a matrix")
    return x.shape[:1], x.dtype


@pyacl.operator(name="RowNorm", infer=one_for_each_row)
def row_norm(x: NDArray[Any], norms: NDArray[Any], *, scale: float = 1.0) -> None:
    norms[...] = scale * np.sqrt((x * x).sum(axis=1))


def main() -> int:
    x = pyacl.Tensor([[3, 4], [5, 12], [8, 15]], np.float32)
    # It takes its place in the stream, between the two additions.
    norms = row_norm(x + x, scale=0.5) + 1
    right = norms.numpy().tolist() == [6, 14, 18]
    print("test pass" if right else "test failed")
    return 0 if right else 1


if __name__ == "__main__":
    sys.exit(main())

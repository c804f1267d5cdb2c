"""The functions of pyacl.ops that have no entry in the operator spec."""

from pyacl._typed.layout import Shape
from pyacl._typed.op_runner import OpRunner
from pyacl._typed.stream import Stream
from pyacl._typed.tensor import Tensor


def stride_copy(
    x: Tensor,
    shape: Shape,
    strides: Shape,
    offset: int | None = None,
    out: Tensor | None = None,
    *,
    stream: Stream | None = None,
) -> Tensor:
    """Copies a strided view of x's whole storage, with the single operator AsStrided.

    `strides` and `offset` count elements. As in `torch.as_strided`, `offset` counts from the start
    of the storage, not from x's first element, and None stands for `x.offset`; x's own shape and
    strides play no part. The result is contiguous, unless `out` is given and is not.
    """
    if not isinstance(x, Tensor):
        raise TypeError(f"x must be a Tensor, not {type(x).__name__}")
    view = x.as_strided(shape, strides, offset)
    if out is None:
        out = Tensor.empty(view.shape, x.dtype, device=x.device)
    elif not isinstance(out, Tensor):
        raise TypeError(f"out must be a Tensor or None, not {type(out).__name__}")
    elif (out.shape, out.dtype) != (view.shape, x.dtype):
        raise ValueError(f"out is {out.dtype} {out.shape}; it must be {x.dtype} {view.shape}")
    storage = x.as_strided(x._open().allocation.size // x.dtype.itemsize, 1, 0)
    with OpRunner("AsStrided", [storage, view.shape, view.strides, [view.offset]], [out]) as runner:
        runner.run(stream)
    return out

"""Faults that later wheels have mended. Those wheels get none of this."""

import functools
import math
from typing import Any

import torch
from torch import Tensor

from .. import releases
from ..cure import Kernel, Say, cure, override
from ..gates import equals
from ..limits import rehearse


@cure(
    "lstm-forward",
    wheels=["2.7.1", "2.9.0", "2.10.0"],
    fault="nn.LSTM refuses an input with no batch, and misses weights that functional_call() or a"
    " parametrization gives it",
)
def _lstm_forward(say: Say) -> None:
    wheel = torch.nn.LSTM.forward
    if not wheel.__module__.startswith("torch_npu."):
        return

    @functools.wraps(wheel)
    def forward(self: Any, input: Any, hx: Any = None) -> Any:
        if self._weights_have_changed():
            say()
            self._update_flat_weights()
        if not isinstance(input, Tensor) or input.dim() != 2:
            return wheel(self, input, hx)
        say()
        axis = 0 if self.batch_first else 1
        y, state = wheel(self, input.unsqueeze(axis), hx and tuple(x.unsqueeze(1) for x in hx))
        return y.squeeze(axis), tuple(x.squeeze(1) for x in state)

    torch.nn.LSTM.forward = forward


_EXACT_ORDERS = None, 0, 1, 2, 3, math.inf, -math.inf
_NORMS = (
    *("linalg_vector_norm", "linalg_vector_norm.out", "norm.Scalar", "norm.ScalarOpt_dtype"),
    *("norm.ScalarOpt_dim", "norm.ScalarOpt_dim_dtype", "norm.out", "norm.dtype_out"),
)


@cure(
    "float64-norms",
    wheels=["2.7.1", "2.9.0"],
    fault="a float64 norm of an order other than 0 to 3 or infinity is only as precise as float32",
)
def _float64_norms(say: Say) -> None:
    def norm(wheel: Kernel, x: Tensor, *given: Any, **options: Any) -> Any:
        order, axes, keeps = given + (2, None, False)[len(given) :]
        dtype = options.get("dtype") or x.dtype
        if dtype is not torch.float64 or order in _EXACT_ORDERS or x.numel() == 0:
            return wheel(x, *given, **options)
        rehearse(wheel)
        say()
        result = x.to(x.device, dtype).abs().pow(order).sum(axes, keeps).pow(1 / order)
        return options["out"].resize_(result.shape).copy_(result) if "out" in options else result

    for name in _NORMS if releases.IS_EARLY else ():
        override(name)(norm)


@cure(
    "cast-copy",
    wheels=["2.7.1", "2.9.0", "2.10.0"],
    fault="to(dtype, copy=True) gives the tensor itself if it has that type",
)
def _cast_copy(say: Say) -> None:
    def to(wheel: Kernel, x: Tensor, dtype: torch.dtype, *rest: Any) -> Any:
        result = wheel(x, dtype, *rest)
        if result is not x or not any(rest[1:2]):
            return result
        say()
        return x.clone()

    for key in ("AutogradPrivateUse1", "PrivateUse1") if releases.WHEEL < (2, 13) else ():
        override("to.dtype", key, if_any=[equals(3, True)])(to)


_MOST_PIECES_ONE_BY_ONE = 32


@cure(
    "split-out",
    wheels=["2.7.1", "2.10.0", "2.10.0.post4"],
    fault="split_with_sizes_copy() may not resize its outputs",
)
def _split_out(say: Say) -> None:
    def split(wheel: Kernel, x: Tensor, sizes: Any, dim: int = 0, *, out: Any) -> None:
        if releases.IS_EARLY or len(sizes) > _MOST_PIECES_ONE_BY_ONE:
            for target, piece in zip(out, x.split_with_sizes(sizes, dim)):
                if target.shape != piece.shape:
                    say()
                    target.resize_(piece.shape)
        wheel(x, sizes, dim, out=out)

    if releases.IS_OLDER:
        override("split_with_sizes_copy.out")(split)

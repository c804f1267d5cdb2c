"""Operands that PyTorch converts, and the wheel does not."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from .. import releases
from ..cure import Kernel, Say, cure, override
from ..gates import has_dtype, is_on_cpu
from ..limits import rehearse

_SHORT_INTEGERS = {torch.uint8, torch.int8, torch.int16}
_INTEGERS = {*_SHORT_INTEGERS, torch.bool, torch.int32, torch.int64}


@cure(
    "integer-math",
    wheels=["2.13.0"],
    fault="exp, erf, erfc and logit fail for some integer types, as the wheel wants integers back",
)
def _integer_math(say: Say) -> None:
    def function(
        dtypes: set[torch.dtype], wheel: Kernel, x: Tensor, *arguments: Any, **options: Any
    ) -> Any:
        if x.dtype in dtypes:
            if "out" not in options:
                rehearse(wheel, may_fail=True)
            say()
            x = x.to(torch.get_default_dtype())
        return wheel(x, *arguments, **options)

    def convert(name: str, dtypes: set[torch.dtype]) -> None:
        override(name, if_any=[has_dtype(0, each) for each in dtypes])(partial(function, dtypes))

    convert("exp", {*_SHORT_INTEGERS, torch.int32})
    for name in ("erf", "erfc"):
        convert(name, _SHORT_INTEGERS)
    for name in ("logit", "logit.out"):
        convert(name, _INTEGERS)


_REFUSED_POSITIONS = {
    "eq_.Tensor": [1],
    "ge.Tensor_out": [0, 1],
    "isclose": [0, 1],
    "logaddexp": [0, 1],
    "logaddexp.out": [0, 1],
    "logaddexp2": [0, 1],
    "logaddexp2.out": [0, 1],
    "logical_and": [0],
    "logical_and.out": [0],
    "logical_or": [0],
    "logical_or.out": [0, 1],
    "logical_xor": [0, 1],
    "logical_xor.out": [0, 1],
}
if releases.IS_EARLY:
    _REFUSED_POSITIONS |= {f"{name}.Tensor": [0] for name in ("gt", "le", "lt", "ne")}
if releases.IS_OLDER:
    _REFUSED_POSITIONS |= {f"logical_and{form}": [0, 1] for form in ("", "_", ".out")}


def _is_cpu_scalar(operand: object) -> bool:
    return isinstance(operand, Tensor) and operand.is_cpu and operand.dim() == 0


@cure(
    "cpu-scalars",
    wheels=["2.13.0"],
    fault="some comparisons, logical operators and logaddexp refuse a 0-d tensor on the CPU",
)
def _cpu_scalars(say: Say) -> None:
    def binary(positions: Sequence[int], wheel: Kernel, *arguments: Any, **options: Any) -> Any:
        operands = list(arguments)
        for at in positions:
            if _is_cpu_scalar(operands[at]) and not operands[1 - at].is_cpu:
                say()
                operands[at] = operands[at].to(operands[1 - at].device)
        return wheel(*operands, **options)

    for name, positions in _REFUSED_POSITIONS.items():
        override(name, if_any=[is_on_cpu(at) for at in positions])(partial(binary, positions))


def _is_narrower(dtype: torch.dtype, scalar: Tensor) -> bool:
    """The wheel passes a CPU scalar as a number, of whose type only the kind counts."""
    wide = torch.promote_types(dtype, scalar.dtype)
    is_same_kind = dtype.is_floating_point == wide.is_floating_point and dtype != torch.bool
    return is_same_kind and dtype not in (wide, torch.float32)  # the device has no float64


@cure(
    "scalar-comparison",
    wheels=["2.13.0"],
    fault="a 0-d CPU tensor is rounded to the type of a 0-d tensor that it is compared with",
)
def _scalar_comparison(say: Say) -> None:
    def comparison(wheel: Kernel, a: Tensor, b: Tensor, **options: Any) -> Any:
        if _is_cpu_scalar(b) and a.dim() == 0 and _is_narrower(a.dtype, b):
            say()
            b = b.to(a.device)
        elif _is_cpu_scalar(a) and b.dim() == 0 and _is_narrower(b.dtype, a):
            say()
            a = a.to(b.device)
        return wheel(a, b, **options)

    for name in ("eq", "ne", "lt", "le", "gt", "ge"):
        for overload in ("Tensor", "Tensor_out"):
            override(f"{name}.{overload}", if_any=[is_on_cpu(0), is_on_cpu(1)])(comparison)


_HALVES = torch.float16, torch.bfloat16
_CONVERTED_TOGETHER = {pair for x in _HALVES for pair in ((x, torch.float32), (torch.float32, x))}


@cure(
    "foreach-copy-types",
    wheels=["2.10.0.post4", "2.13.0"],
    fault="_foreach_copy_ between float32 and a half type neither broadcasts nor copies between"
    " devices",
)
def _foreach_copy_types(say: Say) -> None:
    """The wheel gives such lists to one operator, whatever their shapes and devices."""

    @override("_foreach_copy_")
    def _(wheel: Kernel, outs: Any, sources: Any, non_blocking: bool = False) -> Any:
        pairs = list(zip(outs, sources))
        if len(outs) != len(sources) or not any(
            (out.dtype, x.dtype) in _CONVERTED_TOGETHER
            and (out.shape != x.shape or not out.device == x.device == outs[0].device)
            for out, x in pairs
        ):
            return wheel(outs, sources, non_blocking)
        say()
        for out, x in pairs:
            out.copy_(x, non_blocking)
        return None

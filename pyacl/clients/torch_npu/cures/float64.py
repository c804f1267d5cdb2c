"""Casts to float64, which the wheel gives as float32, and the operators that refuse float64."""

from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from ..callers import callers
from ..cure import Kernel, Say, cure, override
from ..gates import equals, has_dtype
from ..limits import rehearse, widened
from ..names import override_names


def _is_unseen() -> bool:
    """GradScaler widens its scale only to divide by it, and rounds the quotient to float32.
    Printing a tensor widens its values only to choose a notation."""
    module, _ = next(callers(), ("", ""))
    return module.startswith(("torch.", "torch_npu.")) and module.endswith(
        ("grad_scaler", "._tensor_str")
    )


@cure("float64-cast", wheels=["2.13.0"], fault="double() and other casts to float64 give float32")
def _cast(say: Say) -> None:
    # Every cast comes here, from Python or from within PyTorch, and no transfer does.
    def to(wheel: Kernel, x: Tensor, dtype: torch.dtype, *rest: Any, **options: Any) -> Any:
        if x.dtype is dtype and not rest and not options:
            return x
        if dtype is not torch.float64 or x.dtype is dtype:
            return wheel(x, dtype, *rest, **options)
        if _is_unseen():
            return x.float()
        say()
        return widened(torch.ops.aten.to.device(x, x.device, dtype, *rest, **options))

    for key in ("AutogradPrivateUse1", "PrivateUse1"):
        override("to.dtype", key, if_any=[equals(1, torch.float64)])(to)

    @override_names("_to_copy")
    def _(wheel: Kernel, x: Tensor, **options: Any) -> Any:
        widens = options.get("dtype") is torch.float64 and x.dtype is not torch.float64
        if widens and options.get("device") is None and options.get("layout") is None:
            say()
            return widened(wheel(x, **options | {"device": x.device}))
        return wheel(x, **options)

    # PyTorch casts the scales of channels to float64, which the wheel's product then has too.
    @override("dequantize.self", "QuantizedPrivateUse1")
    def _(wheel: Kernel, x: Tensor) -> Any:
        return wheel(x).float()


# A program that casts to float64 can use these on a chip, since it has float32 there.
_REFUSING = (
    "_linalg_svd.default",
    "argsort.stable",
    "convolution.default",
    "convolution_backward.default",
    "isin.Tensor_Scalar",
    "isin.Tensor_Tensor",
    "linalg_svdvals.default",
    "sort.stable",
    "upsample_bilinear2d.default",
    "upsample_bilinear2d_backward.default",
)


@cure(
    "float64-operators",
    wheels=["2.13.0"],
    fault="convolutions, svd, isin, stable sorts and bilinear interpolation take no float64",
)
def _operators(say: Say) -> None:
    def call(operator: Kernel, wheel: Kernel, x: Tensor, *rest: Any, **options: Any) -> Any:
        if x.dtype is not torch.float64:
            return wheel(x, *rest, **options)
        rehearse(wheel, may_fail=True)
        say()
        results = operator(x.cpu(), *tree_map_only(Tensor, Tensor.cpu, rest), **options)
        return tree_map_only(Tensor, lambda result: result.contiguous().to(x.device), results)

    for name in _REFUSING:
        packet, overload = name.split(".")
        operator = getattr(getattr(torch.ops.aten, packet), overload)
        register = override(name.removesuffix(".default"), if_any=[has_dtype(0, torch.float64)])
        register(partial(call, operator))

"""Where the wheel takes float32 for float64: casts, most norms, and BatchNorm's gradient."""

import math
from typing import Any

import torch
from torch import Tensor

from ..callers import callers
from ..cure import Kernel, Say, cure, override
from ..names import override_names


def _is_for_a_scaler() -> bool:
    """GradScaler widens its scale only to divide by it, and rounds the quotient to float32."""
    module, _ = next(callers(), ("", ""))
    return module.startswith(("torch.", "torch_npu.")) and module.endswith("grad_scaler")


@cure("float64-cast", wheels=["2.13.0"], fault="double() and other casts to float64 give float32")
def _cast(say: Say) -> None:
    # Every cast comes here, from Python or from within PyTorch, and no transfer does.
    def to(wheel: Kernel, x: Tensor, dtype: torch.dtype, *rest: Any, **options: Any) -> Any:
        if x.dtype is dtype and not rest and not options:
            return x
        if dtype is not torch.float64 or x.dtype is dtype:
            return wheel(x, dtype, *rest, **options)
        if _is_for_a_scaler():
            return x.float()
        say()
        return torch.ops.aten.to.device(x, x.device, dtype, *rest, **options)

    for key in ("AutogradPrivateUse1", "PrivateUse1"):
        override("to.dtype", key)(to)

    @override_names("_to_copy")
    def _(wheel: Kernel, x: Tensor, **options: Any) -> Any:
        widens = options.get("dtype") is torch.float64 and x.dtype is not torch.float64
        if widens and options.get("device") is None and options.get("layout") is None:
            say()
            options["device"] = x.device
        return wheel(x, **options)


NORMS = (
    "linalg_vector_norm",
    "linalg_vector_norm.out",
    "norm.Scalar",
    "norm.ScalarOpt_dim",
    "norm.ScalarOpt_dim_dtype",
    "norm.ScalarOpt_dtype",
    "norm.out",
    "norm.dtype_out",
)
SOUND_ORDERS = (None, 0, 1, 2, 3, math.inf, -math.inf)


@cure(
    "float64-norm",
    wheels=["2.13.0"],
    fault="a float64 norm is computed in float32, unless its order is 0, 1, 2, 3 or infinite",
)
def _norm(say: Say) -> None:
    def powered(x: Tensor, p: float, dim: Any = None, keepdim: bool = False) -> Tensor:
        sizes = x.abs().to(x.device, torch.float64)
        return sizes.pow(p).sum(dim, keepdim).pow(1 / p)

    def norm(wheel: Kernel, x: Tensor, *rest: Any, **options: Any) -> Any:
        is_wide = (options.get("dtype") or x.dtype) in (torch.float64, torch.complex128)
        if not is_wide or not rest or rest[0] in SOUND_ORDERS or x.numel() == 0:
            return wheel(x, *rest, **options)
        say()
        result = powered(x, *rest)
        return options["out"].resize_(result.shape).copy_(result) if "out" in options else result

    for operator in NORMS:
        override(operator)(norm)


@cure(
    "float64-batch-norm",
    wheels=["2.13.0"],
    fault="the gradients of a float64 BatchNorm are only as precise as float32",
)
def _batch_norm(say: Say) -> None:
    @override("native_batch_norm_backward")
    def _(wheel: Kernel, grad: Tensor, x: Tensor, *rest: Any) -> Any:
        if x.dtype is not torch.float64 or x.numel() == 0:
            return wheel(grad, x, *rest)
        say()
        weight, mean, variance, _, _, training, eps, wanted = rest
        axes, channels = [0, *range(2, x.dim())], [-1] + [1] * (x.dim() - 2)
        if training:
            variance, mean = torch.var_mean(x, axes, correction=0)
        scale = (variance + eps).rsqrt().view(channels)
        normal = (x - mean.view(channels)) * scale
        by_weight, by_bias = (grad * normal).sum(axes), grad.sum(axes)
        if training:
            count = x.numel() // x.size(1)
            grad = grad - (by_bias.view(channels) + normal * by_weight.view(channels)) / count
        by_input = grad * (scale if weight is None else scale * weight.view(channels))
        results = zip((by_input, by_weight, by_bias), wanted, strict=True)
        return tuple(result if is_wanted else None for result, is_wanted in results)

"""The mean and inverse deviation that the normalisation operators return beside their result."""

from typing import Any

import torch
from torch import Tensor

from ..cure import Kernel, Say, cure
from ..names import override_names

BATCH_NORMS = (
    "native_batch_norm",
    "_native_batch_norm_legit",
    "_native_batch_norm_legit_functional",
    "_native_batch_norm_legit_no_training",
    "_batch_norm_impl_index",
)


@cure(
    "saved-statistics",
    wheels=["2.13.0"],
    fault="the statistics that native_batch_norm() and native_layer_norm() return have another"
    " type or shape",
)
def _statistics(say: Say) -> None:
    def restated(results: Any, given: list[Any], shape: Any) -> Any:
        """They have the result's type, unless a parameter is float32."""
        out, mean, deviation, *rest = results
        is_mixed = any(isinstance(x, Tensor) and x.dtype == torch.float32 for x in given)
        dtype = torch.float32 if is_mixed else out.dtype
        if mean.dtype == dtype and mean.shape == shape:
            return results
        say()
        both = (
            x.to(dtype) if x.shape == shape else x.new_empty(shape, dtype=dtype)
            for x in (mean, deviation)
        )
        return out, *both, *rest

    @override_names("native_layer_norm")
    def _(wheel: Kernel, x: Tensor, normalized_shape: Any, *arguments: Any, **options: Any) -> Any:
        results = wheel(x, normalized_shape, *arguments, **options)
        axes = len(normalized_shape)
        return restated(results, [*arguments, *options.values()], x.shape[:-axes] + (1,) * axes)

    def batch_norm(wheel: Kernel, x: Tensor, *arguments: Any, **options: Any) -> Any:
        results = wheel(x, *arguments, **options)
        first_flag = next((flag for flag in arguments if isinstance(flag, bool)), False)
        training = options.get("training", first_flag)
        if training and x.dtype == torch.float64:  # the wheel has rounded them to float32
            say()
            eps = options.get("eps", [0, *(n for n in arguments if type(n) in (int, float))][-1])
            variance, mean = torch.var_mean(x.detach(), [0, *range(2, x.dim())], correction=0)
            return results[0], mean, (variance + eps).rsqrt(), *results[3:]
        shape = (x.size(1) if training else 0,)
        return restated(results, [*arguments, *options.values()], shape)

    for operator in BATCH_NORMS:
        override_names(operator)(batch_norm)

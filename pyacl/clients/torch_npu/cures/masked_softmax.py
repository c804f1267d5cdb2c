"""PyTorch's masked softmax, which the wheel gives to an operator with other edge cases."""

from __future__ import annotations

from typing import Any

from torch import Tensor

from ..cure import Kernel, Say, cure, override


@cure(
    "masked-softmax-rows",
    wheels=["2.13.0"],
    fault="_masked_softmax gives equal weights, not NaN, to a row that is all masked",
)
def _masked_softmax_rows(say: Say) -> None:
    @override("_masked_softmax")
    def _(
        wheel: Kernel, x: Tensor, mask: Tensor, dim: int | None = None, mask_type: int | None = None
    ) -> Any:
        weights = wheel(x, mask, dim, mask_type)
        if x.dim() != 4 or dim not in (None, -1, 3) or mask_type != 2:  # done on the CPU
            return weights
        hidden = mask.all(-1, keepdim=True)
        if not hidden.any():
            return weights
        say()
        return weights.masked_fill_(hidden, float("nan"))

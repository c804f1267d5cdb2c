"""The fused calls of a mixture of experts."""

from typing import Any

import torch
from torch import Tensor

from .. import releases
from ..cure import Kernel, Say, cure, override


@cure(
    "grouped-add-sizes",
    wheels=["2.13.0"],
    fault="npu_grouped_matmul_add takes a group_list of sizes for one of ends",
)
def _grouped_add_sizes(say: Say) -> None:
    def add(
        wheel: Kernel, sums: Tensor, x: Tensor, weight: Tensor, groups: Tensor, **options: Any
    ) -> Any:
        form = options.pop("group_list_type", None)
        if form not in (None, 0, 1):
            raise ValueError(f"group_list_type is {form}; pass 0 for ends or 1 for sizes")
        if form == 1:
            say()
            groups = groups.cumsum(0)
        return wheel(sums, x, weight, groups, **options)

    override("npu_grouped_matmul_add", namespace="npu")(add)
    override("npu_grouped_matmul_add_", namespace="npu")(add)


@cure(
    "grouped-add-input",
    wheels=["2.13.0"],
    fault="npu_grouped_matmul_add changes its first argument",
)
def _grouped_add_input(say: Say) -> None:
    @override("npu_grouped_matmul_add", namespace="npu")
    def _(wheel: Kernel, sums: Tensor, *arguments: Any, **options: Any) -> Any:
        say()
        if releases.IS_EARLY:  # which return a tensor that nothing wrote
            return torch.ops.npu.npu_grouped_matmul_add_(sums.clone(), *arguments, **options)
        return wheel(sums.clone(), *arguments, **options)


# The wheel reads the ends of the range, even of an empty one, if there are so many experts.
# The early wheels always do.
_SPECIAL_COUNT = 128


@cure(
    "routing-default-range",
    wheels=["2.13.0"],
    fault="npu_moe_init_routing_v2 without active_expert_range keeps its first call's expert_num,"
    " and crashes with 128 experts",
)
def _routing_default_range(say: Say) -> None:
    kept: list[int] = []

    @override("npu_moe_init_routing_v2", namespace="npu")
    def _(wheel: Kernel, *arguments: Any, **options: Any) -> Any:
        count = options.get("expert_num", -1)
        if not options.get("active_expert_range"):
            if count != _SPECIAL_COUNT and not kept and not releases.IS_EARLY:
                kept.append(count)
            if count > 0 and count not in kept:
                say()
                options["active_expert_range"] = [0, count]
        return wheel(*arguments, **options)

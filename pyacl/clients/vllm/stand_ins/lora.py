"""LoRA's two products, in which each row has an adapter of its own, or none if that is negative.

`bgmv` names an adapter for each row, and `sgmv` one for each run of rows.
"""

import torch
import torch_npu
from torch import Tensor

from ..stand_in import operator


def _add_products(x: Tensor, weight: Tensor, adapters: Tensor, y: Tensor, scale: float) -> None:
    """Adds `scale * weight[adapters[i]] @ x[i]` to `y[i]`. Either's columns may be padded."""
    if x.is_meta or x.numel() == 0:
        return
    matrices = weight.flatten(0, -3)[:, : y.shape[1]].float()
    count, width, _ = matrices.shape
    # In order of adapter, the rows make one grouped product. Those with none come after its end.
    keys, order = torch.where(adapters < 0, count, adapters).float().sort()
    groups = torch.arange(count, dtype=keys.dtype, device=keys.device)
    (products,) = torch_npu.npu_grouped_matmul(
        [x.index_select(0, order).float()],
        [matrices.mT],
        group_list=torch.searchsorted(keys, groups, right=True),
        split_item=2,
        group_type=0,
    )
    products.masked_fill_((keys >= count)[:, None], 0)
    y[:, :width].add_(torch.empty_like(products).index_copy_(0, order, products), alpha=scale)


def _of_each_row(adapters: Tensor, lengths: Tensor, x: Tensor) -> Tensor:
    """Rows after the last run are padding, and have no adapter."""
    if x.is_meta:
        return adapters
    rows = torch.arange(x.shape[0], device=x.device)
    runs = torch.searchsorted(lengths.cumsum(0), rows, right=True)
    return torch.cat([adapters, adapters.new_full((1,), -1)]).index_select(0, runs)


@operator("y")
def bgmv_shrink(x: Tensor, weight: Tensor, indices: Tensor, y: Tensor, scale: float) -> None:
    _add_products(x, weight, indices, y, scale)


@operator("y")
def bgmv_expand(
    x: Tensor, weight: Tensor, indices: Tensor, y: Tensor, slice_offset: int, slice_size: int
) -> Tensor:
    if y.is_meta:
        return torch.empty_like(y)
    _add_products(x, weight, indices, y[:, slice_offset : slice_offset + slice_size], 1)
    return y


@operator("y")
def sgmv_shrink(
    x: Tensor, weight: Tensor, lora_indices: Tensor, seq_len: Tensor, y: Tensor, scale: float
) -> None:
    bgmv_shrink(x, weight, _of_each_row(lora_indices, seq_len, x), y, scale)


@operator("y")
def sgmv_expand(
    x: Tensor,
    weight: Tensor,
    lora_indices: Tensor,
    seq_len: Tensor,
    y: Tensor,
    slice_offset: int,
    slice_size: int,
) -> Tensor:
    adapters = _of_each_row(lora_indices, seq_len, x)
    return bgmv_expand(x, weight, adapters, y, slice_offset, slice_size)

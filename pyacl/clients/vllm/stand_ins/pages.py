"""Where tokens go in the paged cache."""

from typing import Any

import torch
from torch import Tensor

from ..stand_in import kernel


@kernel("_compute_slot_mapping_kernel")
def _(
    grid: tuple[int],
    num_tokens: int,
    max_num_tokens: int,
    query_start_loc_ptr: Tensor,
    positions_ptr: Tensor,
    block_table_ptr: Tensor,
    block_size: int,
    slot_mapping_ptr: Tensor,
    TOTAL_CP_WORLD_SIZE: int,
    PAD_ID: int,
    **_: Any,
) -> None:
    if TOTAL_CP_WORLD_SIZE != 1:  # vllm-ascend computes those slots without this kernel
        raise NotImplementedError("pyacl's stand-in for slot mapping has no context parallelism")
    requests = grid[0] - 1
    tokens = torch.arange(num_tokens, dtype=query_start_loc_ptr.dtype, device=positions_ptr.device)
    owners = torch.searchsorted(query_start_loc_ptr[1 : requests + 1], tokens, right=True)
    # Tokens after the last request's are padding, whose slots stay as they are.
    is_owned = owners < requests
    positions = positions_ptr[:num_tokens] * is_owned
    pages = block_table_ptr[owners * is_owned, positions // block_size]
    slots = slot_mapping_ptr[:num_tokens]
    found = (pages * block_size + positions % block_size).to(slots.dtype)
    slots.copy_(torch.where(is_owned, found, slots))
    slot_mapping_ptr[num_tokens:max_num_tokens].fill_(PAD_ID)

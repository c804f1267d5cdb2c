"""Copies of the cache's pages to and from the host."""

import torch
from torch import Tensor

from ..runtime import call
from ..stand_in import GIVEN_ADDRESSES, operator

# ACL's kind of copy for each of the client's directions: to the device, and to the host.
_KINDS = {0: 1, 1: 2}


@operator()
def swap_blocks_batch(sources: Tensor, targets: Tensor, sizes: Tensor, direction: int) -> None:
    if direction not in _KINDS:
        raise ValueError(f"direction is {direction}; pass 0 (to the device) or 1 (to the host)")
    stream = torch.npu.current_stream().npu_stream
    for source, target, size in zip(
        sources.tolist(), targets.tolist(), sizes.tolist(), strict=True
    ):
        call("aclrtMemcpyAsync", target, size, source, size, _KINDS[direction], stream)


GIVEN_ADDRESSES.add("swap_blocks_batch")

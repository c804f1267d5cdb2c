"""Keeps vLLM's cache from filling the machine's RAM.

A page of the cache costs RAM once it has been written. vLLM hands out every page once before it
uses any again, which is free on a chip. Here, free pages that were written come first. This changes
which pages a request gets and how long a prefix is remembered, but no result.
"""

import sys
from functools import wraps
from typing import Any

from vllm.v1.core.kv_cache_utils import FreeKVCacheBlockQueue

# Of prefixes that no running request uses.
_KEPT_BYTES = 512 << 20


class FreePages(FreeKVCacheBlockQueue):  # type: ignore[misc]
    """vLLM's list holds only pages that were used: first those with no prefix, then the oldest."""

    def __init__(self, unused: list[Any], kept: int) -> None:
        super().__init__([])
        for page in unused:
            page.prev_free_block = page.next_free_block = None
        self._unused, self._kept = unused[::-1], kept
        self.num_free_blocks = len(unused)

    def popleft(self) -> Any:
        used = self.num_free_blocks - len(self._unused)
        is_worth_keeping = self.fake_free_list_head.next_free_block.block_hash is not None
        if self._unused and (used == 0 or (is_worth_keeping and used <= self._kept)):
            self.num_free_blocks -= 1
            return self._unused.pop()
        return super().popleft()

    def popleft_n(self, n: int) -> list[Any]:
        return [self.popleft() for _ in range(n)]

    def append_n(self, pages: list[Any]) -> None:
        self.prepend_n([page for page in pages if page.block_hash is None])
        super().append_n([page for page in pages if page.block_hash is not None])

    def get_all_free_blocks(self) -> list[Any]:
        return [*super().get_all_free_blocks(), *reversed(self._unused)]


def install() -> None:
    scheduler = sys.modules["vllm.v1.core.sched.scheduler"].Scheduler
    create = scheduler.__init__

    @wraps(create)
    def create_and_reorder(self: Any, *arguments: Any, **options: Any) -> None:
        create(self, *arguments, **options)
        cache, pool = self.kv_cache_config, self.kv_cache_manager.block_pool
        size = sum(tensor.size for tensor in cache.kv_cache_tensors)
        size *= self.vllm_config.parallel_config.world_size
        # Whoever gave the cache a size has allowed for it.
        if size > _KEPT_BYTES and self.vllm_config.cache_config.kv_cache_memory_bytes is None:
            kept = cache.num_blocks * _KEPT_BYTES // size
            pool.free_block_queue = FreePages(pool.free_block_queue.get_all_free_blocks(), kept)

    scheduler.__init__ = create_and_reorder

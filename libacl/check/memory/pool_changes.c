/* What pools tell the checker. */
#include "check/memory/graph_blocks.h"
#include "check/memory/pinned_blocks.h"

void check_pool_change(const PoolChange *change, Caller caller) {
    LOCK_CHECKER();
    graph_blocks_change(change, caller);
    pool_blocks_change(change, caller);
    pinned_blocks_change(change);
}

void check_pool_block(uintptr_t address, size_t size, bool is_in_use) {
    PoolChange change = {is_in_use ? POOL_GIVES_BLANK : POOL_TAKES_BACK, address, .size = size};
    check_pool_change(&change, caller_now());
}

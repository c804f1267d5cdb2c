/* What the adapter of a framework's pool tells the checker. Adapters are built with the library, so
 * this is no part of its interface. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum PoolChangeKind {
    POOL_GIVES_BLANK,
    POOL_GIVES_WRITTEN, /* to code that means to compute from whatever is there */
    POOL_GIVES_AS_IS,   /* its bytes keep what values they have */
    POOL_TAKES_BACK,    /* with a size of 0, the whole block at the address */
} PoolChangeKind;

typedef struct PoolChange {
    PoolChangeKind kind;
    uintptr_t address;
    size_t size, padding;
    bool is_for_graphs; /* see memory/graph_blocks.h */
    bool
        is_early; /* work that comes before it has yet to be launched, so the block is not judged */

    /* The library fills these in. */
    bool tells_all;   /* this pool marks every block, and keeps graphs' own memory apart */
    uint64_t capture; /* the one that is open, or 0 */
} PoolChange;

/* It does nothing without the checker. `call` names the change in findings, and lasts. */
__attribute__((visibility("default"))) void pyacl_private_pool_change(const char *call,
                                                                      PoolChange change);

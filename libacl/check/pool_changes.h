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

/* Who learns that work is over. What a framework learns for itself orders none of the program's
 * work. It only lets memory be freed, or as said here be used again. */
typedef enum Waiter {
    WAITER_PROGRAM,
    WAITER_POOL,           /* by an event: a block that was held back for it */
    WAITER_WATCHDOG,       /* by an event: any block that the work on the event's stream used */
    WAITER_SHRINKING_POOL, /* by a wait for the device */
    WAITER_COUNT,
} Waiter;

/* Under the checker, `finder` is called within each query of an event and each wait for an event or
 * a device, and says who made that call. Null ends this. */
typedef Waiter (*WaiterFinder)(void);
__attribute__((visibility("default"))) void pyacl_private_find_waiters(WaiterFinder finder);

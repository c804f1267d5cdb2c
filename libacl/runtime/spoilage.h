/* Device bytes that failed work should have written. Nothing may read them until they are written.
 *
 * The record is exact to the byte, since a framework's pool gives the same bytes to other tensors
 * without a word. Its lock may be taken under any other. */
#pragma once

#include "runtime/failure.h"
#include "runtime/memory.h"

/* An allocation's. Zeroed, it has no spoiled byte. */
typedef struct Spoilage {
    Failure *cause;     /* the latest, or null */
    int64_t first, end; /* all are among these */
    uint64_t *bits;     /* one a byte; if there was no memory for them, all of those count */
} Spoilage;

extern atomic_long spoiled_allocations;

/* While this is false, only spoilage_mark has anything to do. */
static inline bool spoilage_exists(void) {
    return atomic_load_explicit(&spoiled_allocations, memory_order_relaxed) != 0;
}

/* Spoils the outputs of work that had this `ending`, because of `cause`. Work that itself faulted
 * keeps what it would have updated in place. The host's reads cannot be refused, so a copy that had
 * nothing to bring leaves NaNs there. */
void spoilage_mark(const MemoryUse *uses, size_t count, Failure *cause, FailureKind ending);

/* Before work. Fails if it would read a spoiled byte, and then gives a reference to the cause. */
Status spoilage_admit(const MemoryUse *uses, size_t count, Failure **cause);

/* The same for work that the caller does at once. */
Status spoilage_admit_now(const MemoryUse *uses, size_t count);

/* After work that succeeded: what it wrote is sound. */
void spoilage_heal(const MemoryUse *uses, size_t count);

void spoilage_forget(Spoilage *spoilage);

/* Device bytes that failed work should have written. Nothing may read them until they are written.
 *
 * The record is exact to the byte, since a framework's pool gives the same bytes to other tensors
 * without a word. Its lock may be taken under any other. */
#pragma once

#include "runtime/allocation.h"

extern atomic_long allocations_with_invalid_bytes;

/* While this is false, only invalid_bytes_mark has anything to do. */
static inline bool invalid_bytes_exist(void) {
    return atomic_load_explicit(&allocations_with_invalid_bytes, memory_order_relaxed) != 0;
}

/* Invalidates the outputs of work that had this `ending`, because of `cause`. Work that itself
 * faulted keeps what it would have updated in place. The host's reads cannot be refused, so a copy
 * that had nothing to bring leaves NaNs there. */
void invalid_bytes_mark(const MemoryUse *uses, size_t count, Failure *cause, FailureKind ending);

/* Before work. Fails if it would read an invalid byte, and then gives a reference to the cause. */
Status invalid_bytes_admit(const MemoryUse *uses, size_t count, Failure **cause);

/* The same for work that the caller does at once. */
Status invalid_bytes_admit_now(const MemoryUse *uses, size_t count);

/* After work that succeeded: what it wrote is sound. */
void invalid_bytes_clear(const MemoryUse *uses, size_t count);

void invalid_bytes_forget(InvalidBytes *invalid);

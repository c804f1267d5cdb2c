/* Allocating device and pinned host memory, and freeing memory of every kind. */
#pragma once

#include "runtime/allocation.h"

/* `owner` is the context that asks. Only device memory belongs to it or to `device`. */
Status memory_allocate(MemoryKind kind, size_t size, int device, aclrtContext owner,
                       void **address);
Status memory_free(MemoryKind kind, void *address, const char *argument);

/* Ends the life of the allocation that starts at `address`, which `maker` must have made. */
Status memory_free_made_by(Maker maker, void *address, const char *argument);

/* Device memory for the library's own use, which the checker leaves alone. It may go with its
 * context, so the caller gets a reference, even with some failures, for memory_free_own. */
Status memory_allocate_own(size_t size, int device, aclrtContext owner, Allocation **allocation,
                           void **address);
void memory_free_own(Allocation *allocation);

/* The last step of an allocation's destroy call, once its bytes are gone. */
void memory_discard(Allocation *allocation);

/* Each frees what the program has not. */
void memory_free_owned_by(aclrtContext owner);
void memory_free_on_device(int device);
void memory_free_all(void);

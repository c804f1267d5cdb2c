/* Device and pinned host allocations. */
#pragma once

#include "base/handles.h"

/* Counted: a free call ends its life in the table at once, and the bytes go when the last task
 * that uses them is done. */
typedef struct Allocation Allocation;

typedef enum Effect {
    EFFECT_NONE, /* on no value that lasts: a workspace, or an input that is ignored */
    EFFECT_READS,
    EFFECT_WRITES,
    EFFECT_UPDATES,  /* reads, and then writes */
    EFFECT_SCATTERS, /* writes some elements of its view, and keeps the others */
} Effect;

/* Device bytes that some work will touch. */
typedef struct MemoryUse {
    const char *argument;      /* its name, for messages */
    uintptr_t address;         /* as the program gave it; this picks the allocation */
    int64_t first, end;        /* bytes [address + first, address + end); `first` may be negative */
    const struct Tensor *view; /* which of them; null for all */
    Effect effect;

    /* Results. An empty range is not looked up, and gets nulls. */
    Allocation *allocation;
    char *data; /* how the library reaches `address` */
} MemoryUse;

/* The one way from device addresses to memory. Checks that each range lies inside one live device
 * allocation, and holds those until memory_release. A refusal has the status `refusal` and holds
 * nothing. */
Status memory_resolve(MemoryUse *uses, size_t count, Status refusal);
void memory_release(MemoryUse *uses, size_t count);

/* The same check, holding nothing. */
Status memory_check(const MemoryUse *uses, size_t count, Status refusal);

/* From `address` to the end of its allocation, or 0 if it is in none. */
int64_t memory_bytes_from(uintptr_t address);

/* The rest serves the runtime and its own calls. */

/* Counts frees and unmappings: while it stays the same, so does what memory_require_kept says. */
uint64_t memory_losses(void);

/* Fails if any of the ranges that the captured `call` holds has been freed, or is not mapped. */
Status memory_require_kept(const MemoryUse *uses, size_t count, const char *call);

typedef enum MemoryKind { MEMORY_ORDINARY, MEMORY_PINNED, MEMORY_DEVICE } MemoryKind;

bool memory_is_live(uintptr_t address);

/* As memory_resolve, for one range that may be of any kind. Ordinary memory has no allocation. */
Status memory_resolve_any(MemoryUse *use, MemoryKind *kind);

/* `owner` is the context that asks. Only device memory belongs to it or to `device`. */
Status memory_allocate(MemoryKind kind, size_t size, int device, aclrtContext owner,
                       void **address);
Status memory_free(MemoryKind kind, void *address, const char *argument);

/* Device memory for the library's own use, which the checker leaves alone. It may go with its
 * context, so the caller gets a reference, even with some failures, for memory_free_own. */
Status memory_allocate_own(size_t size, int device, aclrtContext owner, Allocation **allocation,
                           void **address);
void memory_free_own(Allocation *allocation);

/* The checker's record of what a resolved range lies in, or null. */
struct Region *memory_region(const MemoryUse *use);

/* The device that a resolved range is on; -1 if it is empty, or on no one device. */
int memory_device(const MemoryUse *use);

size_t memory_available(int device);

/* Each frees what the program has not. */
void memory_free_owned_by(aclrtContext owner);
void memory_free_on_device(int device);
void memory_free_all(void);

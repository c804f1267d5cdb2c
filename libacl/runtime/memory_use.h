/* The bytes that some work will touch. */
#pragma once

#include <stdint.h>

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

typedef enum MemoryKind {
    MEMORY_ORDINARY,
    MEMORY_PINNED,
    MEMORY_DEVICE,
    MEMORY_MAPPED, /* host memory that also serves as device memory */
} MemoryKind;

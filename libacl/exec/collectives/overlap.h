/* Overlaps among the parts that one task sends and receives. */
#pragma once

#include "base/arena.h"
#include "comm/operation.h"
#include "runtime/memory_use.h"

/* A part that is not empty. */
typedef struct PartUse {
    Part *part;
    const MemoryUse *use;
    const Part *twin; /* for a sent part: the received one that may be the very same memory */
} PartUse;

/* A sent part, which is copied before anything is received over it. */
typedef struct Staging {
    const char *from;
    char *to;
    int64_t bytes;
    struct Staging *next;
} Staging;

/* Refuses received parts that overlap each other, and sorts them. Points each sent part that one
 * overlaps at a copy, and lists the copies to make. */
Status parts_separate(PartUse *received, size_t received_count, const PartUse *sent,
                      size_t sent_count, Arena *arena, Staging **stagings);

/* Memory that is never freed. A fault's handler may have interrupted malloc, so all that it needs
 * for a finding comes from here. */
#pragma once

#include <stddef.h>

/* Starts zeroed, and has no lock of its own. */
typedef struct BumpAllocator {
    char *block;
    size_t left;
} BumpAllocator;

/* Zeroed, and aligned for any integer; or null. */
void *bump_alloc(BumpAllocator *pool, size_t size);

#pragma once

#include "cpu/dispatch.h"

typedef struct BagKernels {
    /* Adds to `out`, in order, the `count` float32 rows of `table` that int64 `indices` name. */
    void (*add_rows)(void *out, const void *table, int64_t width, const void *indices,
                     int64_t count);
} BagKernels;

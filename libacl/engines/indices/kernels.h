/* Loops over contiguous indices, of int64 unless named. Each takes them a block at a time for as
 * long as all are from 0 to below `length`, and gives how many it did: the caller sees to the rest.
 */
#pragma once

#include "cpu/dispatch.h"

typedef struct IndexKernels {
    int64_t (*count_below)(const void *indices, int64_t count, int64_t length);
    int64_t (*count_below_i32)(const void *indices, int64_t count, int64_t length);

    /* to[i] = table[indices[i]], for elements of four bytes. */
    int64_t (*pick_words)(void *to, const void *table, const void *indices, int64_t count,
                          int64_t length);
} IndexKernels;

#define INDEX_KERNELS() KERNELS(IndexKernels, index_kernels)

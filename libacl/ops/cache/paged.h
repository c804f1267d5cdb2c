/* Paged caches, for other plans. A slot is block * block size + the place in the block. */
#pragma once

#include "plan/plan.h"

/* A cache may be strided, or in FRACTAL_NZ if its last axis is no longer than C0. Name it in the
 * spec's `blocked`, or all of it is copied in and out. */
typedef enum CacheOrder {
    CACHE_BY_TOKEN, /* [blocks, block size, ...] */
    CACHE_BY_RUN,   /* [blocks, width / run, block size, run], which clients call NZ */
} CacheOrder;

/* `pages` is a strided view of the cache: [blocks, block size, ...]. */
Status view_pages(const Tensor *cache, CacheOrder order, Tensor *pages);

Status require_rows_fit(const Tensor *pages, int64_t tokens, const Tensor *rows);

/* Puts `rows`, in any shape that has a row for each of the checked `slots`, into such a view. */
Status plan_put_rows(Plan *plan, const Tensor *pages, const Tensor *slots, const Tensor *rows);

typedef struct PagedPair {
    const Tensor *key_cache, *value_cache; /* the second may be null */
    CacheOrder order;
    const Tensor *key, *value; /* [tokens, ...], of their caches' types */
} PagedPair;

/* Puts token i into the slot slot_mapping[i], or nowhere if that is -1. */
Status plan_paged_write(Plan *plan, const PagedPair *pair, const Tensor *slot_mapping);

typedef struct PagedSequences {
    const Tensor *block_tables; /* [sequences, blocks] */
    const Tensor *lengths;
    bool are_cumulative;  /* the lengths are 0 and then each sequence's end */
    const Tensor *starts; /* may be null: each one's first token, rounded down to a block */
} PagedSequences;

/* Reads the sequences' tokens into key and value, end to end. Any rows after them are kept. */
Status plan_paged_load(Plan *plan, const PagedPair *pair, const PagedSequences *sequences);

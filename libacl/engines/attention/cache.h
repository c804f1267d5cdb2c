/* Finds a sequence's keys or values where they lie: in a shared prefix, in rows of its own, or in
 * the blocks that its table names. */
#pragma once

#include "engines/attention/serving_call.h"
#include "engines/attention/tiles.h"
#include "plan/follow.h"

typedef struct Cache {
    Heads data, prefix, scale, offset;
    bool scales_are_paged;
    int64_t size, chunk, chunk_stride; /* a row has `size` values, `chunk` of them together */
} Cache;

#define READS_CACHE(c)                                              \
    NAMED(READS((c)->data.place)), NAMED(READS((c)->prefix.place)), \
        NAMED(READS((c)->scale.place)), NAMED(READS((c)->offset.place))

/* Where some consecutive keys of one head are. */
typedef struct CachePosition {
    bool in_prefix;
    int64_t outer, head, row; /* the batch member or the block, and so on */
    int64_t sequence, token;  /* for scales that are not paged */
} CachePosition;

/* The rows of a batch member or a block, and the values in each. */
int64_t cache_rows(const Tensor *data);
int64_t cache_row_size(const Tensor *data);

/* Checks the operand against the keys, and its scales against a batch of `sequences`. */
Status read_kv_cache(Plan *plan, const CacheOperand *operand, const CacheOperand *key,
                     int64_t sequences, Cache *cache);

bool cache_is_read_in_place(const Cache *cache);

/* For rows that cannot be read in place, and empty for others. */
float *take_cache_buffer(BumpAllocator *allocator, const Cache *cache);

/* Up to TILE_KEYS rows: in place, or else as float32 in `buffer`. */
Matrix fetch_cache_rows(const Cache *cache, const Work *work, const CachePosition *at,
                        int64_t count, float *buffer);

/* For a follower: `count` rows of each of `heads` heads, from `at` on, were read. */
void follow_cache_rows(const Cache *cache, const CachePosition *at, int64_t heads, int64_t count);

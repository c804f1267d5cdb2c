/* What the forward and backward steps share: a thread's scratch, and the products of one tile. */
#pragma once

#include "engines/attention/kernels.h"
#include "engines/attention/problem.h"
#include "engines/gemm/gemm.h"

/* Up to so many queries a head, keys and values are not packed. */
enum { DECODE_QUERIES = 8 };

/* Hands out a thread's scratch. From address 0, it measures it. */
typedef struct BumpAllocator {
    uintptr_t next;
} BumpAllocator;

float *take_rows(BumpAllocator *allocator, int64_t rows, int64_t width);
void *take_gemm_scratch(BumpAllocator *allocator, const Problem *problem);

/* One thread, at one query head. */
typedef struct HeadContext {
    const Problem *problem;
    const Work *work;
    void *gemm_scratch;
    int64_t batch, head;
} HeadContext;

static inline int64_t prefix_keys(const HeadContext *context) {
    return context->problem->prefixes != NULL ? context->problem->prefixes[context->batch] : 0;
}

/* The matrix of the context's head, from a row on. For keys and values, of the head that it shares.
 */
Matrix query_matrix(const HeadContext *context, const Heads *heads, int64_t row);
Matrix key_matrix(const HeadContext *context, const Heads *heads, int64_t row);

static inline Matrix float_matrix(float *data, int64_t row_stride) {
    return (Matrix){data, DT_F32, row_stride, 1, NULL};
}

static inline int64_t padded(int64_t width) {
    return round_up(width, GEMM_ALIGNMENT);
}

/* As float32, in `buffer`. */
FloatRows copy_rows(Matrix from, int64_t rows, int64_t width, float *buffer);

/* Rows of query_matrix, to read. Those that a microkernel can take stay where they lie, since its
 * work hides the wait for them. Others are copied to `buffer`. */
FloatRows query_rows(const HeadContext *context, const Heads *heads, int64_t first, int64_t rows,
                     int64_t width, float *buffer);

void write_rows(const HeadContext *context, Matrix to, Matrix from, int64_t rows, int64_t width);

/* A block of keys or values as the right side of many products. It is packed when it is first
 * needed, and never if there are too few queries to repay that. */
typedef struct KvBlock {
    Matrix matrix;
    Panels panels;
    bool is_packed;
    const void *upcoming; /* rows of the same stride to prefetch, or null for those that follow */
} KvBlock;

float *take_kv_block(BumpAllocator *allocator, const Problem *problem, int64_t rows,
                     int64_t columns);
KvBlock kv_block_of(const Problem *problem, Matrix matrix, int64_t rows, int64_t columns,
                    float *buffer);

/* A tile's place among the scores. `key` counts from `block`, the first key of the KvBlock. */
typedef struct Tile {
    int64_t query, block, key;
    ScoreTile scores;
} Tile;

/* The tile of up to `rows` queries and the part of a block of `count` keys that they see.
 * False if they see none. */
bool find_tile(const HeadContext *context, int64_t query, int64_t rows, int64_t block,
               int64_t count, float *scores, Tile *tile);

/* result = a @ the columns of `transposed` that the tile has. */
void multiply_across(const HeadContext *context, const Tile *tile, const FloatRows *a,
                     KvBlock *transposed, GemmResult result);

/* Fills in the tile's scores, scaled and shifted. */
void compute_scores(const HeadContext *context, const Tile *tile, const FloatRows *queries,
                    KvBlock *keys);

/* to += alpha * weights @ the tile's rows of `kv`. */
void accumulate(const HeadContext *context, const Tile *tile, float alpha, float *weights,
                KvBlock *kv, const FloatRows *to);

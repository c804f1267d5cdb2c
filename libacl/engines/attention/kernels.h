/* What attention does to a tile of scores between its matrix products. */
#pragma once

#include "engines/gemm/microkernel.h"

enum { MAX_TILE_QUERIES = 80, TILE_KEYS = 256 };

/* A cache line longer than a tile, so that a column does not crowd into a few sets of the cache. */
enum { SCORE_ROW = TILE_KEYS + 16 };

/* A weight is e^(score - largest score). A tiny one, below e^-64, changes no sum of weights, but
 * shows where its value is large or the others are zero. Products of such numbers would be
 * subnormal, which some CPUs take a hundred times longer over. So the plain weights have zeros in
 * their place, and a tile that has any is gone through again for them, in units of e^-64. */
typedef enum WeightRange { PLAIN_WEIGHTS, TINY_WEIGHTS } WeightRange;
#define TINY_EXPONENT (-64.0F)
#define TINY_UNIT 1.6038109e-28F

/* Up to MAX_TILE_QUERIES rows of up to TILE_KEYS scores. Rows of scores, and of their gradients,
 * are SCORE_ROW floats apart. */
typedef struct ScoreTile {
    int64_t rows, columns;
    float *scores;

    /* Row r sees the columns from first + r * slope up to end + r * slope or least_end, where
     * `mask` is 0. */
    int64_t first, end, slope, least_end;
    const uint8_t *mask; /* or null */
    int64_t mask_row;

    /* Dropout keeps a score if bit number bit + r * bit_row + column is set. */
    const uint8_t *keep; /* or null */
    int64_t keep_bytes, bit, bit_row;
    float keep_scale;
} ScoreTile;

/* Rows of `width` floats. */
typedef struct FloatRows {
    float *data;
    int64_t stride, width;
} FloatRows;

/* `maxima` and `sums` hold whole vectors. A row that has seen no key has the maximum
 * -FLT_MAX and the sum 0. */
typedef struct AttentionKernels {
    /* The columns [*first, *end) outside which the mask hides every row. */
    void (*unmasked_span)(const ScoreTile *tile, int64_t *first, int64_t *end);

    /* Likewise for a bias of float32, float16 or bfloat16, which hides with -infinity. */
    void (*unhidden_span)(const ScoreTile *tile, DType dtype, const void *bias, int64_t bias_row,
                          int64_t *first, int64_t *end);

    /* Turns scores into plain weights, relative to the maxima so far and after dropout. Brings the
     * maxima, the sums and the weighted `totals` of earlier tiles, if any, up to date. True if
     * there are tiny weights. */
    bool (*weigh)(const ScoreTile *tile, float *maxima, float *sums, const FloatRows *totals);

    /* After `weigh`, turns the same scores into the tiny weights. */
    void (*weigh_tiny)(const ScoreTile *tile, const float *maxima);

    /* Divides the totals by their sums. `totals` holds whole vectors. */
    void (*normalize)(int64_t rows, const float *sums, const FloatRows *totals);

    /* Turns scores into probabilities after dropout, and `gradients` from those of the
     * probabilities into those of the scores, for one range. True if it leaves out tiny weights.
     */
    bool (*differentiate)(const ScoreTile *tile, WeightRange range, const float *maxima,
                          const float *sums, const FloatRows *out, const FloatRows *dy,
                          float *gradients);
} AttentionKernels;

#define ATTENTION_KERNELS() KERNELS(AttentionKernels, attention_kernels)

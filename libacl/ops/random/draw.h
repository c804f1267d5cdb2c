/* The engine under the distributions: element i is made from the words at i's place in the
 * sequence, so that neither threads nor strides change it. */
#pragma once

#include "ops/random/kernels.h"
#include "plan/plan.h"

#include <math.h>

/* Elements of tensors, which need not be aligned. */
typedef double __attribute__((aligned(1), may_alias)) StoredReal;
typedef int64_t __attribute__((aligned(1), may_alias)) StoredInteger;

/* A graph replays its plans unchanged, so it takes the seed and the offset from device memory. */
typedef struct Seeding {
    Sequence sequence;
    const Tensor *seed, *offset; /* both null, or one int64 each to add to `sequence` */
} Seeding;

static inline Seeding host_seeding(int64_t seed, int64_t offset) {
    return (Seeding){{seed, offset}, NULL, NULL};
}

/* A Seeding, for a step. */
typedef struct SequenceSource {
    Sequence sequence;
    bool reads_device;
    Place seed, offset;
} SequenceSource;

Status read_seeding(Seeding seeding, SequenceSource *source);
Sequence work_sequence(const Work *work, const SequenceSource *source);

typedef struct Draw Draw;

/* Consecutive elements, from `first`, with their words in whole groups. */
typedef struct Batch {
    const Work *work;
    uint32_t *words;
    int64_t first, count;
    void *out;
} Batch;

struct Draw {
    Status (*make)(const Draw *draw, const Batch *batch);
    Seeding seeding; /* read only while planning */
    DType dtype;     /* of what `make` writes */
    int words;       /* for each element: 1, 2 or 4 */
    union {
        Spread spread;
        struct {
            int64_t low, lowest, highest;
            uint64_t range;
        } integers;
    };
    struct {
        Place place; /* contiguous float64, if `make` reads any */
        int64_t length, samples;
    } weights;
};

/* Fills `out`, which has its shape already. */
Status plan_draw(Plan *plan, const Draw *draw, Tensor *out);

/* Refuses a pending output, where nothing else gives the shape. */
Status require_shaped(const Tensor *out);

Status require_probability(double prob);

/* A word is below this with the probability `prob`. */
static inline uint64_t word_threshold(double prob) {
    return (uint64_t)llround(prob * 0x1p32);
}

/* Reads a float64 in a step. */
static inline Status work_keep_prob(const Work *work, Place place, double *keep_prob) {
    *keep_prob = *(const StoredReal *)work_data(work, place);
    return *keep_prob >= 0 && *keep_prob <= 1
               ? ACL_SUCCESS
               : KERNEL_FAULT("keep_prob is %g; give from 0 to 1", *keep_prob);
}

/* From words 2i and 2i + 1. */
static inline uint64_t double_word(const uint32_t *words, int64_t i) {
    return (uint64_t)words[2 * i + 1] << 32 | words[2 * i];
}

/* From 0 to below 1. */
static inline double unit_fraction(const uint32_t *words, int64_t i) {
    return (double)(int64_t)(double_word(words, i) >> 11) * 0x1p-53;
}

/* Above 0 and below 1. */
static inline double open_fraction(const uint32_t *words, int64_t i) {
    return ((double)(int64_t)(double_word(words, i) >> 12) + 0.5) * 0x1p-52;
}

/* Fills `self` with numbers from `low` to below `high`. */
Status plan_draw_uniform(Plan *plan, Tensor *self, double low, double high, Seeding seeding);

/* The passes over a row of logits. No pointer needs any alignment. */
#pragma once

#include "base/dtype_id.h"
#include "cpu/dispatch.h"
#include "plan/unaligned.h"

/* A candidate has its token in the low half. The high half is smaller for a larger value. */
typedef uint64_t Candidate __attribute__((aligned(1), may_alias));

enum { GROUP_MULTIPLE = 64 };

typedef struct SamplingKernels {
    /* To float32, with infinity for NaN and 0 for -0. Returns the largest. */
    float (*widen)(DType type, const void *row, int64_t count, LooseF32 *values);

    /* maxima[g] is the largest of the values at g, g + groups and so on, leaving out a last round
     * that is not whole. `groups` is a multiple of GROUP_MULTIPLE, and at most `count`. */
    void (*group_maxima)(const LooseF32 *values, int64_t count, int64_t groups, LooseF32 *maxima);

    /* Lists in order the values whose score is not below `bound`. Returns how many. */
    int64_t (*collect)(const LooseF32 *values, const LooseF32 *scores, int64_t count, float bound,
                       Candidate *out);

    /* powers = e^(values - shift), which may be in place. */
    void (*raise)(const LooseF32 *values, int64_t count, float shift, LooseF32 *powers);

    /* The sum of those that are not above `bound`. */
    double (*sum_up_to)(const LooseF32 *weights, int64_t count, float bound);

    void (*fill)(DType type, void *row, int64_t count, float value);
} SamplingKernels;

#define SAMPLING_KERNELS KERNELS(SamplingKernels, sampling)

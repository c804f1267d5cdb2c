#include "ops/sampling/nucleus.h"

#include "engines/map/stage.h"
#include "plan/arguments.h"

#include <math.h>
#include <string.h>

enum { FEW_CANDIDATES = 48, BISECTIONS = 7, OCTAVES = 40 };

typedef struct Row {
    int64_t length;
    float largest;
    LooseF32 *values, *weights;
    Candidate *candidates, *spare;
} Row;

static uint32_t key_of(uint64_t candidate) {
    return candidate >> 32;
}

/* By key; equal ones keep their order. */
static void sort_candidates(const Row *row, int64_t count) {
    Candidate *from = row->candidates, *to = row->spare;
    if (count <= FEW_CANDIDATES) {
        for (int64_t i = 1; i < count; i++) {
            uint64_t next = from[i];
            int64_t at = i;
            for (; at > 0 && key_of(from[at - 1]) > key_of(next); at--) {
                from[at] = from[at - 1];
            }
            from[at] = next;
        }
        return;
    }
    uint32_t starts[4][256] = {0};
    for (int64_t i = 0; i < count; i++) {
        for (int digit = 0; digit < 4; digit++) {
            starts[digit][key_of(from[i]) >> 8 * digit & 255]++;
        }
    }
    for (int digit = 0; digit < 4; digit++) {
        if (starts[digit][key_of(from[0]) >> 8 * digit & 255] == count) {
            continue;
        }
        for (uint32_t byte = 0, start = 0; byte < 256; byte++) {
            uint32_t size = starts[digit][byte];
            starts[digit][byte] = start;
            start += size;
        }
        for (int64_t i = 0; i < count; i++) {
            to[starts[digit][key_of(from[i]) >> 8 * digit & 255]++] = from[i];
        }
        Candidate *sorted = to;
        to = from;
        from = sorted;
    }
    if (from != row->candidates) {
        memcpy(row->candidates, from, count * sizeof *from);
    }
}

/* At least k values reach the k-th largest of some groups' maxima, and seldom many more. */
static float bound_for_count(const Row *row, int64_t k) {
    int64_t groups = round_up(2 * k, GROUP_MULTIPLE);
    if (2 * groups > row->length) {
        return -INFINITY;
    }
    LooseF32 *maxima = row->weights;
    SAMPLING_KERNELS->group_maxima(row->values, row->length, groups, maxima);
    SAMPLING_KERNELS->collect(maxima, maxima, groups, -INFINITY, row->candidates);
    sort_candidates(row, groups);
    return maxima[(uint32_t)row->candidates[k - 1]];
}

/* A weight under the heaviest, such that the lighter ones add up to less than `spare`. */
static float bound_for_weight(const LooseF32 *weights, int64_t length, float heaviest,
                              double spare) {
    float bound = -INFINITY, low = -OCTAVES, high = 0;
    for (int i = 0; heaviest > 0 && i < BISECTIONS; i++) {
        float middle = (low + high) / 2, tried = heaviest * exp2f(middle);
        if (SAMPLING_KERNELS->sum_up_to(weights, length, tried) < spare) {
            bound = tried;
            low = middle;
        } else {
            high = middle;
        }
    }
    return bound;
}

/* Returns how many of the candidates are within the k largest. */
static int64_t rank_candidates(const Row *row, int64_t count, Limits limits) {
    Candidate *candidates = row->candidates;
    for (int64_t i = 0; limits.keeps_ties && i < count / 2; i++) {
        uint64_t early = candidates[i];
        candidates[i] = candidates[count - 1 - i];
        candidates[count - 1 - i] = early;
    }
    sort_candidates(row, count);
    int64_t kept = limits.k > 0 ? limits.k : count;
    while (limits.keeps_ties && kept < count &&
           key_of(candidates[kept]) == key_of(candidates[kept - 1])) {
        kept++;
    }
    return kept;
}

/* Turns logits into weights, which may be in place, and returns their total. */
static double weigh(const Row *row, const LooseF32 *logits, int64_t count) {
    SAMPLING_KERNELS->raise(logits, count, row->largest, row->weights);
    return SAMPLING_KERNELS->sum_up_to(row->weights, count, INFINITY);
}

Nucleus find_nucleus(DType dtype, const void *logits, int64_t length, Limits limits,
                     void *scratch) {
    const SamplingKernels *kernels = SAMPLING_KERNELS;
    Row row = {.length = length, .candidates = scratch};
    row.spare = row.candidates + length;
    row.values = (LooseF32 *)(row.spare + length);
    row.weights = row.values + length;
    row.largest = kernels->widen(dtype, logits, length, row.values);
    limits.k = limits.p <= 0 ? 1 : limits.k;

    Nucleus nucleus = {.tokens = row.candidates, .weights = row.weights, .total = 1};
    const LooseF32 *scores = row.values;
    float bound = -INFINITY;
    if (limits.k > 0) {
        bound = bound_for_count(&row, limits.k);
    } else if (limits.p < 1 && limits.is_probability) {
        double spare = kernels->sum_up_to(scores, length, INFINITY) - limits.p;
        bound = bound_for_weight(scores, length, row.largest, spare);
    } else if (limits.p < 1) {
        nucleus.total = weigh(&row, row.values, length);
        scores = row.weights;
        bound = bound_for_weight(scores, length, 1, nucleus.total * (1.0 - limits.p));
    }
    int64_t count = kernels->collect(row.values, scores, length, bound, row.candidates);
    count = has_limits(limits) ? rank_candidates(&row, count, limits) : count;

    for (int64_t i = 0; i < count; i++) {
        row.weights[i] = row.values[nucleus_token(&nucleus, i)];
    }
    if (!limits.is_probability) {
        double total = weigh(&row, row.weights, count);
        nucleus.total = scores == row.weights ? nucleus.total : total;
    }
    nucleus.count = limits.p <= 0 ? 1 : count;
    double ahead = 0;
    for (int64_t i = 1; limits.p < 1 && i < nucleus.count; i++) {
        ahead += row.weights[i - 1];
        nucleus.count = ahead >= limits.p * nucleus.total ? i : nucleus.count;
    }
    return nucleus;
}

Status stage_logits(Plan *plan, const Tensor *logits, DType dtype, Tensor *staged) {
    TRY(require_rank(logits, 2, 2));
    if (logits->dims[1] > INT32_MAX) {
        return INVALID("%s has the shape %s; give a row fewer than 2^31 tokens", logits->name,
                       SHAPE_TEXT(&logits->shape));
    }
    return stage_input(plan, logits, dtype, staged);
}

Status stage_per_row(Plan *plan, const Tensor *logits, const Tensor *given, const Scalar *otherwise,
                     DType dtype, Tensor *staged) {
    int64_t rows = logits->dims[0];
    if (given == NULL) {
        TRY(plan_temporary(plan, staged, dtype, SHAPE(rows)));
        return plan_copy(plan, otherwise, staged);
    }
    TRY(require_shape(given, given->rank == 2 ? SHAPE(rows, 1) : SHAPE(rows)));
    return stage_input(plan, given, dtype, staged);
}

#include "ops/routing/positions.h"

#include "engines/map/map.h"
#include "plan/unaligned.h"
#include "tensor/view.h"

#include <string.h>

Status plan_position_list(Plan *plan, const Tensor *given, Tensor *positions) {
    if (tensor_count(given) > INT32_MAX) {
        return INVALID_ARGUMENT(given->name, "has the shape %s; give it under 2^31 elements",
                                SHAPE_TEXT(&given->shape));
    }
    Tensor copy = TEMPORARY_OF(DT_I64);
    TRY(plan_copy(plan, given, &copy));
    tensor_set_shape(&copy, SHAPE(tensor_count(given)));
    copy.name = given->name;
    *positions = copy;
    return ACL_SUCCESS;
}

typedef struct Bounds {
    Place positions;
    const char *name;
    int64_t lowest, limit;
} Bounds;

static Status run_bounds(const void *parameters, const Work *work) {
    const Bounds *job = parameters;
    const LooseI64 *positions = work_data(work, job->positions);
    for (int64_t at = work->begin; at < work->end; at++) {
        if (positions[at] < job->lowest || positions[at] >= job->limit) {
            return KERNEL_FAULT("%s holds %" PRId64 " at position %" PRId64
                                "; use numbers in [%" PRId64 ", %" PRId64 ")",
                                job->name, positions[at], at, job->lowest, job->limit);
        }
    }
    return ACL_SUCCESS;
}

Status plan_checked_positions(Plan *plan, const Tensor *given, int64_t lowest, int64_t limit,
                              Tensor *positions) {
    TRY(plan_position_list(plan, given, positions));
    Bounds job = {positions->place, positions->name, lowest, limit};
    return STEP(plan, run_bounds, job, positions->dims[0], 8, CHECKS(positions));
}

typedef struct Repeating {
    Place positions;
    int64_t repeats;
} Repeating;

static Status run_repeating(const void *parameters, const Work *work) {
    const Repeating *job = parameters;
    LooseI64 *positions = work_data(work, job->positions);
    for (int64_t number = work->begin; number < work->end; number++) {
        for (int64_t i = 0; i < job->repeats; i++) {
            positions[number * job->repeats + i] = number;
        }
    }
    return ACL_SUCCESS;
}

Status plan_repeated_range(Plan *plan, int64_t count, int64_t repeats, Tensor *positions) {
    TRY(plan_temporary(plan, positions, DT_I64, SHAPE(saturating_mul(count, repeats))));
    Repeating job = {positions->place, repeats};
    return STEP(plan, run_repeating, job, count, saturating_mul(repeats, 8), WRITES(positions));
}

enum { DIGIT_BITS = 11, DIGITS = 1 << DIGIT_BITS };

typedef struct Sorting {
    Place keys, order, places, ends;
    int64_t count, first, counted;
} Sorting;

/* Makes the keys unsigned distances from the first in order, and gives the largest. */
static uint64_t rebase_keys(const Sorting *job, LooseI64 *keys) {
    int64_t lowest = INT64_MAX, highest = job->counted > 0 ? job->first : INT64_MIN;
    for (int64_t at = 0; at < job->count; at++) {
        lowest = min_i64(lowest, keys[at]);
        highest = max_i64(highest, keys[at]);
    }
    int64_t first = job->counted > 0 ? job->first : lowest;
    uint64_t largest = (uint64_t)highest - (uint64_t)first;
    if (lowest < first) {
        largest = largest < (uint64_t)job->counted ? (uint64_t)job->counted : largest + 1;
    }
    for (int64_t at = 0; at < job->count; at++) {
        keys[at] = (int64_t)(keys[at] < first ? largest : (uint64_t)keys[at] - (uint64_t)first);
    }
    return largest;
}

static void sort_by_digit(const LooseI64 *keys, int64_t count, uint64_t largest, int shift,
                          const LooseI64 *from, LooseI64 *to) {
    int32_t starts[DIGITS];
    int digits = largest >> shift < DIGITS ? (int)(largest >> shift) + 1 : DIGITS;
    memset(starts, 0, sizeof starts);
    for (int64_t at = 0; at < count; at++) {
        starts[((uint64_t)keys[at] >> shift) % DIGITS]++;
    }
    for (int32_t digit = 0, start = 0; digit < digits; digit++) {
        int32_t length = starts[digit];
        starts[digit] = start;
        start += length;
    }
    for (int64_t at = 0; at < count; at++) {
        to[starts[((uint64_t)keys[from[at]] >> shift) % DIGITS]++] = from[at];
    }
}

static Status run_sorting(const void *parameters, const Work *work) {
    const Sorting *job = parameters;
    LooseI64 *keys = work_data(work, job->keys), *ends = work_data(work, job->ends);
    LooseI64 *order = work_data(work, job->order), *places = work_data(work, job->places);
    uint64_t largest = rebase_keys(job, keys);
    for (int64_t at = 0; at < job->count; at++) {
        order[at] = at;
    }
    for (int shift = 0; job->count > 1 && shift < 64 && largest >> shift > 0; shift += DIGIT_BITS) {
        memcpy(places, order, (size_t)job->count * sizeof *order);
        sort_by_digit(keys, job->count, largest, shift, places, order);
    }
    for (int64_t at = 0; at < job->count; at++) {
        places[order[at]] = at;
    }
    for (int64_t key = 0, end = 0; key < job->counted; key++) {
        while (end < job->count && keys[order[end]] == key) {
            end++;
        }
        ends[key] = end;
    }
    return ACL_SUCCESS;
}

Status plan_sorted(Plan *plan, const Tensor *keys, int64_t first, int64_t counted, Sorted *sorted) {
    Tensor own;
    TRY(plan_position_list(plan, keys, &own));
    TRY(plan_temporary(plan, &sorted->order, DT_I64, &own.shape));
    TRY(plan_temporary(plan, &sorted->places, DT_I64, &own.shape));
    TRY(plan_temporary(plan, &sorted->ends, DT_I64, SHAPE(counted)));
    Sorting job = {own.place,
                   sorted->order.place,
                   sorted->places.place,
                   sorted->ends.place,
                   own.dims[0],
                   first,
                   counted};
    return STEP(plan, run_sorting, job, 1, saturating_add(64 * job.count, counted), UPDATES(&own),
                WRITES(&sorted->order), WRITES(&sorted->places), WRITES(&sorted->ends));
}

Status plan_run_sizes(Plan *plan, const Tensor *ends, Tensor *sizes) {
    int64_t first = min_i64(ends->dims[0], 1), rest = ends->dims[0] - first;
    Tensor from = view_slice(ends, 0, 0, first, 1), to = view_slice(sizes, 0, 0, first, 1);
    TRY(plan_copy(plan, &from, &to));
    Tensor starts = view_slice(ends, 0, 0, rest, 1);
    from = view_slice(ends, 0, first, rest, 1);
    to = view_slice(sizes, 0, first, rest, 1);
    return MAP(plan, sub, &to, &from, &starts);
}

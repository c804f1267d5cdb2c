/* Lists of tokens, rows and experts. Each is a contiguous int64 vector in the workspace, so no
 * caller can change one after it was checked. */
#pragma once

#include "plan/plan.h"

/* The elements of `given`, in row-major order. */
Status plan_position_list(Plan *plan, const Tensor *given, Tensor *positions);

/* The same, and a fault for any that is not from `lowest` to below `limit`. */
Status plan_checked_positions(Plan *plan, const Tensor *given, int64_t lowest, int64_t limit,
                              Tensor *positions);

/* Each of the numbers from 0 to below `count`, `repeats` times in a row. */
Status plan_repeated_range(Plan *plan, int64_t count, int64_t repeats, Tensor *positions);

typedef struct Sorted {
    Tensor order;  /* where each sorted key was */
    Tensor places; /* where each key goes */
    Tensor ends;   /* of the run of each key that is counted */
} Sorted;

/* A stable counting sort, which takes one pass if the keys are within 2048 of each other. If
 * `counted` is not 0, it counts so many keys from `first` >= 0 on, and smaller ones come last. */
Status plan_sorted(Plan *plan, const Tensor *keys, int64_t first, int64_t counted, Sorted *sorted);

/* The lengths of the runs that end at `ends`. `sizes` has been declared. */
Status plan_run_sizes(Plan *plan, const Tensor *ends, Tensor *sizes);

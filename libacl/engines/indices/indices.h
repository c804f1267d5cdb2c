/* Positions that come from a tensor, and so can be checked only when the work runs. */
#pragma once

#include "plan/plan.h"

typedef enum Negatives { NEGATIVES_FAULT, NEGATIVES_COUNT_FROM_END } Negatives;

/* `checked` is a contiguous int64 copy of `index`, whose values are from 0 to below `length`. Any
 * other value is a fault, raised before later steps write anything. */
Status plan_checked_indices(Plan *plan, const Tensor *index, int64_t length, Negatives negatives,
                            Tensor *checked);

/* The same check of a contiguous int64 or int32 `index`, with no copy. Read its values through
 * index_within. */
Status plan_check_indices_in_place(Plan *plan, const Tensor *index, int64_t length,
                                   Negatives negatives);

/* The fault of those checks, for a step that makes its own. */
Status index_fault(const char *name, int64_t index, int64_t at, int64_t lowest, int64_t length);

/* Counts a negative index from the end. A racing program may have changed the index since it was
 * checked, which must give a wrong result and not a crash. */
static inline int64_t index_within(int64_t index, int64_t length) {
    if (__builtin_expect((uint64_t)index < (uint64_t)length, 1)) {
        return index;
    }
    return index < 0 && index >= -length ? index + length : 0;
}

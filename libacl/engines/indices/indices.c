#include "engines/indices/indices.h"

#include "engines/indices/kernels.h"
#include "engines/map/copy.h"
#include "plan/unaligned.h"

#include <string.h>

typedef struct IndexCheck {
    Place indices;
    const char *name;
    int64_t lowest, length;
    bool is_own_copy, is_i32;
} IndexCheck;

Status index_fault(const char *name, int64_t index, int64_t at, int64_t lowest, int64_t length) {
    return KERNEL_FAULT("%s holds %" PRId64 " at position %" PRId64 ", outside an axis of "
                        "length %" PRId64 "; use indices in [%" PRId64 ", %" PRId64 ")",
                        name, index, at, length, lowest, length);
}

static Status run_check(const void *parameters, const Work *work) {
    const IndexCheck *check = parameters;
    char *indices = work_data(work, check->indices);
    int64_t begin = work->begin, count = work->end - begin;
    begin += check->is_i32
                 ? INDEX_KERNELS()->count_below_i32(indices + begin * 4, count, check->length)
                 : INDEX_KERNELS()->count_below(indices + begin * 8, count, check->length);
    for (int64_t at = begin; at < work->end; at++) {
        int64_t index = check->is_i32 ? ((LooseI32 *)indices)[at] : ((LooseI64 *)indices)[at];
        if (index < check->lowest || index >= check->length) {
            return index_fault(check->name, index, at, check->lowest, check->length);
        }
        if (index < 0 && check->is_own_copy) {
            index += check->length;
            memcpy(indices + at * sizeof index, &index, sizeof index);
        }
    }
    return ACL_SUCCESS;
}

static Status plan_check(Plan *plan, const Tensor *index, int64_t length, Negatives negatives,
                         bool is_own_copy) {
    IndexCheck check = {index->place, index->name, negatives == NEGATIVES_FAULT ? 0 : -length,
                        length,       is_own_copy, index->dtype == DT_I32};
    return STEP(plan, run_check, check, tensor_count(index), 16, CHECKS(index),
                WRITES(is_own_copy ? index : NULL));
}

Status plan_checked_indices(Plan *plan, const Tensor *index, int64_t length, Negatives negatives,
                            Tensor *checked) {
    Tensor copy = TEMPORARY_OF(DT_I64);
    TRY(plan_copy(plan, index, &copy));
    copy.name = index->name;
    *checked = copy;
    return plan_check(plan, checked, length, negatives, true);
}

Status plan_check_indices_in_place(Plan *plan, const Tensor *index, int64_t length,
                                   Negatives negatives) {
    return plan_check(plan, index, length, negatives, false);
}

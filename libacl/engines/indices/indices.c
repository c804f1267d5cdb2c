#include "engines/indices/indices.h"

#include "engines/indices/kernels.h"
#include "engines/map/copy.h"

#include <string.h>

typedef struct IndexCheck {
    Place indices;
    const char *name;
    int64_t lowest, length;
    bool is_own_copy;
} IndexCheck;

static Status run_check(const void *parameters, const Work *work) {
    const IndexCheck *check = parameters;
    char *indices = work_data(work, check->indices);
    int64_t begin = work->begin;
    begin += INDEX_KERNELS()->count_below(indices + begin * 8, work->end - begin, check->length);
    for (int64_t at = begin; at < work->end; at++) {
        int64_t index;
        memcpy(&index, indices + at * sizeof index, sizeof index);
        if (index < check->lowest || index >= check->length) {
            return KERNEL_FAULT("%s holds %" PRId64 " at position %" PRId64 ", outside an axis of "
                                "length %" PRId64 "; use indices in [%" PRId64 ", %" PRId64 ")",
                                check->name, index, at, check->length, check->lowest,
                                check->length);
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
                        length, is_own_copy};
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

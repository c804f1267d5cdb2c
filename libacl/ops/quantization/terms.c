#include "ops/quantization/terms.h"

#include "engines/map/stage.h"
#include "plan/arguments.h"
#include "plan/follow.h"
#include "plan/unaligned.h"
#include "tensor/view.h"

typedef struct GroupCheck {
    Place list, ends;
    const char *name;
    int64_t count, rows;
    bool has_sizes;
} GroupCheck;

static Status run_group_check(const void *parameters, const Work *work) {
    const GroupCheck *job = parameters;
    const LooseI64 *list = work_data(work, job->list);
    LooseI64 *ends = work_data(work, job->ends);
    int64_t end = 0;
    for (int64_t i = 0; i < job->count; i++) {
        const int64_t given = list[i], base = job->has_sizes ? end : 0;
        if (given < end - base || given > job->rows - base) {
            return KERNEL_FAULT("%s[%" PRId64 "] is %" PRId64 "; use %" PRId64 " to %" PRId64
                                ", as the groups take %" PRId64 " rows in turn",
                                job->name, i, given, end - base, job->rows - base, job->rows);
        }
        ends[i] = end = base + given;
    }
    return ACL_SUCCESS;
}

Status stage_row_groups(Plan *plan, const Tensor *list, bool has_sizes, int64_t rows,
                        RowGroups *groups) {
    *groups = (RowGroups){0};
    if (list == NULL) {
        return ACL_SUCCESS;
    }
    TRY(require_rank(list, 1, 1));
    if (list->dims[0] == 0) {
        return INVALID("%s is empty; give it a number for each group", list->name);
    }
    Tensor staged;
    TRY(stage_input(plan, list, DT_I64, &staged));
    TRY(plan_temporary(plan, &groups->ends, DT_I64, &list->shape));
    GroupCheck job = {staged.place, groups->ends.place, list->name, list->dims[0], rows, has_sizes};
    return STEP(plan, run_group_check, job, 1, 16 * job.count, CHECKS(&staged),
                WRITES(&groups->ends));
}

Spot start_of_row(const RowGroups *groups, const Work *work, int64_t row) {
    if (!is_present(&groups->ends)) {
        return (Spot){.row = row};
    }
    const LooseI64 *ends = work_data(work, groups->ends.place);
    int64_t low = 0, high = groups->ends.dims[0];
    while (low < high) {
        const int64_t middle = low + (high - low) / 2;
        if (ends[middle] <= row) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return (Spot){.row = row, .group = low < groups->ends.dims[0] ? low : NO_GROUP};
}

void follow_grouped_rows(const RowGroups *groups, const Work *work, const Tensor *table,
                         int64_t rows) {
    const LooseI64 *ends = work_data(work, groups->ends.place);
    const int64_t used = is_present(&groups->ends) ? ends[groups->ends.dims[0] - 1] : rows;
    if (is_present(table) && used > 0) {
        const int64_t count = tensor_count(table);
        trail_read(table->place,
                   max_i64(count / rows * used, count > 0) * dtype_size(table->dtype));
    }
}

static Status stage_table(Plan *plan, const Tensor *given, DType dtype, const RowGroups *groups,
                          int64_t columns, Terms *terms) {
    *terms = (Terms){0};
    if (given == NULL) {
        return ACL_SUCCESS;
    }
    const int64_t count = groups != NULL && is_present(&groups->ends) ? groups->ends.dims[0] : 1;
    const int64_t entries = given->rank > 0 && given->dims[0] == count ? count : 1;
    const int64_t each = tensor_count(given) / entries;
    const bool is_misgrouped = count > 1 && entries == 1 && given->rank > 1 && given->dims[0] != 1;
    if ((each != 1 && each != columns) || is_misgrouped) {
        return INVALID("%s has the shape %s; give it [%" PRId64 ", %" PRId64
                       "], a row for each group, or 1 in place of either",
                       given->name, SHAPE_TEXT(&given->shape), count, columns);
    }
    TRY(stage_input(plan, given, dtype, &terms->table));
    tensor_set_shape(&terms->table, SHAPE(entries, each));
    return ACL_SUCCESS;
}

Status stage_terms(Plan *plan, const Tensor *given, const RowGroups *groups, int64_t columns,
                   Terms *terms) {
    return stage_table(plan, given, DT_F32, groups, columns, terms);
}

Status stage_integer_terms(Plan *plan, const Tensor *given, const RowGroups *groups,
                           int64_t columns, Terms *terms) {
    TRY(stage_table(plan, given, DT_I32, groups, columns, terms));
    if (given == NULL) {
        return ACL_SUCCESS;
    }
    const Shape *shape = SHAPE(terms->table.dims[0], columns);
    TRY(dims_validate(shape->dims, 2, sizeof(int32_t), given->name));
    const Tensor spread = view_expand(&terms->table, shape);
    return stage_input(plan, &spread, DT_I32, &terms->table);
}

Status stage_row_terms(Plan *plan, const Tensor *given, int64_t entries, int64_t run,
                       Terms *terms) {
    *terms = (Terms){0};
    if (given == NULL) {
        return ACL_SUCCESS;
    }
    const int64_t count = tensor_count(given);
    if (count != 1 && count != entries) {
        return INVALID("%s has the shape %s; give it %" PRId64 " elements, or one", given->name,
                       SHAPE_TEXT(&given->shape), entries);
    }
    TRY(stage_input(plan, given, DT_F32, &terms->table));
    tensor_set_shape(&terms->table, SHAPE(count, 1));
    terms->run = run;
    return ACL_SUCCESS;
}

static const char *entry_at(const Terms *terms, const Work *work, Spot spot) {
    const int64_t entries = terms->table.dims[0];
    const int64_t entry = entries == 1     ? 0
                          : terms->run > 0 ? spot.row / terms->run % entries
                                           : spot.group;
    return (const char *)work_data(work, terms->table.place) + 4 * entry * terms->table.dims[1];
}

Term term_at(const Terms *terms, const Work *work, Spot spot, float if_absent) {
    if (!is_present(&terms->table)) {
        return (Term){.all = if_absent};
    }
    const char *entry = entry_at(terms, work, spot);
    return terms->table.dims[1] == 1 ? (Term){.all = *(const LooseF32 *)entry}
                                     : (Term){.each = entry + 4 * spot.column};
}

const void *integer_terms_at(const Terms *terms, const Work *work, Spot spot) {
    return is_present(&terms->table) ? entry_at(terms, work, spot) + 4 * spot.column : NULL;
}

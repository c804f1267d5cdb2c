/* An item is a query. */
#include "engines/attention/merge.h"

#include "engines/attention/problem.h"
#include "engines/attention/row_kernels.h"
#include "engines/map/stage.h"
#include "plan/unaligned.h"

#include <math.h>
#include <stddef.h>

typedef struct PartialHeads {
    Heads out, maxima, sums;
} PartialHeads;

typedef struct Merge {
    int64_t heads, rows, width, copies, count;
    Heads out, maxima, sums, log_sum_exp;
    PartialHeads partials[MAX_PARTIALS]; /* the step keeps only the first `count` */
} Merge;

typedef struct Query {
    const Work *work;
    int64_t batch, head, row;
} Query;

static void *row_of(const Query *query, const Heads *heads) {
    return work_data(query->work, heads_at(*heads, query->batch, query->head, query->row, 0).place);
}

static float statistic_of(const Query *query, const Heads *heads) {
    return heads->dtype != DT_NONE ? *(const LooseF32 *)row_of(query, heads) : 1;
}

static void set_statistic(const Query *query, const Heads *heads, int64_t copies, float value) {
    if (heads->dtype != DT_NONE) {
        LooseF32 *to = row_of(query, heads);
        for (int64_t copy = 0; copy < copies; copy++) {
            to[copy * heads->column] = value;
        }
    }
}

static void merge_query(const Merge *merge, const Query *query) {
    float maxima[MAX_PARTIALS], weights[MAX_PARTIALS], maximum = -INFINITY, sum = 0;
    const void *rows[MAX_PARTIALS];
    for (int64_t i = 0; i < merge->count; i++) {
        maxima[i] = statistic_of(query, &merge->partials[i].maxima);
        maximum = maxima[i] > maximum || isnan(maxima[i]) ? maxima[i] : maximum;
    }
    int64_t used = 0;
    for (int64_t i = 0; i < merge->count; i++) {
        const PartialHeads *partial = &merge->partials[i];
        float decay = maxima[i] == -INFINITY ? 0 : expf(maxima[i] - maximum);
        float weight = statistic_of(query, &partial->sums) * decay;
        if (weight != 0) {
            sum += weight;
            rows[used] = row_of(query, &partial->out);
            weights[used++] = weight;
        }
    }
    for (int64_t i = 0; i < used; i++) {
        weights[i] /= sum;
    }
    ROW_KERNELS()->blend(used, rows, weights, merge->partials[0].out.dtype, merge->width,
                         row_of(query, &merge->out), merge->out.dtype);
    set_statistic(query, &merge->maxima, merge->copies, maximum);
    set_statistic(query, &merge->sums, merge->copies, sum);
    if (merge->log_sum_exp.dtype != DT_NONE) {
        set_statistic(query, &merge->log_sum_exp, 1, maximum + logf(sum));
    }
}

static Status run_merge(const void *parameters, const Work *work) {
    const Merge *merge = parameters;
    for (int64_t item = work->begin; item < work->end; item++) {
        int64_t head = item / merge->rows;
        merge_query(merge,
                    &(Query){work, head / merge->heads, head % merge->heads, item % merge->rows});
    }
    return ACL_SUCCESS;
}

Status plan_merge_attention(Plan *plan, const PartialResult *partials, int count,
                            MergedResult merged) {
    Tensor out = *merged.out;
    if (out.strides[3] != 1 || out.dtype == DT_F64) {
        TRY(stage_output(plan, merged.out, DT_F32, &out));
    }
    Merge merge = {.heads = out.dims[1],
                   .rows = out.dims[2],
                   .width = out.dims[3],
                   .copies = merged.maxima != NULL ? merged.maxima->dims[3] : 0,
                   .count = count,
                   .out = heads_of(&out),
                   .maxima = heads_of(merged.maxima),
                   .sums = heads_of(merged.sums),
                   .log_sum_exp = heads_of(merged.log_sum_exp)};
    StepAccess accesses[4 + 3 * MAX_PARTIALS] = {WRITES(&out), WRITES(merged.maxima),
                                                 WRITES(merged.sums), WRITES(merged.log_sum_exp)};
    for (int i = 0; i < count; i++) {
        const PartialResult *partial = &partials[i];
        Tensor rows;
        TRY(stage_contiguous_rows(plan, &partial->out, &rows));
        merge.partials[i] =
            (PartialHeads){heads_of(&rows), heads_of(&partial->maxima),
                           heads_of(partial->sums.rank > 0 ? &partial->sums : NULL)};
        accesses[4 + 3 * i] = READS(rows.place);
        accesses[5 + 3 * i] = READS(&partial->maxima);
        accesses[6 + 3 * i] = READS(&partial->sums);
    }
    size_t size = offsetof(Merge, partials) + (size_t)count * sizeof(PartialHeads);
    TRY(plan_step(plan, run_merge, &merge, size, shape_product(&out.shape, 0, 3),
                  saturating_mul(4 * (int64_t)count + 4, saturating_add(merge.width, 16)), accesses,
                  4 + 3 * count));
    return plan_copy(plan, &out, (Tensor[]){*merged.out});
}

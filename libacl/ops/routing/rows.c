#include "ops/routing/rows.h"

#include "engines/map/named.h"
#include "ops/quantization/quantize.h"
#include "ops/routing/kernels.h"
#include "ops/routing/positions.h"
#include "plan/unaligned.h"

#include <string.h>

typedef struct Table {
    Place place;
    int64_t rows, row_bytes;
} Table;

/* A null tensor gives a table of no rows. */
static Status stage_table(Plan *plan, const Tensor *given, DType dtype, Table *table) {
    *table = (Table){0};
    if (given == NULL || tensor_count(given) == 0) {
        return ACL_SUCCESS;
    }
    Tensor staged;
    TRY(stage_named(plan, given, dtype, &staged));
    *table = (Table){staged.place, given->dims[0],
                     tensor_count(given) / given->dims[0] * dtype_size(dtype)};
    return ACL_SUCCESS;
}

static const char *row_or_null(const Work *work, const Table *table, int64_t row) {
    return row >= 0 && row < table->rows
               ? (const char *)work_data(work, table->place) + row * table->row_bytes
               : NULL;
}

static const char *listed_row(const Work *work, const Table *table, Place list, int64_t at) {
    return table->rows > 0 ? row_or_null(work, table, ((LooseI64 *)work_data(work, list))[at])
                           : NULL;
}

static void read_row(const Table *table, int64_t row) {
    if (row >= 0 && row < table->rows) {
        trail_read(place_after(table->place, row * table->row_bytes), table->row_bytes);
    }
}

/* For a follower. False if the list names no row there. */
static bool read_listed_row(const Work *work, const Table *table, Place list, int64_t at) {
    bool is_listed = listed_row(work, table, list, at) != NULL;
    if (is_listed) {
        read_row(table, ((LooseI64 *)work_data(work, list))[at]);
    }
    return is_listed;
}

static Place place_of(const Tensor *optional) {
    return optional != NULL ? optional->place : (Place){0};
}

typedef struct Taking {
    Table table, smoothing;
    Place sources, smoothing_rows, out, steps;
    int64_t out_rows, out_row_bytes;
    DType dtype;
} Taking;

static Status run_taking(const void *parameters, const Work *work) {
    const Taking *job = parameters;
    for (int64_t row = work->begin; row < work->end; row++) {
        char *to = (char *)work_data(work, job->out) + row * job->out_row_bytes;
        const char *from = listed_row(work, &job->table, job->sources, row);
        if (from != NULL) {
            memcpy(to, from, (size_t)job->out_row_bytes);
        } else {
            memset(to, 0, (size_t)job->out_row_bytes);
        }
    }
    return ACL_SUCCESS;
}

static Status follow_taking(const void *parameters, const Work *work) {
    const Taking *job = parameters;
    const LooseI64 *sources = work_data(work, job->sources);
    for (int64_t row = 0; row < job->out_rows; row++) {
        Place to = place_after(job->out, row * job->out_row_bytes);
        if (row_or_null(work, &job->table, sources[row]) != NULL) {
            trail_move(to, place_after(job->table.place, sources[row] * job->table.row_bytes),
                       job->out_row_bytes);
        } else {
            trail_write(to, job->out_row_bytes);
        }
    }
    return ACL_SUCCESS;
}

Status plan_listed_rows(Plan *plan, const Tensor *table, const Tensor *sources, Tensor *out) {
    int64_t rows = sources->dims[0];
    if (out->state == TENSOR_PENDING) {
        Shape shape = table->shape;
        shape.dims[0] = rows;
        TRY(plan_output(plan, out, table->dtype, &shape));
    }
    Tensor staged;
    TRY(stage_output(plan, out, table->dtype, &staged));
    Taking job = {.sources = sources->place,
                  .out = staged.place,
                  .out_rows = rows,
                  .out_row_bytes = tensor_count(out) / max_i64(rows, 1) * dtype_size(table->dtype)};
    TRY(stage_table(plan, table, table->dtype, &job.table));
    TRY(FOLLOWED_STEP(plan, run_taking, follow_taking, job, rows, 2 * job.out_row_bytes + 32,
                      NAMED(READS(job.table.place)), READS(sources), NAMED(WRITES(&staged))));
    return plan_copy(plan, &staged, out);
}

static Status run_quantizing(const void *parameters, const Work *work) {
    const Taking *job = parameters;
    LooseF32 *steps = work_data(work, job->steps);
    int64_t width = job->out_row_bytes;
    for (int64_t row = work->begin; row < work->end; row++) {
        int8_t *to = (int8_t *)work_data(work, job->out) + row * width;
        const char *from = listed_row(work, &job->table, job->sources, row);
        steps[row] = 0;
        if (from != NULL) {
            const char *smoothing = listed_row(work, &job->smoothing, job->smoothing_rows, row);
            steps[row] = quantize_row(job->dtype, from, smoothing, width, to);
        } else if (width > 0) {
            memset(to, 0, (size_t)width);
        }
    }
    return ACL_SUCCESS;
}

static Status follow_quantizing(const void *parameters, const Work *work) {
    const Taking *job = parameters;
    for (int64_t row = 0; row < job->out_rows; row++) {
        if (read_listed_row(work, &job->table, job->sources, row)) {
            read_listed_row(work, &job->smoothing, job->smoothing_rows, row);
        }
    }
    return ACL_SUCCESS;
}

Status plan_listed_int8_rows(Plan *plan, const Tensor *table, const Tensor *sources,
                             const Tensor *smoothing, const Tensor *smoothing_rows, Tensor *out,
                             Tensor *steps) {
    Tensor staged, staged_steps;
    TRY(stage_output(plan, out, DT_I8, &staged));
    TRY(stage_output(plan, steps, DT_F32, &staged_steps));
    Taking job = {.sources = sources->place,
                  .smoothing_rows = place_of(smoothing_rows),
                  .out = staged.place,
                  .steps = staged_steps.place,
                  .out_rows = sources->dims[0],
                  .out_row_bytes = table->dims[1],
                  .dtype = table->dtype};
    TRY(stage_table(plan, table, table->dtype, &job.table));
    TRY(stage_table(plan, smoothing, DT_F32, &job.smoothing));
    TRY(FOLLOWED_STEP(plan, run_quantizing, follow_quantizing, job, sources->dims[0],
                      2 * job.table.row_bytes + 32, NAMED(READS(job.table.place)), READS(sources),
                      NAMED(READS(job.smoothing.place)), READS(smoothing_rows), WRITES(&staged),
                      WRITES(&staged_steps)));
    TRY(plan_copy(plan, &staged, out));
    return plan_copy(plan, &staged_steps, steps);
}

typedef struct Summing {
    Table table, bias, addends[2];
    Place sources, weights, ends, experts, out;
    int64_t rows, choices, term_count, width;
    DType dtype, out_dtype;
    bool has_weights, has_ends;
} Summing;

enum { TERMS_AT_ONCE = 16 };

/* One row's sum. Earlier batches of its terms have been added up in the thread's scratch. */
typedef struct Batch {
    WeightedRow terms[TERMS_AT_ONCE];
    int count;
    const char *earlier;
} Batch;

static void finish_batch(const Summing *job, const Batch *batch, char *to, DType dtype) {
    TOKEN_KERNELS(job->dtype)
        ->sum(to, dtype, batch->earlier, batch->terms, batch->count, job->width);
}

static void add_row(const Summing *job, const Work *work, Batch *batch, WeightedRow term) {
    if (term.row == NULL) {
        return;
    }
    if (batch->count == TERMS_AT_ONCE) {
        finish_batch(job, batch, work->scratch, DT_F32);
        batch->count = 0;
        batch->earlier = work->scratch;
    }
    batch->terms[batch->count++] = term;
}

static Status run_summing(const void *parameters, const Work *work) {
    const Summing *job = parameters;
    const LooseI64 *ends = job->has_ends ? work_data(work, job->ends) : NULL;
    const LooseF32 *weights = job->has_weights ? work_data(work, job->weights) : NULL;
    char *out = work_data(work, job->out);
    for (int64_t row = work->begin; row < work->end; row++) {
        Batch batch = {0};
        add_row(job, work, &batch,
                (WeightedRow){row_or_null(work, &job->addends[0], row), 1, NULL});
        add_row(job, work, &batch,
                (WeightedRow){row_or_null(work, &job->addends[1], row), 1, NULL});
        int64_t begin = ends != NULL && row > 0 ? ends[row - 1] : row * job->choices;
        int64_t end = ends != NULL ? ends[row] : begin + job->choices;
        for (int64_t term = begin; term < end; term++) {
            float weight = weights != NULL ? weights[term] : 1;
            int64_t next = min_i64(term + end - begin, job->term_count - 1);
            add_row(job, work, &batch,
                    (WeightedRow){listed_row(work, &job->table, job->sources, term), weight,
                                  listed_row(work, &job->table, job->sources, next)});
            add_row(job, work, &batch,
                    (WeightedRow){listed_row(work, &job->bias, job->experts, term), weight, NULL});
        }
        finish_batch(job, &batch, out + row * job->width * dtype_size(job->out_dtype),
                     job->out_dtype);
    }
    return ACL_SUCCESS;
}

static Status follow_summing(const void *parameters, const Work *work) {
    const Summing *job = parameters;
    for (int64_t row = 0; row < job->rows; row++) {
        read_row(&job->addends[0], row);
        read_row(&job->addends[1], row);
    }
    int64_t terms = job->has_ends ? ((const LooseI64 *)work_data(work, job->ends))[job->rows - 1]
                                  : job->rows * job->choices;
    for (int64_t term = 0; term < terms; term++) {
        read_listed_row(work, &job->table, job->sources, term);
        read_listed_row(work, &job->bias, job->experts, term);
    }
    return ACL_SUCCESS;
}

Status plan_sum_rows(Plan *plan, const RowTerms *terms, Tensor *out) {
    if (tensor_count(out) == 0) {
        return ACL_SUCCESS;
    }
    DType dtype = terms->table->dtype;
    Tensor staged, weights = {0};
    TRY(stage_output(plan, out, out->dtype, &staged));
    TRY(terms->weights != NULL ? stage_input(plan, terms->weights, DT_F32, &weights) : ACL_SUCCESS);
    Summing job = {.sources = terms->sources->place,
                   .weights = weights.place,
                   .ends = place_of(terms->ends),
                   .experts = place_of(terms->experts),
                   .out = staged.place,
                   .rows = out->dims[0],
                   .choices = terms->choices,
                   .term_count = terms->sources->dims[0],
                   .width = out->dims[1],
                   .dtype = dtype,
                   .out_dtype = out->dtype,
                   .has_weights = terms->weights != NULL,
                   .has_ends = terms->ends != NULL};
    TRY(stage_table(plan, terms->table, dtype, &job.table));
    TRY(stage_table(plan, terms->bias, dtype, &job.bias));
    TRY(stage_table(plan, terms->addends[0], dtype, &job.addends[0]));
    TRY(stage_table(plan, terms->addends[1], dtype, &job.addends[1]));
    int64_t bytes = saturating_mul(job.width, sizeof(float));
    TRY(FOLLOWED_STEP(plan, run_summing, follow_summing, job, out->dims[0],
                      saturating_mul(bytes, 2 + terms->sources->dims[0] / out->dims[0]),
                      NAMED(READS(job.table.place)), NAMED(READS(job.bias.place)),
                      NAMED(READS(job.addends[0].place)), NAMED(READS(job.addends[1].place)),
                      READS(terms->sources), READS(&weights), READS(terms->ends),
                      READS(terms->experts), WRITES(&staged), PER_THREAD(bytes)));
    return plan_copy(plan, &staged, out);
}

Status plan_sum_into_rows(Plan *plan, const Tensor *table, const Tensor *sources,
                          const Tensor *weights, const Tensor *targets, Tensor *out) {
    Sorted sorted;
    TRY(plan_sorted(plan, targets, 0, tensor_count(out) > 0 ? out->dims[0] : 0, &sorted));
    Tensor sorted_sources = TEMPORARY, sorted_weights = TEMPORARY;
    TRY(plan_listed_rows(plan, sources, &sorted.order, &sorted_sources));
    RowTerms terms = {.table = table, .sources = &sorted_sources, .ends = &sorted.ends};
    if (weights != NULL) {
        TRY(plan_listed_rows(plan, weights, &sorted.order, &sorted_weights));
        terms.weights = &sorted_weights;
    }
    return plan_sum_rows(plan, &terms, out);
}

typedef struct Dots {
    Table left, right;
    Place left_rows, right_rows, dots;
    int64_t count, width;
    DType dtype;
} Dots;

static Status run_dots(const void *parameters, const Work *work) {
    const Dots *job = parameters;
    LooseF32 *dots = work_data(work, job->dots);
    for (int64_t at = work->begin; at < work->end; at++) {
        const char *left = listed_row(work, &job->left, job->left_rows, at);
        const char *right = listed_row(work, &job->right, job->right_rows, at);
        dots[at] = left != NULL && right != NULL
                       ? TOKEN_KERNELS(job->dtype)->dot(left, right, job->width)
                       : 0;
    }
    return ACL_SUCCESS;
}

static Status follow_dots(const void *parameters, const Work *work) {
    const Dots *job = parameters;
    for (int64_t at = 0; at < job->count; at++) {
        if (listed_row(work, &job->left, job->left_rows, at) != NULL &&
            read_listed_row(work, &job->right, job->right_rows, at)) {
            read_listed_row(work, &job->left, job->left_rows, at);
        }
    }
    return ACL_SUCCESS;
}

Status plan_row_dots(Plan *plan, const Tensor *left, const Tensor *left_rows, const Tensor *right,
                     const Tensor *right_rows, Tensor *dots) {
    TRY(plan_temporary(plan, dots, DT_F32, &left_rows->shape));
    Dots job = {.left_rows = left_rows->place,
                .right_rows = right_rows->place,
                .dots = dots->place,
                .count = left_rows->dims[0],
                .width = left->dims[1],
                .dtype = left->dtype == right->dtype ? left->dtype : DT_F32};
    TRY(stage_table(plan, left, job.dtype, &job.left));
    TRY(stage_table(plan, right, job.dtype, &job.right));
    return FOLLOWED_STEP(plan, run_dots, follow_dots, job, dots->dims[0],
                         2 * job.left.row_bytes + 32, NAMED(READS(job.left.place)),
                         NAMED(READS(job.right.place)), READS(left_rows), READS(right_rows),
                         WRITES(dots));
}

Status stage_flattened(Plan *plan, const Tensor *given, DType dtype, Tensor *vector) {
    TRY(stage_input(plan, given, dtype, vector));
    tensor_set_shape(vector, SHAPE(tensor_count(vector)));
    return ACL_SUCCESS;
}

Status plan_result_from(Plan *plan, const Tensor *from, DType dtype, const Shape *shape,
                        Tensor *out) {
    if (out == NULL) {
        return ACL_SUCCESS;
    }
    TRY(plan_output(plan, out, dtype, shape));
    Tensor reshaped;
    TRY(stage_reshaped(plan, from, shape, &reshaped));
    return plan_copy(plan, &reshaped, out);
}

Status plan_zeroed_output(Plan *plan, Tensor *out, DType dtype) {
    if (out == NULL) {
        return ACL_SUCCESS;
    }
    return out->state == TENSOR_PENDING ? plan_output(plan, out, dtype, SHAPE(0))
                                        : plan_copy(plan, INTEGER(0), out);
}

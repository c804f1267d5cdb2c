#include "ops/sparse_attention/attend.h"

#include "engines/map/map.h"
#include "engines/reduce/reduce.h"
#include "ops/sparse_attention/kernels.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* With fewer groups than this, threads share out the heads of one token. */
enum { FEW_GROUPS = 4, SHARED_GROUP_ROWS = 48 };

Status plan_empty_statistics(Plan *plan, const Selection *s, int64_t heads,
                             Statistics *statistics) {
    const Shape *shape = SHAPE(s->queries.members, heads, s->queries.rows, 1);
    TRY(plan_temporary(plan, &statistics->maxima, DT_F32, shape));
    TRY(plan_temporary(plan, &statistics->sums, DT_F32, shape));
    TRY(plan_copy(plan, REAL(-FLT_MAX), &statistics->maxima));
    return plan_copy(plan, REAL(0), &statistics->sums);
}

typedef struct Attending {
    Scoring scoring;
    Heads out, maxima, sums, sinks;
    int64_t kept_stride; /* of the queries' kept scores; 0 unless the probabilities are rounded */
} Attending;

static Status attend(const Attending *job, Scorer *scorer, QueryGroup *group, float *totals) {
    const SparseKernels *kernels = SPARSE_KERNELS();
    const Work *work = scorer->work;
    int64_t size = job->scoring.values.size, stride = padded(size);
    Matrix maxima = group_matrix(work, &job->maxima, group);
    Matrix sums = group_matrix(work, &job->sums, group), total = float_matrix(totals, stride);
    for (int64_t row = 0; row < group->rows && job->sinks.dtype != DT_NONE; row++) {
        float sink = *float_in_row(group_matrix(work, &job->sinks, group), row);
        *float_in_row(maxima, row) = fmaxf(sink, -FLT_MAX);
        *float_in_row(sums, row) = expf(sink - *float_in_row(maxima, row));
    }
    for (KeyTile tile;;) {
        TRY(next_tile(&job->scoring.selection, work, group, &tile));
        if (tile.count == 0) {
            break;
        }
        score_tile(scorer, group, &tile);
        for (int64_t row = 0; row < group->rows; row++) {
            LooseF32 *most = float_in_row(maxima, row), *sum = float_in_row(sums, row);
            float *scores = scorer->scores + row * KEY_TILE;
            float largest = kernels->largest(tile.count, scores, *most);
            if (largest != *most) {
                float factor = expf(*most - largest);
                kernels->scale(size, totals + row * stride, factor);
                *sum *= factor;
                *most = largest;
            }
            *sum += kernels->exponentiate(tile.count, scores, largest, 1);
        }
        multiply_rows(scorer, (int64_t[]){group->rows, size, tile.count}, 1,
                      float_matrix(scorer->scores, KEY_TILE), fetch_values(scorer, group, &tile), 1,
                      total);
    }
    for (int64_t row = 0; row < group->rows; row++) {
        kernels->scale(size, totals + row * stride, inverse_or_zero(*float_in_row(sums, row)));
    }
    return ACL_SUCCESS;
}

/* A probability is known only once every score is, so the scores and their tiles are kept. */
static Status attend_rounded(const Attending *job, Scorer *scorer, QueryGroup *group, float *totals,
                             float *kept) {
    const SparseKernels *kernels = SPARSE_KERNELS();
    const Selection *s = &job->scoring.selection;
    int64_t size = job->scoring.values.size, stride = job->kept_stride, count = 0;
    uintptr_t rest = (uintptr_t)(kept + s->group_rows * stride); /* may be at any address */
    KeyTile *tiles = (KeyTile *)(rest + -rest % _Alignof(KeyTile));
    for (KeyTile *tile = tiles;; count += tile->count, tile++) {
        TRY(next_tile(s, scorer->work, group, tile));
        if (tile->count == 0) {
            break;
        }
        score_tile(scorer, group, tile);
        for (int64_t row = 0; row < group->rows; row++) {
            memcpy(kept + row * stride + count, scorer->scores + row * KEY_TILE,
                   (size_t)tile->count * sizeof(float));
        }
    }
    for (int64_t row = 0; row < group->rows; row++) {
        float *scores = kept + row * stride, most = kernels->largest(count, scores, -FLT_MAX);
        float sum = kernels->exponentiate(count, scores, most, 1);
        kernels->scale_rounded(count, scores, inverse_or_zero(sum),
                               job->scoring.queries[PLAIN_PART].dtype);
        *float_in_row(group_matrix(scorer->work, &job->maxima, group), row) = most;
        *float_in_row(group_matrix(scorer->work, &job->sums, group), row) = sum;
    }
    for (const KeyTile *tile = tiles; tile->count > 0; kept += tile->count, tile++) {
        multiply_rows(scorer, (int64_t[]){group->rows, size, tile->count}, 1,
                      float_matrix(kept, stride), fetch_values_alone(scorer, group, tile), 1,
                      float_matrix(totals, padded(size)));
    }
    return ACL_SUCCESS;
}

/* A scorer, and `width` more floats for each row of a group. */
static int64_t scratch_bytes(const Scoring *scoring, int64_t width) {
    BumpAllocator allocator = {0};
    take_scorer(&allocator, scoring, NULL);
    take_rows(&allocator, scoring->selection.group_rows, width);
    return (int64_t)allocator.next;
}

static Status run_attending(const void *parameters, const Work *work) {
    const Attending *job = parameters;
    BumpAllocator allocator = {(uintptr_t)work->scratch};
    Scorer scorer = take_scorer(&allocator, &job->scoring, work);
    int64_t size = job->scoring.values.size;
    float *totals = take_rows(&allocator, job->scoring.selection.group_rows, size);
    Matrix total = float_matrix(totals, padded(size));
    for (int64_t item = work->begin; item < work->end; item++) {
        QueryGroup group;
        if (!find_item_group(&job->scoring.selection, work, item, &group)) {
            continue;
        }
        memset(totals, 0, (size_t)(group.rows * total.row_stride) * sizeof(float));
        TRY(job->kept_stride > 0
                ? attend_rounded(job, &scorer, &group, totals, (float *)allocator.next)
                : attend(job, &scorer, &group, totals));
        /* A product of no depth is its addend, in the result's type and strides. */
        gemm(&(Product){job->scoring.kernel, group.rows, size, 0, total, total, total,
                        group_matrix(work, &job->out, &group), 0, 1, false},
             scorer.gemm);
    }
    return ACL_SUCCESS;
}

Status plan_sparse_attention(Plan *plan, const SparseCall *call, const Tensor *sinks, Tensor *out,
                             Statistics *statistics) {
    Attending job = {.scoring = call->scoring, .sinks = NO_HEADS};
    Selection *s = &job.scoring.selection;
    int64_t heads = query_head_count(call), size = job.scoring.values.size;
    Tensor view;
    TRY(declare_like_query(plan, call, out, call->query.plain->dtype, heads, size, &view));
    TRY(read_sinks(plan, sinks, heads, &job.sinks));
    TRY(plan_selection_check(plan, s));
    TRY(plan_empty_statistics(plan, s, heads, statistics));
    TRY(plan_copy(plan, INTEGER(0), out));
    if (count_groups(s) < FEW_GROUPS) {
        s->group_rows = min_i64(s->group_rows, SHARED_GROUP_ROWS);
    }
    int64_t tile_bytes = 0;
    if (call->rounds_probabilities && call->query.plain->dtype != DT_F32) {
        TRY(require_within(most_keys_met(s), 0, INT32_MAX, "selectBlockCount * selectBlockSize"));
        /* Rows a power of two apart would share a set of the cache. */
        job.kept_stride = padded(most_keys_met(s)) + GEMM_ALIGNMENT;
        tile_bytes = most_tiles(s) * (int64_t)sizeof(KeyTile) + (int64_t)_Alignof(KeyTile);
    }
    job.out = heads_of(&view);
    job.maxima = heads_of(&statistics->maxima);
    job.sums = heads_of(&statistics->sums);
    return FOLLOWED_STEP(
        plan, run_attending, follow_scoring, job, count_groups(s), group_cost(&job.scoring),
        FOLLOWS_SCORING(&job.scoring), READS(job.sinks.place), UPDATES(out),
        UPDATES(&statistics->maxima), UPDATES(&statistics->sums),
        PER_THREAD(scratch_bytes(&job.scoring, padded(size) + job.kept_stride) + tile_bytes));
}

typedef struct Differentiating {
    Scoring scoring;
    Heads maxima, sums, means, out_grad;
    Heads queries[SCORE_PARTS], keys[SCORE_PARTS], values; /* the gradients' sums */
} Differentiating;

static Status differentiate(const Differentiating *job, Scorer *scorer, const Share *share,
                            QueryGroup *group, float *grads) {
    const Scoring *s = &job->scoring;
    Matrix out_grad = group_matrix(scorer->work, &job->out_grad, group);
    Matrix means = group_matrix(scorer->work, &job->means, group);
    for (KeyTile tile;;) {
        TRY(next_tile(&s->selection, scorer->work, group, &tile));
        if (tile.count == 0) {
            return ACL_SUCCESS;
        }
        score_tile(scorer, group, &tile);
        to_probabilities(scorer, group, &tile, &job->maxima, &job->sums);
        multiply_rows(scorer, (int64_t[]){group->rows, tile.count, s->values.size}, 1, out_grad,
                      matrix_transposed(fetch_values(scorer, group, &tile)), 0,
                      float_matrix(grads, KEY_TILE));
        for (int64_t row = 0; row < group->rows; row++) {
            SPARSE_KERNELS()->differentiate_softmax(tile.count, grads + row * KEY_TILE,
                                                    scorer->scores + row * KEY_TILE,
                                                    *float_in_row(means, row), s->scale);
        }
        add_to_keys(scorer, share, group, &tile, scorer->scores, out_grad, s->values.size,
                    &job->values);
        for (int part = 0; part < SCORE_PARTS && s->keys[part].size > 0; part++) {
            add_part_gradients(scorer, share, group, &tile, grads, part, &job->queries[part],
                               &job->keys[part]);
        }
    }
}

static Status run_differentiating(const void *parameters, const Work *work) {
    const Differentiating *job = parameters;
    const Selection *s = &job->scoring.selection;
    BumpAllocator allocator = {(uintptr_t)work->scratch};
    Scorer scorer = take_scorer(&allocator, &job->scoring, work);
    for (int64_t item = work->begin; item < work->end; item++) {
        Share share = find_share(s, work, item);
        for (int64_t number = share.number; number < share.groups; number += count_shares(s)) {
            QueryGroup group;
            if (find_group(s, work, share.sequence, share.key_head, number, &group)) {
                TRY(differentiate(job, &scorer, &share, &group, (float *)allocator.next));
            }
        }
    }
    return ACL_SUCCESS;
}

static Status plan_part_results(Plan *plan, const SparseCall *call, const Tensor *query_sums,
                                const Tensor *key_sums, Tensor *query_out, Tensor *key_out) {
    DType dtype = call->query.plain->dtype;
    int64_t size = query_sums->dims[3];
    if (size == 0) {
        TRY(declare_unwanted(plan, query_out, dtype));
        return declare_unwanted(plan, key_out, dtype);
    }
    if (query_out == NULL || key_out == NULL) {
        return INVALID("the gradient of a rotary part is null; pass a tensor for each");
    }
    Tensor view;
    TRY(declare_like_query(plan, call, query_out, dtype, query_head_count(call), size, &view));
    TRY(plan_copy(plan, query_sums, &view));
    TRY(declare_like_key(plan, call, key_out, size, &view));
    return plan_key_total(plan, &call->scoring.selection, key_sums, &view);
}

Status plan_sparse_gradients(Plan *plan, const SparseCall *call, const Statistics *statistics,
                             const SparseGradients *gradients) {
    const Scoring *scoring = &call->scoring;
    const Selection *s = &scoring->selection;
    int64_t heads = query_head_count(call), size = scoring->values.size;
    Tensor out, out_grad, products = TEMPORARY, means = TEMPORARY;
    TRY(view_like_query(call, gradients->out, heads, size, &out));
    TRY(view_like_query(call, gradients->out_grad, heads, size, &out_grad));
    TRY(MAP_AS(plan, mul, DT_F32, &products, &out, &out_grad));
    TRY(plan_sum_axes(plan, &products, AXIS(3), true, &means));

    Differentiating job = {.scoring = *scoring,
                           .maxima = heads_of(&statistics->maxima),
                           .sums = heads_of(&statistics->sums),
                           .means = heads_of(&means),
                           .out_grad = heads_of(&out_grad)};
    Tensor queries[SCORE_PARTS], keys[SCORE_PARTS], values, view;
    for (int part = 0; part < SCORE_PARTS; part++) {
        TRY(plan_query_sums(plan, s, scoring->keys[part].size, &queries[part]));
        TRY(plan_key_sums(plan, s, scoring->keys[part].size, &keys[part]));
        job.queries[part] = heads_of(&queries[part]);
        job.keys[part] = heads_of(&keys[part]);
    }
    TRY(plan_key_sums(plan, s, size, &values));
    job.values = heads_of(&values);
    TRY(FOLLOWED_STEP(plan, run_differentiating, follow_scoring, job, count_share_items(s),
                      share_cost(scoring), FOLLOWS_SCORING(scoring), READS(&statistics->maxima),
                      READS(&statistics->sums), READS(&means), READS(&out_grad),
                      UPDATES(&queries[0]), UPDATES(&queries[1]), UPDATES(&keys[0]),
                      UPDATES(&keys[1]), UPDATES(&values),
                      PER_THREAD(scratch_bytes(scoring, KEY_TILE))));
    for (int part = 0; part < SCORE_PARTS; part++) {
        TRY(plan_part_results(plan, call, &queries[part], &keys[part], gradients->queries[part],
                              gradients->keys[part]));
    }
    TRY(declare_like_key(plan, call, gradients->values, size, &view));
    return plan_key_total(plan, s, &values, &view);
}

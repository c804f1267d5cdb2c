/* Floyd attention: the pair (i, k) attends to every j, by way of the pairs (i, j) and (j, k).
 * Scores are [B, H, i, k, j], for a slab of i at a time: about as many as the keys have values. */
#include "engines/gemm/product.h"
#include "engines/map/map.h"
#include "engines/map/stage.h"
#include "engines/reduce/reduce.h"
#include "ops/sparse_attention/call.h"
#include "ops/sparse_attention/kernels.h"
#include "plan/arguments.h"
#include "plans_sparse_attention.h"
#include "tensor/view.h"

#include <float.h>
#include <math.h>

enum { LEAST_SLAB = 32, MOST_SLABS = 1024 };

/* float32 keys, values or their gradients: [B, H, i, j, D] and [B, H, j, k, D]. */
typedef struct Paths {
    Tensor ij, jk;
} Paths;

typedef struct Floyd {
    Tensor query, mask; /* the mask is broadcast to the scores, if there is one */
    Paths keys, values;
    bool has_mask;
    float scale;
    Shape scores;
    int64_t slab, first, count; /* of i */
} Floyd;

static Tensor slab_of(const Floyd *floyd, const Tensor *tensor) {
    return view_slice(tensor, 2, floyd->first, floyd->count, 1);
}

/* out = a b + kept * out. */
static Status plan_adding(Plan *plan, Tensor a, Tensor b, int kept, Tensor out) {
    return plan_product(plan, &a, &b, kept ? &out : NULL, INTEGER(1), INTEGER(kept), &out);
}

static Tensor by_k(Tensor x) {
    return view_transpose(&x, 2, 3);
}

static Tensor flipped(Tensor x) {
    return view_transpose(&x, 3, 4);
}

/* New scores of the slab: rows[i, k] . (ij[i, j] + jk[j, k]). */
static Status plan_scores(Plan *plan, const Floyd *floyd, const Tensor *rows, const Paths *paths,
                          Tensor *scores) {
    Shape shape = floyd->scores;
    shape.dims[2] = floyd->count;
    Tensor own = slab_of(floyd, rows);
    TRY(plan_temporary(plan, scores, DT_F32, &shape));
    TRY(plan_adding(plan, own, flipped(slab_of(floyd, &paths->ij)), 0, *scores));
    return plan_adding(plan, by_k(own), flipped(by_k(paths->jk)), 1, by_k(*scores));
}

/* The slab of rows[i, k] = the sum over j of weights * (ij[i, j] + jk[j, k]). */
static Status plan_weighing(Plan *plan, const Floyd *floyd, Tensor weights, const Paths *paths,
                            const Tensor *rows) {
    Tensor own = slab_of(floyd, rows);
    TRY(plan_adding(plan, weights, slab_of(floyd, &paths->ij), 0, own));
    return plan_adding(plan, by_k(weights), by_k(paths->jk), 1, by_k(own));
}

/* The gradient of either, added to `sums`. */
static Status plan_spreading(Plan *plan, const Floyd *floyd, Tensor weights, const Tensor *rows,
                             const Paths *sums) {
    Tensor own = slab_of(floyd, rows);
    TRY(plan_adding(plan, flipped(weights), own, 1, slab_of(floyd, &sums->ij)));
    return plan_adding(plan, flipped(by_k(weights)), by_k(own), 1, by_k(sums->jk));
}

/* The tensors are the slab's, and the scores are contiguous. */
typedef struct Normalizing {
    Tensor scores, mask, maxima, sums;
    bool has_mask, finds_statistics;
    float scale;
} Normalizing;

static void *row_at(const Work *work, const Tensor *tensor, int64_t row) {
    Place place = tensor->place;
    for (int axis = 3; axis >= 0; row /= tensor->dims[axis--]) {
        place.offset +=
            row % tensor->dims[axis] * tensor->strides[axis] * dtype_size(tensor->dtype);
    }
    return work_data(work, place);
}

static Status run_normalizing(const void *parameters, const Work *work) {
    const Normalizing *job = parameters;
    const SparseKernels *kernels = SPARSE_KERNELS();
    int64_t count = job->scores.dims[4];
    for (int64_t row = work->begin; row < work->end; row++) {
        LooseF32 *scores = row_at(work, &job->scores, row);
        LooseF32 *most = row_at(work, &job->maxima, row), *sum = row_at(work, &job->sums, row);
        kernels->scale(count, scores, job->scale);
        if (job->has_mask) {
            const uint8_t *mask = row_at(work, &job->mask, row);
            for (int64_t j = 0; j < count; j++) {
                scores[j] = mask[j * job->mask.strides[4]] ? -INFINITY : scores[j];
            }
        }
        if (job->finds_statistics) {
            *most = kernels->largest(count, scores, -FLT_MAX);
            *sum = kernels->exponentiate(count, scores, *most, 1);
            kernels->scale(count, scores, inverse_or_zero(*sum));
        } else {
            kernels->exponentiate(count, scores, *most, inverse_or_zero(*sum));
        }
    }
    return ACL_SUCCESS;
}

static Status plan_probabilities(Plan *plan, const Floyd *floyd, const Tensor *maxima,
                                 const Tensor *sums, bool finds_statistics, Tensor *scores) {
    TRY(plan_scores(plan, floyd, &floyd->query, &floyd->keys, scores));
    Normalizing job = {.scores = *scores,
                       .mask = floyd->has_mask ? slab_of(floyd, &floyd->mask) : (Tensor){0},
                       .maxima = slab_of(floyd, maxima),
                       .sums = slab_of(floyd, sums),
                       .has_mask = floyd->has_mask,
                       .finds_statistics = finds_statistics,
                       .scale = floyd->scale};
    unsigned mode = finds_statistics ? STEP_WRITES : STEP_READS;
    return STEP(plan, run_normalizing, job, shape_product(&scores->shape, 0, 4),
                saturating_mul(scores->dims[4], 24), UPDATES(scores), READS(job.mask.place),
                STEP_ACCESS(&job.maxima, mode), STEP_ACCESS(&job.sums, mode));
}

static Status read_paths(Plan *plan, const Floyd *floyd, const Tensor *ij, const Tensor *jk,
                         Paths *paths) {
    const int64_t *dims = floyd->scores.dims, size = floyd->query.dims[4];
    TRY(require_shape(ij, SHAPE(dims[0], dims[1], dims[2], dims[4], size)));
    TRY(require_shape(jk, SHAPE(dims[0], dims[1], dims[4], dims[3], size)));
    TRY(stage_input(plan, ij, DT_F32, &paths->ij));
    return stage_input(plan, jk, DT_F32, &paths->jk);
}

static Status read_floyd(Plan *plan, const FloydArguments *args, Floyd *floyd) {
    const Tensor *query = args->query, *mask = args->atten_mask;
    TRY(require_rank(query, 5, 5));
    TRY(require_rank(args->key_ij, 5, 5));
    if (tensor_count(query) == 0 || tensor_count(args->key_ij) == 0) {
        return INVALID("query has the shape %s and keyIj %s; give them no empty axis",
                       SHAPE_TEXT(&query->shape), SHAPE_TEXT(&args->key_ij->shape));
    }
    *floyd = (Floyd){.has_mask = mask != NULL,
                     .scale = (float)args->scale_value,
                     .scores = query->shape,
                     .slab = max_i64(ceil_div(query->dims[2], MOST_SLABS), LEAST_SLAB)};
    int64_t *dims = floyd->scores.dims;
    dims[4] = args->key_ij->dims[3];
    TRY(stage_input(plan, query, DT_F32, &floyd->query));
    TRY(read_paths(plan, floyd, args->key_ij, args->key_jk, &floyd->keys));
    TRY(read_paths(plan, floyd, args->value_ij, args->value_jk, &floyd->values));
    if (mask != NULL) {
        TRY(require_shape(mask, SHAPE(dims[0], 1, dims[2], 1, dims[4])));
        floyd->mask = view_expand(mask, &floyd->scores);
    }
    return ACL_SUCCESS;
}

static bool next_slab(Floyd *floyd) {
    floyd->first += floyd->count;
    floyd->count = min_i64(floyd->slab, floyd->scores.dims[2] - floyd->first);
    return floyd->count > 0;
}

static Shape per_pair(const Floyd *floyd, int64_t size) {
    Shape shape = floyd->scores;
    shape.dims[4] = size;
    return shape;
}

/* Declares `out` like `model`, and gives float32 zeros to sum it in. */
static Status plan_sums(Plan *plan, const Tensor *model, Tensor *out, Tensor *sums) {
    TRY(plan_output(plan, out, model->dtype, &model->shape));
    TRY(stage_output(plan, out, DT_F32, sums));
    return plan_copy(plan, INTEGER(0), sums);
}

static Status plan_copies(Plan *plan, const Floyd *floyd, const Tensor *statistic, Tensor *out) {
    Shape shape = per_pair(floyd, STATISTIC_COPIES);
    Tensor copies = view_expand(statistic, &shape);
    TRY(plan_output(plan, out, DT_F32, &shape));
    return plan_copy(plan, &copies, out);
}

Status plan_floyd(Plan *plan, const FloydArguments *args) {
    Floyd floyd;
    Tensor maxima, sums, out, weights;
    TRY(read_floyd(plan, args, &floyd));
    Shape shape = per_pair(&floyd, 1);
    TRY(plan_temporary(plan, &maxima, DT_F32, &shape));
    TRY(plan_temporary(plan, &sums, DT_F32, &shape));
    TRY(plan_sums(plan, args->query, args->attention_out, &out));
    while (next_slab(&floyd)) {
        TRY(plan_probabilities(plan, &floyd, &maxima, &sums, true, &weights));
        TRY(plan_weighing(plan, &floyd, weights, &floyd.values, &out));
    }
    TRY(plan_copies(plan, &floyd, &maxima, args->softmax_max_out));
    TRY(plan_copies(plan, &floyd, &sums, args->softmax_sum_out));
    return plan_copy(plan, &out, args->attention_out);
}

Status plan_floyd_gradients(Plan *plan, const FloydArguments *args) {
    Floyd floyd;
    TRY(read_floyd(plan, args, &floyd));
    Shape shape = per_pair(&floyd, STATISTIC_COPIES);
    TRY(require_shape(args->softmax_max, &shape));
    TRY(require_shape(args->softmax_sum, &shape));
    TRY(require_shape(args->dy, &args->query->shape));
    TRY(require_shape(args->attention_in, &args->query->shape));
    Tensor dy, products = TEMPORARY, means = TEMPORARY, query;
    TRY(stage_input(plan, args->dy, DT_F32, &dy));
    TRY(MAP_AS(plan, mul, DT_F32, &products, &dy, args->attention_in));
    TRY(plan_sum_axes(plan, &products, AXIS(4), true, &means));

    Paths keys, values;
    const Tensor *models[] = {args->query, args->key_ij, args->value_ij, args->key_jk,
                              args->value_jk};
    Tensor *outs[] = {args->dq_out, args->dk_ij_out, args->dv_ij_out, args->dk_jk_out,
                      args->dv_jk_out};
    Tensor *sums[] = {&query, &keys.ij, &values.ij, &keys.jk, &values.jk};
    for (size_t i = 0; i < COUNT_OF(outs); i++) {
        TRY(plan_sums(plan, models[i], outs[i], sums[i]));
    }
    while (next_slab(&floyd)) {
        Tensor weights, grads, mean = slab_of(&floyd, &means);
        TRY(plan_probabilities(plan, &floyd, args->softmax_max, args->softmax_sum, false,
                               &weights));
        TRY(plan_spreading(plan, &floyd, weights, &dy, &values));
        TRY(plan_scores(plan, &floyd, &dy, &floyd.values, &grads));
        TRY(MAP(plan, sub, &grads, &grads, &mean));
        TRY(MAP(plan, mul, &grads, &grads, &weights));
        TRY(MAP(plan, mul, &grads, &grads, REAL(args->scale_value)));
        TRY(plan_weighing(plan, &floyd, grads, &floyd.keys, &query));
        TRY(plan_spreading(plan, &floyd, grads, &floyd.query, &keys));
    }
    for (size_t i = 0; i < COUNT_OF(outs); i++) {
        TRY(plan_copy(plan, sums[i], outs[i]));
    }
    return ACL_SUCCESS;
}

/* An item takes blocks of one key head, and meets every query that sees them, so it alone sums
 * their gradients. Where heads are few, several items share a head's blocks, each with its own part
 * of the queries' gradient. Only the shapes decide that, so the order of each sum is fixed. */
#include "engines/attention/backward.h"

#include "engines/attention/tiles.h"
#include "engines/gemm/product.h"
#include "engines/map/map.h"
#include "engines/reduce/reduce.h"
#include "tensor/view.h"

#include <assert.h>
#include <string.h>

enum { WANTED_ITEMS = 16, MAX_PARTS = 8 };

typedef struct Backward {
    Problem problem;
    Heads dy, maxima, sums, out, dk, dv;
    Heads dq[MAX_PARTS], dshift; /* float32, with contiguous rows */
    int64_t parts;
} Backward;

typedef struct Scratch {
    float *keys, *keys_transposed, *values_transposed, *dk, *dv;
    float *queries, *dy, *out, *maxima, *sums, *scores, *gradients, *panels;
    void *gemm;
} Scratch;

typedef struct Block {
    KvBlock keys, keys_transposed, values_transposed;
} Block;

static Scratch take_scratch(BumpAllocator *allocator, const Problem *problem) {
    Scratch scratch;
    scratch.keys = take_kv_block(allocator, problem, TILE_KEYS, problem->key_size);
    scratch.keys_transposed = take_kv_block(allocator, problem, problem->key_size, TILE_KEYS);
    scratch.values_transposed = take_kv_block(allocator, problem, problem->value_size, TILE_KEYS);
    scratch.dk = take_rows(allocator, TILE_KEYS, problem->key_size);
    scratch.dv = take_rows(allocator, TILE_KEYS, problem->value_size);
    scratch.queries = take_rows(allocator, MAX_TILE_QUERIES, problem->key_size);
    scratch.dy = take_rows(allocator, MAX_TILE_QUERIES, problem->value_size);
    scratch.out = take_rows(allocator, MAX_TILE_QUERIES, problem->value_size);
    scratch.maxima = take_rows(allocator, 1, MAX_TILE_QUERIES);
    scratch.sums = take_rows(allocator, 1, MAX_TILE_QUERIES);
    scratch.scores = take_rows(allocator, MAX_TILE_QUERIES, SCORE_ROW);
    scratch.gradients = take_rows(allocator, MAX_TILE_QUERIES, SCORE_ROW);
    scratch.panels = take_kv_block(allocator, problem, MAX_TILE_QUERIES,
                                   max_i64(problem->key_size, problem->value_size));
    scratch.gemm = take_gemm_scratch(allocator, problem);
    return scratch;
}

/* The tile's rows of `sums` gain alpha * weights' @ rows. */
static void accumulate_by_key(const HeadContext *context, const Tile *tile, float alpha,
                              float *weights, const FloatRows *rows, float *panels, float *sums) {
    const Microkernel *kernel = context->problem->kernel;
    Matrix from = float_matrix(rows->data, rows->stride);
    Panels b = PANELS(panels, tile->scores.rows, rows->width, kernel->tile_columns);
    kernel->pack_b(&from, 0, 0, &b);
    int64_t stride = padded(rows->width);
    GemmResult result = gemm_result_adding(sums + tile->key * stride, stride, alpha);
    microkernel_multiply(kernel, tile->scores.columns, (Strip){weights, 1, SCORE_ROW}, &b, &result);
}

static void add_to_shift(const Backward *step, const HeadContext *context, const Tile *tile,
                         float alpha, const float *gradients) {
    Matrix matrix = query_matrix(context, &step->dshift, tile->query);
    float *to = (float *)matrix.data + tile->block + tile->key;
    GemmResult result = gemm_result_adding(to, matrix.row_stride, alpha);
    FLOAT_BLOCK_KERNELS()->finish(tile->scores.rows, tile->scores.columns, gradients, SCORE_ROW,
                                  &result);
}

/* For one range of weights. True if there are tiny ones as well. */
static bool differentiate_tile(const Backward *step, const HeadContext *context, const Tile *tile,
                               WeightRange range, Block *block, const Heads *dq,
                               const Scratch *scratch) {
    const Problem *p = &step->problem;
    int64_t first = tile->query, rows = tile->scores.rows;
    FloatRows queries = query_rows(context, &p->query, first, rows, p->key_size, scratch->queries);
    FloatRows dy = query_rows(context, &step->dy, first, rows, p->value_size, scratch->dy);
    FloatRows out = query_rows(context, &step->out, first, rows, p->value_size, scratch->out);
    copy_rows(matrix_transposed(query_matrix(context, &step->maxima, first)), 1, rows,
              scratch->maxima);
    copy_rows(matrix_transposed(query_matrix(context, &step->sums, first)), 1, rows, scratch->sums);

    compute_scores(context, tile, &queries, &block->keys_transposed);
    multiply_across(context, tile, &dy, &block->values_transposed,
                    (GemmResult){.to = scratch->gradients, .to_row = SCORE_ROW, .alpha = 1});
    bool has_tiny = ATTENTION_KERNELS()->differentiate(
        &tile->scores, range, scratch->maxima, scratch->sums, &out, &dy, scratch->gradients);
    float unit = range == TINY_WEIGHTS ? TINY_UNIT : 1, scale = p->scale * unit;
    accumulate_by_key(context, tile, unit, scratch->scores, &dy, scratch->panels, scratch->dv);
    accumulate_by_key(context, tile, scale, scratch->gradients, &queries, scratch->panels,
                      scratch->dk);
    accumulate(context, tile, scale, scratch->gradients, &block->keys,
               &(FloatRows){query_matrix(context, dq, first).data, dq->row, p->key_size});
    if (step->dshift.dtype != DT_NONE) {
        add_to_shift(step, context, tile, scale, scratch->gradients);
    }
    return has_tiny;
}

static void clear_rows(Matrix matrix, int64_t rows, int64_t width) {
    for (int64_t row = 0; row < rows && width > 0; row++) {
        memset((float *)matrix.data + row * matrix.row_stride, 0, (size_t)width * sizeof(float));
    }
}

/* Tiles of about equal height: each is a pass over dk and dv, however few its rows. Tall ones would
 * have more hidden scores beside a diagonal. */
static int64_t tile_height(const Problem *p) {
    bool has_diagonal = p->slope != 0 && p->end < p->keys;
    int64_t unit = p->kernel->tile_rows;
    int64_t most = has_diagonal ? p->tile_queries : MAX_TILE_QUERIES / unit * unit;
    return round_up(ceil_div(p->queries, max_i64(ceil_div(p->queries, most), 1)), unit);
}

/* `context` is at the first query head of its group. */
static void differentiate_block(const Backward *step, const HeadContext *context, int64_t first,
                                const Heads *dq, const Scratch *scratch) {
    const Problem *p = &step->problem;
    int64_t count = min_i64(TILE_KEYS, p->keys - first), height = tile_height(p);
    Matrix keys = key_matrix(context, &p->key, first),
           values = key_matrix(context, &p->value, first);
    Block block = {
        kv_block_of(p, keys, count, p->key_size, scratch->keys),
        kv_block_of(p, matrix_transposed(keys), p->key_size, count, scratch->keys_transposed),
        kv_block_of(p, matrix_transposed(values), p->value_size, count, scratch->values_transposed),
    };
    Matrix dk = float_matrix(scratch->dk, padded(p->key_size));
    Matrix dv = float_matrix(scratch->dv, padded(p->value_size));
    clear_rows(dk, 1, count * dk.row_stride);
    clear_rows(dv, 1, count * dv.row_stride);
    for (HeadContext own = *context; own.head < context->head + p->heads / p->key_heads;
         own.head++) {
        for (int64_t query = 0; query < p->queries; query += height) {
            Tile tile;
            if (find_tile(&own, query, height, first, count, scratch->scores, &tile) &&
                differentiate_tile(step, &own, &tile, PLAIN_WEIGHTS, &block, dq, scratch)) {
                differentiate_tile(step, &own, &tile, TINY_WEIGHTS, &block, dq, scratch);
            }
        }
    }
    write_rows(context, key_matrix(context, &step->dk, first), dk, count, p->key_size);
    write_rows(context, key_matrix(context, &step->dv, first), dv, count, p->value_size);
}

static Status run_backward(const void *parameters, const Work *work) {
    const Backward *step = parameters;
    const Problem *p = &step->problem;
    BumpAllocator allocator = {(uintptr_t)work->scratch};
    Scratch scratch = take_scratch(&allocator, p);
    int64_t group = p->heads / p->key_heads;
    for (int64_t item = work->begin; item < work->end; item++) {
        int64_t head = item / step->parts, part = item % step->parts;
        HeadContext context = {p, work, scratch.gemm, head / p->key_heads,
                               head % p->key_heads * group};
        for (HeadContext own = context; own.head < context.head + group; own.head++) {
            clear_rows(query_matrix(&own, &step->dq[part], 0), p->queries, p->key_size);
        }
        for (int64_t key = part * TILE_KEYS; key < p->keys; key += step->parts * TILE_KEYS) {
            differentiate_block(step, &context, key, &step->dq[part], &scratch);
        }
    }
    return ACL_SUCCESS;
}

/* Zeros, in which each head sums the gradient of its scores: one row, if the shift has one. */
static Status begin_shift(Plan *plan, Backward *step, const Tensor *shift, Tensor *by_head) {
    const Problem *problem = &step->problem;
    Shape shape = problem->scores;
    shape.dims[2] = shift->rank >= 2 ? shift->dims[shift->rank - 2] : 1;
    TRY(plan_temporary(plan, by_head, DT_F32, &shape));
    Tensor expanded = view_expand(by_head, &problem->scores);
    step->dshift = query_heads(problem, &expanded);
    return plan_copy(plan, REAL(0), by_head);
}

static Status finish_shift(Plan *plan, const Tensor *by_head, const Tensor *dshift) {
    Tensor out = *dshift;
    while (out.rank < by_head->rank) {
        out = view_unsqueeze(&out, 0);
    }
    unsigned axes = 0;
    for (int axis = 0; axis < out.rank; axis++) {
        axes |= out.dims[axis] != by_head->dims[axis] ? AXIS(axis) : 0;
    }
    return plan_sum_axes(plan, by_head, axes, true, &out);
}

Status backward_scratch(Problem problem, int64_t *bytes) {
    TRY(choose_tiles(&problem));
    BumpAllocator allocator = {0};
    take_scratch(&allocator, &problem);
    *bytes = (int64_t)allocator.next;
    return ACL_SUCCESS;
}

int64_t count_dq_parts(int64_t heads, int64_t keys) {
    return max_i64(min_i64(min_i64(WANTED_ITEMS / heads, MAX_PARTS), ceil_div(keys, TILE_KEYS)), 1);
}

static Status plan_items(Plan *plan, Backward *step, Tensor *dq, const Tensor *dk,
                         const Tensor *dv) {
    const Problem *p = &step->problem;
    int64_t heads = p->batch * p->key_heads;
    if (heads == 0) {
        return ACL_SUCCESS;
    }
    step->parts = count_dq_parts(heads, p->keys);
    Tensor parts[MAX_PARTS] = {*dq};
    bool in_place = dq->dtype == DT_F32 && like_query(p, dq).column == 1;
    for (int64_t part = 0; part < step->parts; part++) {
        if (part > 0 || !in_place) {
            TRY(plan_temporary(plan, &parts[part], DT_F32, &dq->shape));
        }
        step->dq[part] = like_query(p, &parts[part]);
    }
    TRY(choose_tiles(&step->problem));
    BumpAllocator allocator = {0};
    take_scratch(&allocator, p);
    static_assert(MAX_PARTS == 8, "the step declares each part");
    TRY(STEP(plan, run_backward, *step, heads * step->parts,
             product_cost(p->queries * (p->heads / p->key_heads), p->keys / step->parts + 1,
                          3 * p->key_size + 2 * p->value_size),
             READS_PROBLEM(p), READS(step->dy.place), READS(step->out.place),
             READS(step->maxima.place), READS(step->sums.place), WRITES(dk), WRITES(dv),
             UPDATES(step->dshift.place), WRITES(&parts[0]), WRITES(&parts[1]), WRITES(&parts[2]),
             WRITES(&parts[3]), WRITES(&parts[4]), WRITES(&parts[5]), WRITES(&parts[6]),
             WRITES(&parts[7]), PER_THREAD((int64_t)allocator.next)));
    for (int64_t part = 1; part < step->parts; part++) {
        TRY(MAP(plan, add, &parts[0], &parts[0], &parts[part]));
    }
    return plan_copy(plan, &parts[0], dq);
}

/* Where the batch shares a key or a value, each member first gets a gradient of its own. */
static Status begin_by_member(Plan *plan, const Problem *problem, const Tensor *gradient,
                              Tensor *by_member) {
    Shape shape = gradient->shape;
    shape.dims[problem->layout->batch] = problem->batch;
    *by_member = *gradient;
    return shape_equal(&shape, &gradient->shape) ? ACL_SUCCESS
                                                 : plan_temporary(plan, by_member, DT_F32, &shape);
}

static Status finish_by_member(Plan *plan, const Problem *problem, const Tensor *by_member,
                               Tensor *gradient) {
    return shape_equal(&by_member->shape, &gradient->shape)
               ? ACL_SUCCESS
               : plan_sum_axes(plan, by_member, AXIS(problem->layout->batch), true, gradient);
}

static Status plan_operand_gradients(Plan *plan, Backward *step, Tensor *dq, Tensor *dk,
                                     Tensor *dv) {
    const Problem *problem = &step->problem;
    Tensor own_dk, own_dv;
    TRY(begin_by_member(plan, problem, dk, &own_dk));
    TRY(begin_by_member(plan, problem, dv, &own_dv));
    step->dk = like_key(problem, &own_dk);
    step->dv = like_key(problem, &own_dv);
    TRY(plan_items(plan, step, dq, &own_dk, &own_dv));
    TRY(finish_by_member(plan, problem, &own_dk, dk));
    return finish_by_member(plan, problem, &own_dv, dv);
}

Status plan_backward(Plan *plan, const Problem *problem, const BackwardTensors *tensors) {
    Backward step = {.problem = *problem,
                     .dy = like_query(problem, tensors->dy),
                     .maxima = query_heads(problem, tensors->maxima),
                     .sums = query_heads(problem, tensors->sums),
                     .out = like_query(problem, tensors->out),
                     .dshift.dtype = DT_NONE};
    if (tensors->dshift == NULL) {
        return plan_operand_gradients(plan, &step, tensors->dq, tensors->dk, tensors->dv);
    }
    Tensor by_head;
    TRY(begin_shift(plan, &step, tensors->dshift, &by_head));
    TRY(plan_operand_gradients(plan, &step, tensors->dq, tensors->dk, tensors->dv));
    return finish_shift(plan, &by_head, tensors->dshift);
}

/* An item is a run of one head's queries. It meets the keys a block at a time, and keeps for each
 * query the largest score so far, with the sums of weights and of weighted values relative to it.
 */
#include "engines/attention/forward.h"

#include "engines/attention/tiles.h"
#include "engines/gemm/product.h"
#include "settings/settings.h"

#include <float.h>
#include <string.h>

/* In tiles of queries. Long runs pack each block of keys less often. The length does not change the
 * results. */
enum { SHORT_RUN = 2, LONG_RUN = 12 };

typedef struct Forward {
    Problem problem;
    Heads maxima, sums, out;
    bool saves_statistics;
    int64_t run, runs;
} Forward;

typedef struct Scratch {
    float *queries, *keys, *values, *scores, *maxima, *sums, *totals;
    void *gemm;
} Scratch;

static Scratch take_scratch(BumpAllocator *allocator, const Forward *step) {
    const Problem *problem = &step->problem;
    Scratch scratch;
    scratch.queries = take_rows(allocator, step->run, problem->key_size);
    scratch.keys = take_kv_block(allocator, problem, problem->key_size, TILE_KEYS);
    scratch.values = take_kv_block(allocator, problem, TILE_KEYS, problem->value_size);
    scratch.scores = take_rows(allocator, problem->tile_queries, TILE_KEYS);
    scratch.maxima = take_rows(allocator, 1, step->run);
    scratch.sums = take_rows(allocator, 1, step->run);
    scratch.totals = take_rows(allocator, step->run, problem->value_size);
    scratch.gemm = take_gemm_scratch(allocator, problem);
    return scratch;
}

static FloatRows rows_from(FloatRows rows, int64_t row) {
    rows.data += row * rows.stride;
    return rows;
}

static void write_statistic(const HeadContext *context, const Heads *heads, int64_t first,
                            int64_t rows, const float *values) {
    Matrix to = query_matrix(context, heads, first);
    for (int64_t row = 0; row < rows; row++) {
        for (int64_t copy = 0; copy < STATISTIC_COPIES; copy++) {
            memcpy((float *)to.data + row * to.row_stride + copy * to.column_stride, &values[row],
                   sizeof(float));
        }
    }
}

static void attend(const Forward *step, const HeadContext *context, int64_t first,
                   const Scratch *scratch) {
    const Problem *p = &step->problem;
    const AttentionKernels *kernels = ATTENTION_KERNELS();
    int64_t rows = min_i64(step->run, p->queries - first);
    FloatRows queries =
        copy_rows(query_matrix(context, &p->query, first), rows, p->key_size, scratch->queries);
    FloatRows totals = {scratch->totals, padded(p->value_size), p->value_size};
    memset(totals.data, 0, (size_t)(rows * totals.stride) * sizeof(float));
    for (int64_t row = 0; row < rows; row++) {
        scratch->maxima[row] = -FLT_MAX;
        scratch->sums[row] = 0;
    }
    int64_t begin = max_i64(p->first + first * p->slope, 0) / TILE_KEYS * TILE_KEYS;
    int64_t end = min_i64(p->end + (first + rows - 1) * p->slope, p->keys);
    for (int64_t block = begin; block < end; block += TILE_KEYS) {
        int64_t count = min_i64(TILE_KEYS, end - block);
        KvBlock keys = kv_block_of(p, matrix_transposed(key_matrix(context, &p->key, block)),
                                   p->key_size, count, scratch->keys);
        KvBlock values = kv_block_of(p, key_matrix(context, &p->value, block), count, p->value_size,
                                     scratch->values);
        for (int64_t row = 0; row < rows; row += p->tile_queries) {
            Tile tile;
            if (!find_tile(context, first + row, block, scratch->scores, &tile)) {
                continue;
            }
            FloatRows own_queries = rows_from(queries, row), own = rows_from(totals, row);
            compute_scores(context, &tile, &own_queries, &keys);
            bool has_tiny =
                kernels->weigh(&tile.scores, scratch->maxima + row, scratch->sums + row, &own);
            accumulate(context, &tile, 1, scratch->scores, &values, &own);
            if (has_tiny) {
                compute_scores(context, &tile, &own_queries, &keys);
                kernels->weigh_tiny(&tile.scores, scratch->maxima + row);
                accumulate(context, &tile, TINY_UNIT, scratch->scores, &values, &own);
            }
        }
    }
    kernels->normalize(rows, scratch->sums, &totals);
    write_rows(context, query_matrix(context, &step->out, first),
               float_matrix(totals.data, totals.stride), rows, totals.width);
    if (step->saves_statistics) {
        write_statistic(context, &step->maxima, first, rows, scratch->maxima);
        write_statistic(context, &step->sums, first, rows, scratch->sums);
    }
}

static Status run_forward(const void *parameters, const Work *work) {
    const Forward *step = parameters;
    const Problem *problem = &step->problem;
    BumpAllocator allocator = {(uintptr_t)work->scratch};
    Scratch scratch = take_scratch(&allocator, step);
    for (int64_t item = work->begin; item < work->end; item++) {
        int64_t head = item / step->runs;
        HeadContext context = {problem, work, scratch.gemm, head / problem->heads,
                               head % problem->heads};
        /* Under a causal mask the last runs take longest, so they start first. */
        attend(step, &context, (step->runs - 1 - item % step->runs) * step->run, &scratch);
    }
    return ACL_SUCCESS;
}

/* A few queries take about as long as reading their keys and values. */
static int64_t run_cost(const Forward *step) {
    const Problem *p = &step->problem;
    int64_t depth = p->key_size + p->value_size;
    return p->queries <= DECODE_QUERIES
               ? saturating_mul(p->keys + 1, (depth + 8) * (p->queries / 4 + 2))
               : product_cost(min_i64(step->run, p->queries), p->keys + 1, depth);
}

Status plan_forward(Plan *plan, const Problem *problem, const Tensor *maxima, const Tensor *sums,
                    Tensor *out) {
    Forward step = {.problem = *problem, .saves_statistics = maxima != NULL};
    const Problem *p = &step.problem;
    Shape shape = output_shape(p);
    TRY(plan_output(plan, out, p->query.dtype, &shape));
    if (shape_product(&p->scores, 0, 3) == 0) {
        return ACL_SUCCESS;
    }
    if (step.saves_statistics) {
        /* Empty keys take no memory, so nothing would bound the work. */
        if (p->key_size == 0 && p->value_size == 0) {
            return INVALID(
                "key and value both have heads of size 0; give either a size of 1 or more");
        }
        step.maxima = query_heads(p, maxima);
        step.sums = query_heads(p, sums);
    }
    step.out = like_query(p, out);
    TRY(choose_tiles(&step.problem));

    int64_t heads = p->batch * p->heads, threads = settings()->threads;
    bool has_enough = heads * ceil_div(p->queries, LONG_RUN * p->tile_queries) >= 2 * threads;
    int64_t longest = (has_enough ? LONG_RUN : SHORT_RUN) * p->tile_queries;
    step.run = round_up(ceil_div(p->queries, ceil_div(p->queries, longest)), p->tile_queries);
    step.runs = ceil_div(p->queries, step.run);
    BumpAllocator allocator = {0};
    take_scratch(&allocator, &step);
    return STEP(plan, run_forward, step, heads * step.runs, run_cost(&step), READS_PROBLEM(p),
                WRITES(out), WRITES(maxima), WRITES(sums), PER_THREAD((int64_t)allocator.next));
}

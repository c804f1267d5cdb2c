#include "engines/attention/query_run.h"

#include "engines/gemm/product.h"
#include "plan/unaligned.h"
#include "settings/settings.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* In tiles of queries. Long runs pack each block of keys less often. */
enum { SHORT_RUN = 2, LONG_RUN = 12 };

int64_t choose_run(const Problem *problem, int64_t heads, int64_t queries) {
    int64_t tile = problem->tile_queries, threads = settings()->threads;
    bool has_enough = heads * ceil_div(queries, LONG_RUN * tile) >= 2 * threads;
    int64_t longest = (has_enough ? LONG_RUN : SHORT_RUN) * tile;
    return round_up(ceil_div(queries, ceil_div(queries, longest)), tile);
}

/* A few queries take about as long as reading their keys and values. */
int64_t run_cost(const Problem *problem, int64_t rows, int64_t keys) {
    int64_t depth = problem->key_size + problem->rope_size + problem->value_size;
    return rows <= DECODE_QUERIES ? saturating_mul(keys + 1, (depth + 8) * (rows / 4 + 2))
                                  : product_cost(rows, keys + 1, depth);
}

RunScratch take_run_scratch(BumpAllocator *allocator, const Problem *problem, int64_t run) {
    RunScratch scratch;
    scratch.queries = take_rows(allocator, run, problem->key_size);
    scratch.query_ropes = take_rows(allocator, run, problem->rope_size);
    scratch.keys = take_kv_block(allocator, problem, problem->key_size, TILE_KEYS);
    scratch.key_ropes = take_kv_block(allocator, problem, problem->rope_size, TILE_KEYS);
    scratch.values = take_kv_block(allocator, problem, TILE_KEYS, problem->value_size);
    scratch.scores = take_rows(allocator, problem->tile_queries, SCORE_ROW);
    scratch.maxima = take_rows(allocator, 1, run);
    scratch.sums = take_rows(allocator, 1, run);
    scratch.totals = take_rows(allocator, run, problem->value_size);
    scratch.gemm = take_gemm_scratch(allocator, problem);
    return scratch;
}

/* A sink is a first key, whose value is zero. */
static void begin_with_sinks(const QueryRun *run) {
    Matrix sinks = query_matrix(run->context, &run->context->problem->sinks, run->first);
    for (int64_t row = 0; row < run->rows; row++) {
        float score = *(const LooseF32 *)matrix_at(&sinks, row, 0);
        if (score != -INFINITY) {
            run->scratch->maxima[row] = score;
            run->scratch->sums[row] = 1;
        }
    }
}

QueryRun begin_run(const HeadContext *context, const RunScratch *scratch, int64_t first,
                   int64_t rows) {
    const Problem *p = context->problem;
    QueryRun run = {.context = context, .scratch = scratch, .first = first, .rows = rows};
    run.queries = query_rows(context, &p->query, first, rows, p->key_size, scratch->queries);
    if (p->rope_size > 0) {
        run.ropes = copy_rows(query_matrix(context, &p->query_rope, first), rows, p->rope_size,
                              scratch->query_ropes);
    }
    run.totals = (FloatRows){scratch->totals, padded(p->value_size), p->value_size};
    memset(run.totals.data, 0, (size_t)(rows * run.totals.stride) * sizeof(float));
    for (int64_t row = 0; row < rows; row++) {
        scratch->maxima[row] = -FLT_MAX;
        scratch->sums[row] = 0;
    }
    if (p->sinks.dtype != DT_NONE) {
        begin_with_sinks(&run);
    }
    return run;
}

void find_run_keys(const QueryRun *run, int64_t *begin, int64_t *end) {
    const Problem *p = run->context->problem;
    *begin = max_i64(p->first + run->first * p->slope, 0) / TILE_KEYS * TILE_KEYS;
    *end = min_i64(
        max_i64(p->end + (run->first + run->rows - 1) * p->slope, prefix_keys(run->context)),
        p->keys);
}

static FloatRows rows_from(FloatRows rows, int64_t row) {
    rows.data += row * rows.stride;
    return rows;
}

static void score_tile(const QueryRun *run, const Tile *tile, KvBlock *keys, KvBlock *ropes) {
    const Problem *p = run->context->problem;
    FloatRows queries = rows_from(run->queries, tile->query - run->first);
    compute_scores(run->context, tile, &queries, keys);
    if (p->rope_size > 0) {
        float *scores = tile->scores.scores;
        queries = rows_from(run->ropes, tile->query - run->first);
        multiply_across(run->context, tile, &queries, ropes,
                        gemm_result_adding(scores, SCORE_ROW, p->scale));
    }
}

void meet_keys(const QueryRun *run, const KeyRows *block) {
    const HeadContext *context = run->context;
    const Problem *p = context->problem;
    const RunScratch *scratch = run->scratch;
    const AttentionKernels *kernels = ATTENTION_KERNELS();
    int64_t count = block->count;
    KvBlock keys =
        kv_block_of(p, matrix_transposed(block->keys), p->key_size, count, scratch->keys);
    KvBlock ropes =
        kv_block_of(p, matrix_transposed(block->ropes), p->rope_size, count, scratch->key_ropes);
    KvBlock values = kv_block_of(p, block->values, count, p->value_size, scratch->values);
    if (block->next_keys != NULL && block->keys.row_stride == block->values.row_stride) {
        keys.upcoming = block->values.data;
        values.upcoming = block->next_keys;
    }
    /* A low tile has fewer hidden scores beside the diagonal. */
    int64_t height = p->tile_queries / 2;
    for (int64_t row = 0; row < run->rows; row += height) {
        Tile tile;
        if (!find_tile(context, run->first + row, height, block->first, count, scratch->scores,
                       &tile)) {
            continue;
        }
        FloatRows totals = rows_from(run->totals, row);
        score_tile(run, &tile, &keys, &ropes);
        bool has_tiny =
            kernels->weigh(&tile.scores, scratch->maxima + row, scratch->sums + row, &totals);
        accumulate(context, &tile, 1, scratch->scores, &values, &totals);
        if (has_tiny) {
            score_tile(run, &tile, &keys, &ropes);
            kernels->weigh_tiny(&tile.scores, scratch->maxima + row);
            accumulate(context, &tile, TINY_UNIT, scratch->scores, &values, &totals);
        }
    }
}

static void write_statistic(const QueryRun *run, const Heads *heads, int64_t copies,
                            const float *values) {
    Matrix to = query_matrix(run->context, heads, run->first);
    for (int64_t row = 0; row < run->rows; row++) {
        for (int64_t copy = 0; copy < copies; copy++) {
            ((LooseF32 *)to.data)[row * to.row_stride + copy * to.column_stride] = values[row];
        }
    }
}

void finish_run(const QueryRun *run, const RunOutputs *outputs) {
    const RunScratch *scratch = run->scratch;
    ATTENTION_KERNELS()->normalize(run->rows, scratch->sums, &run->totals);
    write_rows(run->context, query_matrix(run->context, &outputs->out, run->first),
               float_matrix(run->totals.data, run->totals.stride), run->rows, run->totals.width);
    if (outputs->maxima.dtype != DT_NONE) {
        write_statistic(run, &outputs->maxima, outputs->copies, scratch->maxima);
        write_statistic(run, &outputs->sums, outputs->copies, scratch->sums);
    }
    if (outputs->log_sum_exp.dtype != DT_NONE) {
        for (int64_t row = 0; row < run->rows; row++) {
            scratch->sums[row] = scratch->maxima[row] + logf(scratch->sums[row]);
        }
        write_statistic(run, &outputs->log_sum_exp, 1, scratch->sums);
    }
}

/* A run of one head's queries. It meets the keys a block at a time, and keeps for each query the
 * largest score so far, with the sums of weights and of weighted values relative to it. */
#pragma once

#include "engines/attention/tiles.h"

typedef struct RunScratch {
    float *queries, *query_ropes, *keys, *key_ropes, *values, *scores, *maxima, *sums, *totals;
    void *gemm;
} RunScratch;

/* Any but `out` may be absent. Each maximum and sum is stored `copies` times. */
typedef struct RunOutputs {
    Heads out, maxima, sums, log_sum_exp;
    int64_t copies;
} RunOutputs;

typedef struct QueryRun {
    const HeadContext *context;
    const RunScratch *scratch;
    int64_t first, rows;
    FloatRows queries, ropes, totals;
} QueryRun;

/* Up to TILE_KEYS keys from number `first` on, a row for each. */
typedef struct KeyRows {
    int64_t first, count;
    Matrix keys, ropes, values;
    const void *next_keys; /* where the next block lies, or null if it follows this one */
} KeyRows;

/* The most queries in a run, for `heads` heads of `queries` each. It does not change the results.
 */
int64_t choose_run(const Problem *problem, int64_t heads, int64_t queries);

/* Of a run of `rows` queries that meets `keys` keys. */
int64_t run_cost(const Problem *problem, int64_t rows, int64_t keys);

RunScratch take_run_scratch(BumpAllocator *allocator, const Problem *problem, int64_t run);

QueryRun begin_run(const HeadContext *context, const RunScratch *scratch, int64_t first,
                   int64_t rows);

/* The keys that the run can see lie in [*begin, *end), and *begin is a multiple of TILE_KEYS. */
void find_run_keys(const QueryRun *run, int64_t *begin, int64_t *end);

void meet_keys(const QueryRun *run, const KeyRows *block);

void finish_run(const QueryRun *run, const RunOutputs *outputs);

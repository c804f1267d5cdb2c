/* The step that does a checked ServingCall. */
#pragma once

#include "engines/attention/cache.h"
#include "engines/attention/query_run.h"
#include "engines/attention/spans.h"

typedef struct Serving {
    Problem problem; /* of the whole call: no rows, keys or band */
    Cache key, value, key_rope;
    Spans spans;
    Band band;
    bool queries_are_packed, keys_are_packed, masks_are_packed;
    int64_t prefix;

    Heads table; /* one matrix, [sequences, blocks] */
    const char *table_name;
    int64_t blocks, block_size;

    /* A sequence's keys are shared out between `parts`. Each has outputs of its own, which lie
     * `part_batch` batch members after the previous part's. */
    int64_t run, parts, part_batch;
    RunOutputs outputs;
} Serving;

/* A part of a sequence's keys is worth its own result if it has this many. */
enum { LEAST_PART_KEYS = 2 * TILE_KEYS };

/* `written` are the four tensors of step->outputs, or null. */
Status plan_serving_step(Plan *plan, const Serving *step, const Tensor *const written[4]);

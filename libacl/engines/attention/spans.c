#include "engines/attention/spans.h"

#include "engines/attention/cache.h"
#include "engines/map/stage.h"
#include "plan/arguments.h"
#include "plan/unaligned.h"

/* The queries or the keys. */
typedef struct Side {
    const char *name;
    Place lengths, padding; /* int64 */
    int64_t count, rows;
    bool are_totals, is_packed, has_padding;

    /* The shortest of the masks and scales that have an element for each of its rows. */
    const char *limiter;
    Shape limiter_shape;
    int64_t limit;
} Side;

typedef struct SpanJob {
    Side queries, keys;
    int64_t count, run, prefix;
    int64_t table_rows; /* of the block table */
    bool masks_are_packed;
    Place table;
} SpanJob;

/* Reads one side's lengths in order. `failure` is the status for a bad one. */
typedef struct Progress {
    const Side *side;
    const LooseI64 *lengths;
    int64_t padding, total, first, length;
    Status failure;
} Progress;

static int64_t count_of(const Lengths *lengths) {
    return lengths->device != NULL ? tensor_count(lengths->device) : lengths->host.count;
}

int64_t count_sequences(const ServingCall *call) {
    return call->queries_are_packed ? count_of(&call->query_lengths) : call->query->dims[0];
}

int64_t key_capacity(const ServingCall *call) {
    int64_t blocks = call->block_table != NULL ? call->block_table->dims[1] : 1;
    return saturating_mul(blocks, cache_rows(call->key.data));
}

static Status advance(Progress *progress, int64_t index) {
    const Side *side = progress->side;
    int64_t given = side->count == 0 ? side->rows : progress->lengths[side->count == 1 ? 0 : index];
    int64_t least = side->are_totals ? progress->total : 0;
    int64_t room = side->rows - (side->is_packed ? progress->total : progress->padding);
    if (given < least || given - least > room) {
        return FAIL(progress->failure,
                    "%s is %" PRId64 " for sequence %" PRId64 "; give %s from %" PRId64
                    " to %" PRId64 ", as there are %" PRId64 " rows",
                    side->name, given, index, side->are_totals ? "a running total" : "a length",
                    least, saturating_add(least, max_i64(room, 0)), side->rows);
    }
    progress->length = given - least;
    progress->first = side->is_packed     ? progress->total
                      : side->has_padding ? room - progress->length
                                          : 0;
    progress->total = saturating_add(progress->total, progress->length);
    return ACL_SUCCESS;
}

/* The sequence's share of a mask begins at `origin`. */
static Status check_limit(const Progress *progress, int64_t origin, int64_t index,
                          const char *what) {
    const Side *side = progress->side;
    int64_t needed = saturating_add(origin, progress->length);
    if (needed > side->limit) {
        return FAIL(progress->failure,
                    "%s has the shape %s; give it room for the %" PRId64 " %s of sequence %" PRId64,
                    side->limiter, SHAPE_TEXT(&side->limiter_shape), needed, what, index);
    }
    return ACL_SUCCESS;
}

/* Checks every sequence, and counts into `spans`. `table` may be null. */
static Status walk(const SpanJob *job, Progress queries, Progress keys, SequenceSpan *table,
                   Spans *spans) {
    int64_t runs = 0;
    for (int64_t i = 0; i < job->count; i++) {
        TRY(advance(&queries, i));
        TRY(advance(&keys, i));
        bool from_corner = job->queries.is_packed && !job->masks_are_packed;
        TRY(check_limit(&queries, from_corner ? 0 : queries.first, i, "queries"));
        TRY(check_limit(&keys, job->prefix + (job->keys.is_packed ? 0 : keys.first), i, "keys"));
        if (i >= job->table_rows && keys.length > 0) {
            return FAIL(keys.failure,
                        "blockTable has %" PRId64 " rows; give it one for sequence %" PRId64,
                        job->table_rows, i);
        }
        if (table != NULL) {
            table[i] = (SequenceSpan){queries.first, queries.length, keys.first, keys.length, runs};
        }
        runs += ceil_div(queries.length, job->run);
    }
    spans->runs = runs;
    spans->keys = keys.total;
    spans->cover_queries =
        queries.total == job->queries.rows * (job->queries.is_packed ? 1 : job->count);
    return ACL_SUCCESS;
}

static Progress device_cursor(const Side *side, const Work *work) {
    int64_t padding = side->has_padding ? *(const LooseI64 *)work_data(work, side->padding) : 0;
    return (Progress){.side = side,
                      .lengths = work_data(work, side->lengths),
                      .padding = max_i64(padding, 0),
                      .failure = ACL_ERROR_RT_VECTOR_CORE_EXCEPTION};
}

static Progress host_cursor(const Side *side, const Lengths *lengths) {
    return (Progress){
        .side = side, .lengths = lengths->host.values, .failure = ACLNN_ERR_PARAM_INVALID};
}

static bool has_one_length(const Side *side) {
    return side->count <= 1 && !side->is_packed && !side->are_totals;
}

/* Sequences that are all alike are judged by the first, however long a broadcast batch is. */
static Status check_host_lengths(SpanJob job, const ServingCall *call, Spans *spans) {
    int64_t copies = 1;
    if (has_one_length(&job.queries) && has_one_length(&job.keys) && job.count > 1 &&
        job.table_rows >= job.count) {
        copies = job.count;
        job.count = 1;
    }
    TRY(walk(&job, host_cursor(&job.queries, &call->query_lengths),
             host_cursor(&job.keys, &call->key_lengths), NULL, spans));
    spans->runs = saturating_mul(spans->runs, copies);
    spans->keys = saturating_mul(spans->keys, copies);
    return ACL_SUCCESS;
}

static Status run_spans(const void *parameters, const Work *work) {
    const SpanJob *job = parameters;
    return walk(job, device_cursor(&job->queries, work), device_cursor(&job->keys, work),
                work_data(work, job->table), &(Spans){0});
}

static Status read_side(Plan *plan, const Lengths *given, int64_t sequences, Side *side) {
    side->name = given->name != NULL ? given->name : "a length";
    side->count = count_of(given);
    side->are_totals = given->are_totals && side->count > 0;
    side->limit = INT64_MAX;
    if ((side->count < sequences && !has_one_length(side)) ||
        (side->count == 0 && side->is_packed)) {
        return INVALID("%s has %" PRId64 " elements; give it one for each sequence, %" PRId64
                       " or more",
                       side->name, side->count, max_i64(sequences, 1));
    }
    if (side->count == 0) {
        return ACL_SUCCESS;
    }
    Tensor staged;
    TRY(given->device != NULL
            ? stage_input(plan, given->device, DT_I64, &staged)
            : plan_constant(plan, &staged, DT_I64, SHAPE(side->count), given->host.values));
    side->lengths = staged.place;
    if (given->padding != NULL) {
        Tensor element;
        TRY(read_one_element(given->padding, &element));
        TRY(stage_input(plan, &element, DT_I64, &staged));
        side->padding = staged.place;
        side->has_padding = true;
    }
    return ACL_SUCCESS;
}

/* By the axis that is `back` from the tensor's end, unless that is broadcast. */
static void limit_by(Side *side, const Tensor *tensor, int back) {
    int64_t length = tensor != NULL && tensor->rank >= back ? tensor->dims[tensor->rank - back] : 1;
    if (length != 1 && length < side->limit) {
        side->limiter = tensor->name;
        side->limiter_shape = tensor->shape;
        side->limit = length;
    }
}

static void read_limits(const ServingCall *call, SpanJob *job) {
    const Tensor *masks[] = {call->mask, call->bias};
    const CacheOperand *caches[] = {&call->key, &call->value};
    for (int i = 0; i < 2; i++) {
        limit_by(&job->queries, masks[i], 2);
        limit_by(&job->keys, masks[i], 1);
        if (!caches[i]->scales_are_paged) {
            limit_by(&job->keys, caches[i]->scale, 2);
            limit_by(&job->keys, caches[i]->offset, 2);
        }
    }
}

Status plan_spans(Plan *plan, const ServingCall *call, int64_t run, Spans *spans) {
    int64_t count = count_sequences(call), rows = call->query->dims[2];
    SpanJob job = {.queries = {.rows = rows, .is_packed = call->queries_are_packed},
                   .keys = {.rows = key_capacity(call), .is_packed = call->keys_are_packed},
                   .count = count,
                   .run = run,
                   .prefix = call->key.prefix != NULL ? call->key.prefix->dims[2] : 0,
                   .table_rows = call->block_table != NULL ? call->block_table->dims[0] : count,
                   .masks_are_packed = call->masks_are_packed};
    TRY(read_side(plan, &call->query_lengths, count, &job.queries));
    TRY(read_side(plan, &call->key_lengths, count, &job.keys));
    read_limits(call, &job);
    *spans =
        (Spans){.count = count,
                .runs = job.queries.is_packed ? count + rows / run : count * ceil_div(rows, run),
                .keys = saturating_mul(job.keys.rows, job.keys.is_packed ? 1 : count),
                .cover_queries = job.queries.count == 0};
    if (call->query_lengths.device == NULL && call->key_lengths.device == NULL) {
        TRY(check_host_lengths(job, call, spans));
    }
    /* However the packed queries are later shared out, the same workspace serves. */
    int64_t entries = job.queries.is_packed ? max_i64(count, rows) : count;
    TRY(plan_scratch(plan, &job.table, saturating_mul(entries, sizeof(SequenceSpan))));
    spans->table = job.table;
    return STEP(plan, run_spans, job, 1, saturating_mul(count, sizeof(SequenceSpan)),
                CHECKS(job.queries.lengths), READS(job.queries.padding), CHECKS(job.keys.lengths),
                READS(job.keys.padding), WRITES(job.table));
}

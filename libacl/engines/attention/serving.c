/* Checks a ServingCall, and plans it. Where few queries meet many keys, the keys are cut into parts
 * whose results are merged. Only the shapes decide that, so the order of each sum is fixed. */
#include "engines/attention/serving.h"

#include "engines/attention/merge.h"
#include "engines/attention/serving_step.h"
#include "engines/map/stage.h"
#include "plan/arguments.h"
#include "tensor/view.h"

#include <math.h>

enum { WANTED_ITEMS = 32 };

static Status check_cache_extent(const ServingCall *call, const Tensor *data) {
    bool is_paged = call->block_table != NULL;
    TRY(require_rank(data, 4, is_paged ? 5 : 4));
    int64_t wanted = is_paged                ? call->key.data->dims[0]
                     : call->keys_are_packed ? 1
                                             : count_sequences(call);
    if (data->dims[0] != wanted && (is_paged || data->dims[0] != 1)) {
        return INVALID("%s has %" PRId64 " %s; give it %" PRId64, data->name, data->dims[0],
                       is_paged ? "blocks" : "batch members", wanted);
    }
    if (cache_row_size(data) > MAX_HEAD_SIZE) {
        return INVALID("%s has heads of %" PRId64 " elements; use at most %d", data->name,
                       cache_row_size(data), MAX_HEAD_SIZE);
    }
    return ACL_SUCCESS;
}

static Status read_ropes(Plan *plan, const ServingCall *call, Serving *step) {
    step->key_rope.scale = NO_HEADS;
    if (call->query_rope == NULL && call->key_rope == NULL) {
        return ACL_SUCCESS;
    }
    if (call->query_rope == NULL || call->key_rope == NULL) {
        return INVALID("%s is given alone; give both queries and keys a rotary part, or neither",
                       (call->query_rope != NULL ? call->query_rope : call->key_rope)->name);
    }
    TRY(check_cache_extent(call, call->key_rope));
    TRY(read_kv_cache(plan, &(CacheOperand){.data = call->key_rope}, &call->key, 0,
                      &step->key_rope));
    const int64_t *dims = call->query->dims;
    step->problem.rope_size = step->key_rope.size;
    step->problem.query_rope = heads_of(call->query_rope);
    return require_shape(call->query_rope, SHAPE(dims[0], dims[1], dims[2], step->key_rope.size));
}

static Status read_operands(Plan *plan, const ServingCall *call, Serving *step) {
    const Tensor *query = call->query, *key = call->key.data;
    TRY(require_rank(query, 4, 4));
    TRY(check_cache_extent(call, key));
    TRY(check_cache_extent(call, call->value.data));
    const int64_t *dims = query->dims;
    if (key->dims[1] == 0 || dims[1] % key->dims[1] != 0 || cache_row_size(key) != dims[3]) {
        return INVALID("%s has %" PRId64 " heads of %" PRId64 " elements; give it a number that "
                       "divides the %" PRId64 " of %s, and their size, %" PRId64,
                       key->name, key->dims[1], cache_row_size(key), dims[1], query->name, dims[3]);
    }
    TRY(read_kv_cache(plan, &call->key, &call->key, count_sequences(call), &step->key));
    TRY(read_kv_cache(plan, &call->value, &call->key, count_sequences(call), &step->value));
    Problem *p = &step->problem;
    p->heads = dims[1];
    p->key_heads = key->dims[1];
    p->key_size = dims[3];
    p->value_size = step->value.size;
    p->query = heads_of(query);
    step->prefix = call->key.prefix != NULL ? call->key.prefix->dims[2] : 0;
    p->scores = *SHAPE(dims[0], dims[1], dims[2], saturating_add(key_capacity(call), step->prefix));
    TRY(dims_validate(p->scores.dims, 4, sizeof(float), "query @ key'"));
    TRY(require_shape(call->out, SHAPE(dims[0], dims[1], dims[2], p->value_size)));
    if (call->log_sum_exp != NULL) {
        TRY(require_shape(call->log_sum_exp, SHAPE(dims[0], dims[1], dims[2], 1)));
    }
    return read_ropes(plan, call, step);
}

static Status read_table(const ServingCall *call, Serving *step) {
    const Tensor *table = call->block_table;
    step->table = NO_HEADS;
    if (table == NULL) {
        return ACL_SUCCESS;
    }
    TRY(require_rank(table, 2, 2));
    if (table->dtype != DT_I32 && table->dtype != DT_I64) {
        return INVALID("%s is %s; use int32", table->name, dtype_name(table->dtype));
    }
    step->table = (Heads){table->place, table->dtype, 0, 0, table->strides[0], table->strides[1]};
    step->table_name = table->name;
    step->blocks = call->key.data->dims[0];
    step->block_size = cache_rows(call->key.data);
    return ACL_SUCCESS;
}

/* Its rows and columns are checked with the lengths. */
static Status read_mask(Plan *plan, const ServingCall *call, const Problem *problem,
                        const Tensor *given, Heads *heads) {
    if (given == NULL) {
        return ACL_SUCCESS;
    }
    TRY(require_rank(given, 0, 4));
    Tensor mask = *given;
    while (mask.rank < 4) {
        mask = view_unsqueeze(&mask, 0);
    }
    int64_t sequences = count_sequences(call);
    if ((mask.dims[0] != 1 && mask.dims[0] < sequences) ||
        (mask.dims[1] != 1 && mask.dims[1] != problem->heads)) {
        return INVALID("%s has the shape %s; give it one that broadcasts to %" PRId64
                       " sequences and %" PRId64 " heads",
                       given->name, SHAPE_TEXT(&given->shape), sequences, problem->heads);
    }
    if (given == call->mask && broadcast_heads(&mask).column != 1) {
        int64_t keys = problem->scores.dims[3];
        int64_t columns = mask.dims[3] == 1 ? keys : min_i64(mask.dims[3], keys);
        Tensor distinct = view_unexpand(&mask);
        distinct.strides[3] = broadcast_heads(&mask).column;
        distinct.dims[3] = columns;
        TRY(stage_input(plan, &distinct, distinct.dtype, &mask));
    }
    *heads = broadcast_heads(&mask);
    return ACL_SUCCESS;
}

static Status clear_padding(Plan *plan, const Serving *step, const Tensor *tensor, double value) {
    return step->spans.cover_queries || tensor == NULL
               ? ACL_SUCCESS
               : plan_copy(plan, REAL(value), (Tensor[]){*tensor});
}

static Status plan_whole(Plan *plan, const ServingCall *call, Serving *step) {
    TRY(clear_padding(plan, step, call->out, 0));
    TRY(clear_padding(plan, step, call->log_sum_exp, -INFINITY));
    step->outputs =
        (RunOutputs){heads_of(call->out), NO_HEADS, NO_HEADS, heads_of(call->log_sum_exp), 1};
    return plan_serving_step(plan, step,
                             (const Tensor *[]){call->out, NULL, NULL, call->log_sum_exp});
}

static Status plan_in_parts(Plan *plan, const ServingCall *call, Serving *step) {
    Shape shape = call->out->shape;
    int64_t batch = step->part_batch = shape.dims[0];
    shape.dims[0] *= step->parts;
    Tensor out, maxima, sums;
    TRY(plan_temporary(plan, &out, DT_F32, &shape));
    shape.dims[3] = 1;
    TRY(plan_temporary(plan, &maxima, DT_F32, &shape));
    TRY(plan_temporary(plan, &sums, DT_F32, &shape));
    TRY(clear_padding(plan, step, &out, 0));
    TRY(clear_padding(plan, step, &maxima, -INFINITY));
    TRY(clear_padding(plan, step, &sums, 0));
    step->outputs = (RunOutputs){heads_of(&out), heads_of(&maxima), heads_of(&sums), NO_HEADS, 1};
    TRY(plan_serving_step(plan, step, (const Tensor *[]){&out, &maxima, &sums, NULL}));
    PartialResult partials[WANTED_ITEMS];
    for (int64_t part = 0; part < step->parts; part++) {
        partials[part] = (PartialResult){view_slice(&out, 0, part * batch, batch, 1),
                                         view_slice(&maxima, 0, part * batch, batch, 1),
                                         view_slice(&sums, 0, part * batch, batch, 1)};
    }
    return plan_merge_attention(plan, partials, (int)step->parts,
                                (MergedResult){.out = call->out, .log_sum_exp = call->log_sum_exp});
}

Status plan_serving(Plan *plan, const ServingCall *call) {
    Serving step = {.problem = empty_problem(call->scale),
                    .band = call->band,
                    .queries_are_packed = call->queries_are_packed,
                    .keys_are_packed = call->keys_are_packed,
                    .masks_are_packed = call->masks_are_packed};
    Problem *p = &step.problem;
    p->shift_is_bias = true;
    TRY(require_rank(call->key.data, 4, 5));
    TRY(read_table(call, &step));
    TRY(read_operands(plan, call, &step));
    TRY(read_mask(plan, call, p, call->mask, &p->mask));
    TRY(read_mask(plan, call, p, call->bias, &p->shift));
    TRY(read_sinks(plan, call->sinks, p->heads, &p->sinks));
    if (tensor_count(call->log_sum_exp != NULL ? call->log_sum_exp : call->out) == 0) {
        return ACL_SUCCESS;
    }
    TRY(require_some_size(p));
    TRY(choose_tiles(p));
    const int64_t *dims = p->scores.dims;
    step.run = choose_run(p, dims[0] * p->heads, max_i64(dims[2], p->heads / p->key_heads));
    TRY(plan_spans(plan, call, step.run, &step.spans));
    int64_t items = dims[0] * dims[2] * p->key_heads;
    step.parts = max_i64(min_i64(WANTED_ITEMS / items, ceil_div(dims[3], LEAST_PART_KEYS)), 1);
    return step.parts == 1 ? plan_whole(plan, call, &step) : plan_in_parts(plan, call, &step);
}

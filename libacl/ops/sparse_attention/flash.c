/* Sparse flash attention: each token lists its keys, or blocks of them. */
#include "engines/map/stage.h"
#include "ops/sparse_attention/attend.h"
#include "plan/arguments.h"
#include "plans_sparse_attention.h"
#include "tensor/view.h"

/* `call` has the operands' tensors. */
static Status read_flash_call(Plan *plan, const SparseFlashArguments *args, const Tensor *value,
                              SparseCall *call) {
    call->query.lengths =
        (Lengths){.name = "actualSeqLengthsQuery", .tensor = args->actual_seq_lengths_query};
    call->key.lengths =
        (Lengths){.name = "actualSeqLengthsKv", .tensor = args->actual_seq_lengths_kv};
    call->key.table = args->block_table;
    if (args->layout != NULL) {
        TRY(read_sparse_layout(args->layout, "layout", "BSND, TND", &call->query));
        TRY(read_sparse_layout(args->layout, "layout", "BSND, TND", &call->key));
    } else {
        TRY(read_sparse_layout(args->layout_query, "layoutQuery", "BSND, TND", &call->query));
        TRY(read_sparse_layout(args->layout_kv, "layoutKv", "BSND, TND, PA_BSND", &call->key));
    }
    if (args->attention_mode != 0) {
        TRY(require_supported(args->attention_mode, 2, "attentionMode"));
    }
    TRY(require_within(args->sparse_block_size, 1, MAX_HEAD_SIZE, "sparseBlockSize"));
    TRY(read_call(plan, args->scale_value, call));
    TRY(read_values(value, call));
    TRY(read_sparse_mode(args->sparse_mode, args->pre_tokens, args->next_tokens, call));
    return read_listed_blocks(args->sparse_indices, args->sparse_block_size, call);
}

static Status read_float_call(Plan *plan, const SparseFlashArguments *args, SparseCall *call) {
    *call = (SparseCall){.query = {.plain = args->query, .rotary = args->query_rope},
                         .key = {.plain = args->key, .rotary = args->key_rope}};
    return read_flash_call(plan, args, args->value, call);
}

Status plan_sparse_flash(Plan *plan, const SparseFlashArguments *args) {
    SparseCall call;
    Statistics statistics;
    TRY(read_float_call(plan, args, &call));
    TRY(plan_sparse_attention(plan, &call, args->sinks, args->attention_out, &statistics));
    if (!args->return_softmax_lse) {
        TRY(declare_unwanted(plan, args->softmax_max_out, DT_F32));
        return declare_unwanted(plan, args->softmax_sum_out, DT_F32);
    }
    TRY(plan_grouped_statistic(plan, &call, &statistics.maxima, args->softmax_max_out));
    return plan_grouped_statistic(plan, &call, &statistics.sums, args->softmax_sum_out);
}

Status plan_sparse_flash_gradients(Plan *plan, const SparseFlashArguments *args) {
    SparseCall call;
    Statistics statistics;
    TRY(read_float_call(plan, args, &call));
    if (args->softmax_max->rank == 1 && args->softmax_max->dims[0] == 0) {
        return INVALID("softmaxMax is empty; ask the forward call for it with returnSoftmaxLse");
    }
    TRY(read_grouped_statistic(plan, &call, args->softmax_max, &statistics.maxima));
    TRY(read_grouped_statistic(plan, &call, args->softmax_sum, &statistics.sums));
    return plan_sparse_gradients(plan, &call, &statistics,
                                 &(SparseGradients){args->attention_in,
                                                    args->dy,
                                                    {args->dq_out, args->dq_rope_out},
                                                    {args->dk_out, args->dk_rope_out},
                                                    args->dv_out});
}

/* Each row's bytes are contiguous, and rows are whole words apart. */
static Status stage_words(Plan *plan, const Tensor *bytes, Tensor *staged) {
    for (int axis = 0; axis < bytes->rank - 1; axis++) {
        if (bytes->dims[axis] > 1 && bytes->strides[axis] % 4 != 0) {
            return stage_input(plan, bytes, DT_I8, staged);
        }
    }
    return stage_contiguous_rows(plan, bytes, staged);
}

/* `count` values of `dtype` from byte `first` of each row. */
static Tensor field_of(Tensor bytes, int64_t first, DType dtype, int64_t count) {
    int last = bytes.rank - 1;
    for (int axis = 0; axis < last; axis++) {
        bytes.strides[axis] /= dtype_size(dtype);
    }
    bytes.dtype = dtype;
    bytes.dims[last] = count;
    bytes.strides[last] = 1;
    bytes.place.offset += first;
    return bytes;
}

Status plan_quantized_sparse_flash(Plan *plan, const SparseFlashArguments *args) {
    const Tensor *query = args->query;
    TRY(require_null(args->key_scale));
    TRY(require_null(args->value_scale));
    TRY(require_supported(args->key_quant_mode, 2, "keyQuantMode"));
    TRY(require_supported(args->value_quant_mode, 2, "valueQuantMode"));
    TRY(require_supported(args->quant_scale_repo_mode, 1, "quantScaleRepoMode"));
    TRY(require_rank(query, 3, 4));
    TRY(require_rank(args->key, 3, 4));
    TRY(require_rank(args->value, args->key->rank, args->key->rank));
    int axis = query->rank - 1, key_axis = args->key->rank - 1;
    int64_t rope = args->rope_head_dim, tile = args->tile_size;
    TRY(require_within(rope, 0, min_i64(query->dims[axis] - 1, MAX_HEAD_SIZE), "ropeHeadDim"));
    int64_t size = query->dims[axis] - rope;
    TRY(require_within(tile, 1, MAX_HEAD_SIZE, "tileSize"));
    TRY(require_within(size, 1, MAX_HEAD_SIZE, "the size of a head"));
    int64_t bytes = size + 2 * rope + size / tile * 4;
    if (size % tile != 0 || bytes % 4 != 0 || args->key->dims[key_axis] != bytes ||
        args->value->dims[key_axis] < size) {
        return INVALID("key has rows of %" PRId64 " bytes and value of %" PRId64
                       ", for heads of %" PRId64 " in tiles of %" PRId64
                       "; use whole tiles, and keys of %" PRId64 " bytes, a multiple of 4",
                       args->key->dims[key_axis], args->value->dims[key_axis], size, tile, bytes);
    }
    Tensor keys, values, scales;
    TRY(stage_words(plan, args->key, &keys));
    TRY(stage_contiguous_rows(plan, args->value, &values));
    keys.name = args->key->name;
    values.name = args->value->name;
    values = field_of(values, 0, DT_I8, size);
    Tensor queries[] = {view_slice(query, axis, 0, size, 1),
                        view_slice(query, axis, size, rope, 1)};
    Tensor fields[] = {field_of(keys, 0, DT_I8, size), field_of(keys, size, query->dtype, rope),
                       field_of(keys, size + 2 * rope, DT_F32, size / tile)};
    SparseCall call = {.query = {.plain = &queries[0], .rotary = rope > 0 ? &queries[1] : NULL},
                       .key = {.plain = &fields[0], .rotary = rope > 0 ? &fields[1] : NULL}};
    TRY(read_flash_call(plan, args, &values, &call));
    TRY(view_like_key(&call, &fields[2], size / tile, &scales));
    Scoring *scoring = &call.scoring;
    scoring->keys[PLAIN_PART].scales = scoring->values.scales = heads_of(&scales);
    scoring->keys[PLAIN_PART].run = scoring->values.run = tile;
    Statistics statistics;
    return plan_sparse_attention(plan, &call, args->sinks, args->attention_out, &statistics);
}

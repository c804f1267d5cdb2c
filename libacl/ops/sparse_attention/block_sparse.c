/* Block-sparse attention: a mask says which blocks of keys each block of queries meets. */
#include "engines/map/map.h"
#include "ops/sparse_attention/attend.h"
#include "plan/arguments.h"
#include "plans_sparse_attention.h"
#include "tensor/view.h"

enum { MOST_GROUP_ROWS = 192 };

static Status read_marks(const Tensor *mask, IntArray block_shape, SparseCall *call) {
    Selection *s = &call->scoring.selection;
    if (block_shape.count != 2) {
        return INVALID("blockShape has %" PRId64 " numbers; give a block's queries and its keys",
                       block_shape.count);
    }
    TRY(require_within(block_shape.values[0], 1, INT32_MAX, "blockShape[0]"));
    TRY(require_within(block_shape.values[1], 1, INT32_MAX, "blockShape[1]"));
    s->choice = MARKED_BLOCKS;
    s->block_queries = min_i64(block_shape.values[0], max_i64(s->queries.longest, 1));
    s->group_rows = ceil_div(s->block_queries, ceil_div(s->block_queries, MOST_GROUP_ROWS));
    s->block_keys = block_shape.values[1];
    s->entries = ceil_div(s->keys.longest, s->block_keys);
    TRY(require_rank(mask, 4, 4));
    int64_t down = ceil_div(s->queries.longest, s->block_queries);
    TRY(require_shape(mask,
                      SHAPE(s->queries.sequences, query_head_count(call),
                            max_i64(mask->dims[2], down), max_i64(mask->dims[3], s->entries))));
    s->blocks = heads_of(mask);
    return ACL_SUCCESS;
}

static Status read_side_layout(const char *layout, const char *name, Operand *operand) {
    TRY(read_sparse_layout(layout, name, "BNSD, BSND, TND", operand));
    operand->packing = operand->packing == PACKING_TOTALS ? PACKING_COUNTS : operand->packing;
    return ACL_SUCCESS;
}

static Status read_block_call(Plan *plan, const BlockSparseArguments *args, SparseCall *call) {
    *call = (SparseCall){
        .query = {.plain = args->query,
                  .lengths = {.name = "actualSeqLengths", .list = args->actual_seq_lengths}},
        .key = {.plain = args->key,
                .lengths = {.name = "actualSeqLengthsKv", .list = args->actual_seq_lengths_kv},
                .heads_name = "numKeyValueHeads",
                .heads = args->num_key_value_heads}};
    TRY(require_null(args->atten_mask));
    TRY(require_null(args->block_table));
    TRY(require_supported(args->mask_type, 0, "maskType"));
    TRY(require_supported(args->block_size, 0, "blockSize"));
    TRY(read_side_layout(args->q_input_layout, "qInputLayout", &call->query));
    TRY(read_side_layout(args->kv_input_layout, "kvInputLayout", &call->key));
    TRY(read_call(plan, args->scale_value, call));
    TRY(read_values(args->value, call));
    TRY(read_sparse_mode(0, args->pre_tokens, args->next_tokens, call));
    return read_marks(args->block_sparse_mask, args->block_shape, call);
}

Status plan_block_sparse(Plan *plan, const BlockSparseArguments *args) {
    SparseCall call;
    Statistics statistics;
    Tensor lse;
    TRY(require_within(args->softmax_lse_flag, 0, 1, "softmaxLseFlag"));
    TRY(read_block_call(plan, args, &call));
    TRY(plan_sparse_attention(plan, &call, NULL, args->attention_out, &statistics));
    TRY(declare_like_query(plan, &call, args->softmax_lse_out, DT_F32, query_head_count(&call), 1,
                           &lse));
    TRY(MAP(plan, log, &statistics.sums, &statistics.sums));
    return MAP(plan, add_scaled, &lse, &statistics.maxima, &statistics.sums, INTEGER(1));
}

Status plan_block_sparse_gradients(Plan *plan, const BlockSparseArguments *args) {
    SparseCall call;
    Statistics statistics;
    Tensor one;
    TRY(read_block_call(plan, args, &call));
    TRY(view_like_query(&call, args->softmax_lse, query_head_count(&call), 1, &statistics.maxima));
    TRY(plan_constant(plan, &one, DT_F32, SHAPE(1), &(float){1}));
    statistics.sums = view_expand(&one, &statistics.maxima.shape);
    return plan_sparse_gradients(plan, &call, &statistics,
                                 &(SparseGradients){args->attention_in,
                                                    args->dy,
                                                    {args->dq_out, NULL},
                                                    {args->dk_out, NULL},
                                                    args->dv_out});
}

/* The lightning indexer's operators: its choice of keys, its gradients and its losses. */
#include "engines/map/map.h"
#include "engines/map/stage.h"
#include "engines/reduce/reduce.h"
#include "ops/sparse_attention/indexer_steps.h"
#include "plan/arguments.h"
#include "plans_sparse_attention.h"
#include "tensor/view.h"

/* The operators that train have one layout for both sides, and the others one for each. */
static Status read_layouts(const IndexerArguments *args, SparseCall *call) {
    if (args->layout != NULL) {
        TRY(read_sparse_layout(args->layout, "layout", "BSND, TND", &call->query));
        return read_sparse_layout(args->layout, "layout", "BSND, TND", &call->key);
    }
    TRY(read_sparse_layout(args->layout_query, "layoutQuery", "BSND, TND", &call->query));
    return read_sparse_layout(args->layout_key, "layoutKey", "BSND, TND, PA_BSND", &call->key);
}

/* Lists are for TND. In BSND they may only repeat the shape, as lengths or as running totals. */
static Status read_list(IntArray list, const char *name, Operand *operand) {
    if (operand->packing != PACKING_PADDED) {
        operand->lengths = (Lengths){.name = name, .list = list};
        return ACL_SUCCESS;
    }
    TRY(require_rank(operand->plain, 4, 4));
    int64_t rows = operand->plain->dims[1];
    for (int64_t i = 0; i < list.count; i++) {
        if (list.values[i] != rows && list.values[i] != saturating_mul(rows, i + 1)) {
            return INVALID("%s[%" PRId64 "] is %" PRId64 ", but sequences in BSND have %" PRId64
                           " tokens; pass null, or use TND",
                           name, i, list.values[i], rows);
        }
    }
    return ACL_SUCCESS;
}

/* `call` has the operands' tensors. */
static Status read_indexer_call(Plan *plan, const IndexerArguments *args, double scale,
                                SparseCall *call) {
    TRY(read_layouts(args, call));
    call->key.table = args->block_table;
    if (args->lengths_are_lists) {
        TRY(read_list(args->actual_seq_q_len, "actualSeqQLen", &call->query));
        TRY(read_list(args->actual_seq_k_len, "actualSeqKLen", &call->key));
    } else {
        call->query.lengths =
            (Lengths){.name = "actualSeqLengthsQuery", .tensor = args->actual_seq_lengths_query};
        call->key.lengths =
            (Lengths){.name = "actualSeqLengthsKey", .tensor = args->actual_seq_lengths_key};
    }
    TRY(read_call(plan, scale, call));
    return read_sparse_mode(args->sparse_mode, args->pre_tokens, args->next_tokens, call);
}

/* Of a tensor with one number for each token and head. */
static Status with_last_axis(const Tensor *tensor, const Tensor *model, Tensor *view) {
    Shape shape = model->shape;
    shape.rank--;
    TRY(require_shape(tensor, &shape));
    *view = view_unsqueeze(tensor, tensor->rank);
    return ACL_SUCCESS;
}

/* `call` has the operands' tensors. */
static Status read_indexer(Plan *plan, const IndexerArguments *args, SparseCall *call,
                           Indexer *indexer) {
    Tensor given, view, weights;
    TRY(read_indexer_call(plan, args, 1, call));
    if (args->sparse_indices != NULL) {
        TRY(read_listed_blocks(args->sparse_indices, 1, call));
    }
    TRY(with_last_axis(args->weights, call->query.plain, &given));
    TRY(view_like_query(call, &given, query_head_count(call), 1, &view));
    TRY(stage_input(plan, &view, DT_F32, &weights));
    *indexer = (Indexer){call->scoring, heads_of(&weights)};
    return ACL_SUCCESS;
}

static SparseCall call_on(const Tensor *query, const Tensor *key) {
    return (SparseCall){.query = {.plain = query}, .key = {.plain = key}};
}

static Status declare_indices(Plan *plan, const IndexerArguments *args, const SparseCall *call,
                              Tensor *view) {
    TRY(require_within(args->sparse_count, 1, INT32_MAX, "sparseCount"));
    return declare_like_query(plan, call, args->sparse_indices_out, DT_I32,
                              call->scoring.selection.key_heads, args->sparse_count, view);
}

Status plan_indexer(Plan *plan, const IndexerArguments *args) {
    SparseCall call = call_on(args->query, args->key);
    Indexer indexer;
    Tensor indices, values, scores;
    TRY(read_indexer(plan, args, &call, &indexer));
    TRY(declare_indices(plan, args, &call, &indices));
    if (!args->return_values) {
        TRY(declare_unwanted(plan, args->sparse_values_out, args->query->dtype));
        return plan_best_keys(plan, &indexer, &indices, NULL);
    }
    TRY(declare_like_query(plan, &call, args->sparse_values_out, args->query->dtype,
                           indices.dims[1], args->sparse_count, &values));
    TRY(stage_output(plan, &values, DT_F32, &scores));
    TRY(plan_best_keys(plan, &indexer, &indices, &scores));
    return plan_copy(plan, &scores, &values);
}

Status plan_quantized_indexer(Plan *plan, const IndexerArguments *args) {
    Tensor query = TEMPORARY, key, given, scales, indices;
    TRY(require_supported(args->query_quant_mode, 0, "queryQuantMode"));
    TRY(require_supported(args->key_quant_mode, 0, "keyQuantMode"));
    TRY(require_rank(args->query, 3, 4));
    TRY(require_rank(args->key, 3, 4));
    TRY(with_last_axis(args->query_dequant_scale, args->query, &given));
    TRY(MAP_AS(plan, mul, DT_F32, &query, args->query, &given));
    TRY(stage_contiguous_rows(plan, args->key, &key));
    query.name = args->query->name;
    key.name = args->key->name;
    SparseCall call = call_on(&query, &key);
    Indexer indexer;
    TRY(read_indexer(plan, args, &call, &indexer));
    TRY(with_last_axis(args->key_dequant_scale, &key, &given));
    TRY(view_like_key(&call, &given, 1, &scales));
    Source *keys = &indexer.scoring.keys[PLAIN_PART];
    keys->scales = heads_of(&scales);
    keys->run = keys->size;
    TRY(declare_indices(plan, args, &call, &indices));
    return plan_best_keys(plan, &indexer, &indices, NULL);
}

static Status plan_results(Plan *plan, const IndexerArguments *args, const SparseCall *call,
                           const IndexerSums *sums) {
    int64_t heads = query_head_count(call), size = sums->queries.dims[3];
    Tensor view, weights;
    TRY(declare_like_query(plan, call, args->dq_out, args->query->dtype, heads, size, &view));
    TRY(plan_copy(plan, &sums->queries, &view));
    TRY(declare_like_key(plan, call, args->dk_out, size, &view));
    TRY(plan_key_total(plan, &call->scoring.selection, &sums->keys, &view));
    TRY(plan_output(plan, args->dweights_out, args->weights->dtype, &args->weights->shape));
    TRY(with_last_axis(args->dweights_out, args->query, &weights));
    TRY(view_like_query(call, &weights, heads, 1, &view));
    return plan_copy(plan, &sums->weights, &view);
}

Status plan_indexer_gradients(Plan *plan, const IndexerArguments *args) {
    SparseCall call = call_on(args->query, args->key);
    Indexer indexer;
    IndexerSums sums;
    Tensor view, given;
    TRY(read_indexer(plan, args, &call, &indexer));
    if (args->head_num != 0) {
        TRY(require_supported(args->head_num, query_head_count(&call), "headNum"));
    }
    TRY(view_list(&call, args->dy, call.scoring.selection.entries, &view));
    TRY(stage_input(plan, &view, DT_F32, &given));
    TRY(plan_indexer_sums(plan, &indexer, &(Lesson){.given = &given}, &sums));
    return plan_results(plan, args, &call, &sums);
}

/* The indexer's statistics are [B, key heads, rows], with no B in TND. */
static Tensor as_callers(const SparseCall *call, const Tensor *statistic) {
    Tensor view = view_select(statistic, 3, 0);
    return call->query.packing == PACKING_PADDED ? view : view_select(&view, 0, 0);
}

static Status plan_statistic(Plan *plan, Tensor own, Tensor *out) {
    TRY(plan_output(plan, out, DT_F32, &own.shape));
    return plan_copy(plan, &own, out);
}

Status plan_indexer_statistics(Plan *plan, const IndexerArguments *args) {
    SparseCall call = call_on(args->query, args->key);
    Indexer indexer;
    Statistics statistics;
    TRY(read_indexer(plan, args, &call, &indexer));
    TRY(plan_index_statistics(plan, &indexer, &statistics));
    TRY(plan_statistic(plan, as_callers(&call, &statistics.maxima), args->softmax_max_out));
    return plan_statistic(plan, as_callers(&call, &statistics.sums), args->softmax_sum_out);
}

static Status read_statistic(Plan *plan, const Tensor *given, Tensor own) {
    TRY(require_shape(given, &own.shape));
    return plan_copy(plan, given, &own);
}

/* The attention that the indexer is to imitate, which has the same tokens. */
static Status read_teacher(Plan *plan, const IndexerArguments *args, const SparseCall *own,
                           SparseCall *teacher, Statistics *statistics) {
    *teacher = call_on(args->teacher_query, args->teacher_key);
    teacher->query.rotary = args->query_rope;
    teacher->key.rotary = args->key_rope;
    TRY(read_indexer_call(plan, args, args->scale_value, teacher));
    const Source *keys = &own->scoring.keys[PLAIN_PART];
    Tensor view;
    TRY(view_like_query(teacher, args->query, query_head_count(own), keys->size, &view));
    SparseCall one_head = *teacher;
    one_head.scoring.selection.key_heads = 1;
    TRY(view_like_key(&one_head, args->key, keys->size, &view));
    TRY(read_grouped_statistic(plan, teacher, args->softmax_max, &statistics->maxima));
    return read_grouped_statistic(plan, teacher, args->softmax_sum, &statistics->sums);
}

Status plan_indexer_loss(Plan *plan, const IndexerArguments *args) {
    SparseCall call = call_on(args->query, args->key), teacher;
    Indexer indexer;
    Statistics of_teacher, own;
    IndexerSums sums;
    TRY(read_indexer(plan, args, &call, &indexer));
    TRY(read_teacher(plan, args, &call, &teacher, &of_teacher));
    if (args->softmax_max_index == NULL) {
        TRY(plan_index_statistics(plan, &indexer, &own));
    } else {
        TRY(plan_empty_statistics(plan, &call.scoring.selection, 1, &own));
        TRY(read_statistic(plan, args->softmax_max_index, as_callers(&call, &own.maxima)));
        TRY(read_statistic(plan, args->softmax_sum_index, as_callers(&call, &own.sums)));
    }
    TRY(plan_indexer_sums(plan, &indexer, &(Lesson){NULL, &teacher.scoring, &of_teacher, &own},
                          &sums));
    TRY(plan_results(plan, args, &call, &sums));
    return plan_sum_axes(plan, &sums.losses, AXIS(0), true, args->loss);
}

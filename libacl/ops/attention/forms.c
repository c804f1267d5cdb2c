/* The training forms, from their arguments: one batch, or sequences end to end. */
#include "engines/map/copy.h"
#include "ops/attention/attention.h"
#include "plan/arguments.h"
#include "plans_attention.h"
#include "tensor/view.h"

static AttentionCall call_of(const TrainingArguments *args) {
    return (AttentionCall){.query = args->query,
                           .key = args->key,
                           .value = args->value,
                           .shift = args->shift,
                           .drop_mask = args->drop_mask,
                           .padding_mask = args->padding_mask,
                           .mask = args->atten_mask,
                           .sinks = args->sink,
                           .prefix = args->prefix,
                           .scale = args->scale_value,
                           .keep_probability = args->keep_prob,
                           .pre_tokens = args->pre_tokens,
                           .next_tokens = args->next_tokens,
                           .heads = args->head_num,
                           .layout = args->input_layout,
                           .sparse_mode = args->sparse_mode};
}

static Sequences sequences_of(const TrainingArguments *args) {
    return (Sequences){args->actual_seq_q_len, args->actual_seq_kv_len,
                       args->softmax_layout != NULL ? args->softmax_layout : ""};
}

static Status check_positions(const TrainingArguments *args) {
    TRY(args->shift != NULL || args->pse_type != 0 ? require_supported(args->pse_type, 1, "pseType")
                                                   : ACL_SUCCESS);
    const IntArray starts[] = {args->q_start_idx, args->kv_start_idx};
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        if (starts[i].count > 1 || (starts[i].count == 1 && starts[i].values[0] != 0)) {
            return INVALID("%s is %s, which is not supported; pass null",
                           i == 0 ? "qStartIdx" : "kvStartIdx",
                           DIMS_TEXT(starts[i].values, starts[i].count));
        }
    }
    return ACL_SUCCESS;
}

/* The columns of a [T, N, D + R] that are the operand's own, and those of its rotary part. */
static void split_joined(const Tensor *joined, int64_t size, Tensor parts[2]) {
    parts[0] = view_slice(joined, 2, 0, size, 1);
    parts[1] = view_slice(joined, 2, size, joined->dims[2] - size, 1);
}

static Status join_rope(Plan *plan, const Tensor *operand, const Tensor *rope, int64_t width,
                        Tensor *joined) {
    TRY(require_rank(operand, 3, 3));
    const int64_t *dims = operand->dims;
    TRY(require_shape(rope, SHAPE(dims[0], dims[1], width)));
    TRY(plan_temporary(plan, joined, operand->dtype,
                       SHAPE(dims[0], dims[1], saturating_add(dims[2], width))));
    joined->name = operand->name;
    Tensor parts[2];
    split_joined(joined, dims[2], parts);
    TRY(plan_copy(plan, operand, &parts[0]));
    return plan_copy(plan, rope, &parts[1]);
}

/* `joined` is room for the queries and keys with their rotary parts. */
static Status read_call(Plan *plan, const TrainingArguments *args, Tensor joined[2],
                        AttentionCall *call) {
    *call = call_of(args);
    TRY(check_positions(args));
    if (args->query_rope == NULL && args->key_rope == NULL) {
        return ACL_SUCCESS;
    }
    if (args->query_rope == NULL || args->key_rope == NULL) {
        return INVALID("only one of queryRope and keyRope is given; pass both, or neither");
    }
    TRY(require_rank(args->query_rope, 3, 3));
    call->query = &joined[0];
    call->key = &joined[1];
    TRY(join_rope(plan, args->query, args->query_rope, args->query_rope->dims[2], &joined[0]));
    return join_rope(plan, args->key, args->key_rope, args->query_rope->dims[2], &joined[1]);
}

Status plan_training(Plan *plan, const TrainingArguments *args) {
    AttentionCall call;
    Tensor joined[2];
    TRY(read_call(plan, args, joined, &call));
    if (args->has_sequences) {
        return plan_sequences(plan, &call, sequences_of(args), args->softmax_max, args->softmax_sum,
                              args->softmax_out, args->attention_out);
    }
    return plan_attention(plan, &call, args->softmax_max, args->softmax_sum, args->softmax_out,
                          args->attention_out);
}

static Status split_gradient(Plan *plan, const Tensor *joined, const Tensor *operand, Tensor *own,
                             Tensor *of_rope) {
    Tensor parts[2], *outs[] = {own, of_rope};
    split_joined(joined, operand->dims[2], parts);
    for (int i = 0; i < 2 && outs[i] != NULL; i++) {
        TRY(plan_output(plan, outs[i], operand->dtype, &parts[i].shape));
        TRY(plan_copy(plan, &parts[i], outs[i]));
    }
    return ACL_SUCCESS;
}

static Status declare_empty(Plan *plan, Tensor *out, DType dtype) {
    return out != NULL ? plan_output(plan, out, dtype, SHAPE(0)) : ACL_SUCCESS;
}

Status plan_training_gradients(Plan *plan, const TrainingArguments *args) {
    AttentionCall call;
    Tensor joined[2], dq = TEMPORARY, dk = TEMPORARY;
    TRY(read_call(plan, args, joined, &call));
    bool has_rope = args->query_rope != NULL;
    AttentionGradients gradients = {has_rope ? &dq : args->dq_out, has_rope ? &dk : args->dk_out,
                                    args->dv_out, args->dpse_out, args->dsink_out};
    TRY(args->has_sequences
            ? plan_sequence_gradients(plan, &call, sequences_of(args), args->dy, args->softmax_max,
                                      args->softmax_sum, args->attention_in, gradients)
            : plan_attention_gradients(plan, &call, args->dy, args->softmax_max, args->softmax_sum,
                                       args->attention_in, gradients));
    TRY(args->sink == NULL ? declare_empty(plan, args->dsink_out, DT_F32) : ACL_SUCCESS);
    if (!has_rope) {
        TRY(declare_empty(plan, args->dq_rope_out, args->query->dtype));
        return declare_empty(plan, args->dk_rope_out, args->query->dtype);
    }
    TRY(split_gradient(plan, &dq, args->query, args->dq_out, args->dq_rope_out));
    return split_gradient(plan, &dk, args->key, args->dk_out, args->dk_rope_out);
}

/* The training forms, from their arguments: one batch, or sequences end to end. */
#include "ops/attention/attention.h"
#include "plans_attention.h"

static AttentionCall call_of(const TrainingArguments *args) {
    return (AttentionCall){.query = args->query,
                           .key = args->key,
                           .value = args->value,
                           .shift = args->shift,
                           .drop_mask = args->drop_mask,
                           .padding_mask = args->padding_mask,
                           .mask = args->atten_mask,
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

Status plan_training(Plan *plan, const TrainingArguments *args) {
    AttentionCall call = call_of(args);
    if (args->has_sequences) {
        return plan_sequences(plan, &call, sequences_of(args), args->softmax_max, args->softmax_sum,
                              args->softmax_out, args->attention_out);
    }
    return plan_attention(plan, &call, args->softmax_max, args->softmax_sum, args->softmax_out,
                          args->attention_out);
}

Status plan_training_gradients(Plan *plan, const TrainingArguments *args) {
    AttentionCall call = call_of(args);
    if (args->has_sequences) {
        return plan_sequence_gradients(plan, &call, sequences_of(args), args->dy, args->softmax_max,
                                       args->softmax_sum, args->attention_in, args->dq_out,
                                       args->dk_out, args->dv_out, args->dpse_out);
    }
    return plan_attention_gradients(plan, &call, args->dy, args->softmax_max, args->softmax_sum,
                                    args->attention_in, args->dq_out, args->dk_out, args->dv_out,
                                    args->dpse_out);
}

/* Attention, a tile of scores at a time, so that memory is linear in the sequences' lengths. */
#pragma once

#include "ops/plan.h"

/* The arguments that the operator and its gradient share. */
typedef struct AttentionCall {
    const Tensor *query, *key, *value;
    const Tensor *shift, *drop_mask, *padding_mask, *mask; /* each may be null */
    IntArray prefix;
    double scale, keep_probability;
    int64_t pre_tokens, next_tokens, heads;
    const char *layout;
    int64_t sparse_mode;
} AttentionCall;

Status plan_attention(Plan *plan, const AttentionCall *call, Tensor *maxima, Tensor *sums,
                      Tensor *unused, Tensor *out);

Status plan_attention_gradients(Plan *plan, const AttentionCall *call, const Tensor *dy,
                                const Tensor *maxima, const Tensor *sums, const Tensor *out,
                                Tensor *dq, Tensor *dk, Tensor *dv, Tensor *dshift);

/* Attention, a tile of scores at a time, so that memory is linear in the sequences' lengths. */
#pragma once

#include "engines/attention/problem.h"

/* The arguments that the operator and its gradient share. */
typedef struct AttentionCall {
    const Tensor *query, *key, *value;
    const Tensor *shift, *drop_mask, *padding_mask, *mask; /* each may be null */
    const Tensor *sinks;                                   /* likewise */
    IntArray prefix;
    double scale, keep_probability;
    int64_t pre_tokens, next_tokens, heads;
    const char *layout;
    int64_t sparse_mode;
    int64_t first_bit; /* of the drop mask: the scores of earlier sequences come before it */
} AttentionCall;

/* The last two may be null. */
typedef struct AttentionGradients {
    Tensor *query, *key, *value, *shift, *sinks;
} AttentionGradients;

Status plan_attention(Plan *plan, const AttentionCall *call, Tensor *maxima, Tensor *sums,
                      Tensor *unused, Tensor *out);

Status plan_attention_gradients(Plan *plan, const AttentionCall *call, const Tensor *dy,
                                const Tensor *maxima, const Tensor *sums, const Tensor *out,
                                AttentionGradients gradients);

/* The same for the layout TND: sequences of several lengths, end to end. */
typedef struct Sequences {
    IntArray query_ends, key_ends; /* the running totals of the lengths; zeros may follow */

    /* The statistics' shape is [T, N, 8]. With "same_as_input" that is their order too, and with ""
     * each sequence's share holds [N, its queries, 8]. */
    const char *softmax_layout;
} Sequences;

Status plan_sequences(Plan *plan, const AttentionCall *call, Sequences sequences, Tensor *maxima,
                      Tensor *sums, Tensor *unused, Tensor *out);

Status plan_sequence_gradients(Plan *plan, const AttentionCall *call, Sequences sequences,
                               const Tensor *dy, const Tensor *maxima, const Tensor *sums,
                               const Tensor *out, AttentionGradients gradients);

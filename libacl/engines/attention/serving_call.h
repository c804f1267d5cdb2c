/* The arguments of plan_serving.
 *
 * Operands are views of any strides in the order [batch, head, row, size]. A packed operand has a
 * batch of 1, and its rows are the sequences end to end. Optional tensors are null when absent.
 * The workspace depends on the operands' shapes alone, never on the lengths. */
#pragma once

#include "plan/plan.h"

/* A number for each sequence; any beyond the batch are ignored. A single one serves a whole batch
 * that is not packed. With neither `host` nor `device`, each sequence has all the rows. */
typedef struct Lengths {
    const char *name;
    IntArray host;        /* copied, and checked when planning */
    const Tensor *device; /* int32 or int64, checked when running */
    bool are_totals;      /* running totals, without the leading 0 */

    /* One int64. The sequences then end this far before the last row, and are padded in front. */
    const Tensor *padding;
} Lengths;

typedef struct CacheOperand {
    /* [B or 1, Nkv, Skv, D], or with a block table [blocks, Nkv, block size, D]. The latter may be
     * cut into chunks, as [blocks, Nkv, D / chunk, block size, chunk] with a multiple of 16.
     * Floating point, int8, or int32 that holds eight int4 from the low bits up. */
    const Tensor *data;
    const Tensor *prefix; /* [1, Nkv, P, D]: rows that come before those of every sequence */

    /* Integers stand for (data + offset) * scale. Each has rank 4 and broadcasts to
     * [B, Nkv, Skv, D], or if `scales_are_paged` to [blocks, Nkv, block size, D]. */
    const Tensor *scale, *offset;
    bool scales_are_paged;
} CacheOperand;

/* Query q sees key k if -before <= k - q - d <= after. d is 0, or with `from_end` the sequence's
 * keys less its queries. */
typedef struct Band {
    int64_t before, after;
    bool from_end;
} Band;

#define ALL_KEYS ((Band){INT64_MAX, INT64_MAX, false})
#define CAUSAL_KEYS ((Band){INT64_MAX, 0, true})

typedef struct ServingCall {
    const Tensor *query; /* [B, N, Sq, D], floating point */
    CacheOperand key, value;

    /* [B, N, Sq, R], and laid out like the keys. Their product is added to that of query and key.
     */
    const Tensor *query_rope, *key_rope;

    /* With packed queries, the number of query lengths is the batch. */
    bool queries_are_packed, keys_are_packed;
    Lengths query_lengths, key_lengths;
    const Tensor *block_table; /* [B, blocks a sequence], int32 or int64; see plan_constant */

    /* Each broadcasts to [B, N, Sq, Skv], and may be larger in all but N. A byte of `mask` that is
     * not 0 hides a key. `bias` is floating point, and is added after scaling. Each sequence takes
     * the first rows, or with `masks_are_packed` those that its packed queries have. */
    const Tensor *mask, *bias;
    bool masks_are_packed;
    Band band;

    const Tensor *sinks; /* [N]: for each head, one more score, whose value is zero */
    double scale;

    /* Declared already. A query that is padding, or sees nothing, gives 0 and -infinity. */
    const Tensor *out;         /* [B, N, Sq, Dv], floating point */
    const Tensor *log_sum_exp; /* [B, N, Sq, 1], float32; optional */
} ServingCall;

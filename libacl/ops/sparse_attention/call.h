/* Reads the arguments that the sparse attentions have in common. */
#pragma once

#include "ops/sparse_attention/scoring.h"

/* The queries or the keys, as the caller gives them. */
typedef struct Operand {
    const Tensor *plain, *rotary;
    const char *letters; /* as in ops/attention/layout.h */
    Packing packing;
    Lengths lengths;
    const Tensor *table;
    const char *heads_name; /* the argument that gives `heads`, or null */
    int64_t heads;
} Operand;

typedef struct SparseCall {
    Scoring scoring;
    Operand query, key;
    bool rounds_probabilities; /* to the queries' type, before they meet the values; takes no sinks
                                */
} SparseCall;

/* Sets the letters and the packing from the argument `name`, which is one of `allowed`: a list such
 * as "BSND, TND". */
Status read_sparse_layout(const char *layout, const char *name, const char *allowed,
                          Operand *operand);

/* Fills in `scoring` from `query` and `key`, so that each query meets every key of its sequence. */
Status read_call(Plan *plan, double scale, SparseCall *call);

Status read_values(const Tensor *value, SparseCall *call);

/* Modes 0 and 3. */
Status read_sparse_mode(int64_t mode, int64_t pre_tokens, int64_t next_tokens, SparseCall *call);

/* Narrows the keys to the blocks of `block_keys` that `indices` lists. */
Status read_listed_blocks(const Tensor *indices, int64_t block_keys, SparseCall *call);

/* A tensor with `size` values for each token and key head, whose axis of one head may be absent. */
Status view_list(const SparseCall *call, const Tensor *tensor, int64_t size, Tensor *view);

/* Views as [B, heads, rows, size] a tensor in the layout of the queries or of the keys. */
Status view_like_query(const SparseCall *call, const Tensor *tensor, int64_t heads, int64_t size,
                       Tensor *view);
Status view_like_key(const SparseCall *call, const Tensor *tensor, int64_t size, Tensor *view);

/* Likewise for an output, which they declare. */
Status declare_like_query(Plan *plan, const SparseCall *call, Tensor *out, DType dtype,
                          int64_t heads, int64_t size, Tensor *view);
Status declare_like_key(Plan *plan, const SparseCall *call, Tensor *out, int64_t size,
                        Tensor *view);

/* An output that is not wanted is null or empty. */
Status declare_unwanted(Plan *plan, Tensor *out, DType dtype);

/* Between float32 statistics [B, N, rows, 1] and the caller's, which are [B, key heads, rows, heads
 * to each], with no B if sequences lie end to end. */
Status plan_grouped_statistic(Plan *plan, const SparseCall *call, const Tensor *own, Tensor *out);
Status read_grouped_statistic(Plan *plan, const SparseCall *call, const Tensor *given, Tensor *own);

Status require_within(int64_t given, int64_t least, int64_t most, const char *name);

/* Refuses an argument whose meaning is not known. */
Status require_null(const Tensor *tensor);

static inline int64_t query_head_count(const SparseCall *call) {
    return call->scoring.selection.key_heads * call->scoring.selection.sharing;
}

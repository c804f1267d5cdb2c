#include "ops/sparse_attention/call.h"

#include "engines/map/copy.h"
#include "ops/attention/layout.h"
#include "plan/arguments.h"
#include "tensor/view.h"

#include <string.h>

Status require_within(int64_t given, int64_t least, int64_t most, const char *name) {
    return given >= least && given <= most
               ? ACL_SUCCESS
               : INVALID("%s is %" PRId64 "; use %" PRId64 " to %" PRId64, name, given, least,
                         most);
}

Status require_null(const Tensor *tensor) {
    return tensor == NULL ? ACL_SUCCESS
                          : INVALID("%s is given, which is not supported; pass null", tensor->name);
}

Status read_sparse_layout(const char *layout, const char *name, const char *allowed,
                          Operand *operand) {
    static const struct {
        const char *name, *letters;
        Packing packing;
    } known[] = {{"BSND", "BSND", PACKING_PADDED},
                 {"BNSD", "BNSD", PACKING_PADDED},
                 {"BSH", "BSH", PACKING_PADDED},
                 {"TND", "TND", PACKING_TOTALS},
                 {"PA_BSND", "BSND", PACKING_PAGED}};
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        if (strcmp(layout, known[i].name) == 0 && strstr(allowed, layout) != NULL) {
            operand->letters = known[i].letters;
            operand->packing = known[i].packing;
            return ACL_SUCCESS;
        }
    }
    return INVALID("%s is \"%.40s\"; use one of %s", name, layout, allowed);
}

/* The first look at an operand, whose heads and size are not yet known. */
static Status view_operand(const Tensor *tensor, const Operand *operand, Tensor *view) {
    int rank = (int)strlen(operand->letters);
    TRY(require_rank(tensor, rank, rank));
    int64_t heads =
        operand->heads_name != NULL ? operand->heads : tensor->dims[strcspn(operand->letters, "N")];
    const char *name = operand->heads_name != NULL ? operand->heads_name : "the number of heads";
    TRY(require_within(heads, 1, MAX_HEAD_SIZE, name));
    TRY(view_by_letters(tensor, operand->letters, heads, name, view));
    if (view->dims[3] < 1 || view->dims[3] > MAX_HEAD_SIZE) {
        return INVALID("%s has heads of size %" PRId64 "; use 1 to %d", tensor->name, view->dims[3],
                       MAX_HEAD_SIZE);
    }
    return ACL_SUCCESS;
}

static Shape side_shape(const char *letters, const Side *side, int64_t heads, int64_t size) {
    return shape_by_letters(letters, (int64_t[]){side->members, heads, side->rows, size});
}

static Status view_on_side(const Tensor *tensor, const char *letters, const Side *side,
                           int64_t heads, int64_t size, Tensor *view) {
    Shape shape = side_shape(letters, side, heads, size);
    TRY(require_shape(tensor, &shape));
    return view_by_letters(tensor, letters, heads, "the number of heads", view);
}

Status view_like_query(const SparseCall *call, const Tensor *tensor, int64_t heads, int64_t size,
                       Tensor *view) {
    return view_on_side(tensor, call->query.letters, &call->scoring.selection.queries, heads, size,
                        view);
}

Status view_like_key(const SparseCall *call, const Tensor *tensor, int64_t size, Tensor *view) {
    const Selection *s = &call->scoring.selection;
    return view_on_side(tensor, call->key.letters, &s->keys, s->key_heads, size, view);
}

Status declare_like_query(Plan *plan, const SparseCall *call, Tensor *out, DType dtype,
                          int64_t heads, int64_t size, Tensor *view) {
    Shape shape = side_shape(call->query.letters, &call->scoring.selection.queries, heads, size);
    TRY(plan_output(plan, out, dtype, &shape));
    return view_like_query(call, out, heads, size, view);
}

Status declare_like_key(Plan *plan, const SparseCall *call, Tensor *out, int64_t size,
                        Tensor *view) {
    const Selection *s = &call->scoring.selection;
    Shape shape = side_shape(call->key.letters, &s->keys, s->key_heads, size);
    TRY(plan_output(plan, out, call->key.plain->dtype, &shape));
    return view_like_key(call, out, size, view);
}

Status declare_unwanted(Plan *plan, Tensor *out, DType dtype) {
    return out == NULL ? ACL_SUCCESS : plan_output(plan, out, dtype, SHAPE(0));
}

static Status read_part(SparseCall *call, int part, const Tensor *query, const Tensor *key) {
    Tensor queries, keys;
    TRY(view_operand(query, &call->query, &queries));
    int64_t size = queries.dims[3];
    TRY(view_like_query(call, query, query_head_count(call), size, &queries));
    TRY(view_like_key(call, key, size, &keys));
    call->scoring.queries[part] = heads_of(&queries);
    call->scoring.keys[part] = (Source){.data = heads_of(&keys), .size = size};
    return ACL_SUCCESS;
}

Status read_call(Plan *plan, double scale, SparseCall *call) {
    const Operand *q = &call->query, *k = &call->key;
    Tensor query, key;
    TRY(view_operand(q->plain, q, &query));
    TRY(view_operand(k->plain, k, &key));
    if (query.dims[1] % key.dims[1] != 0) {
        return INVALID("%s has %" PRId64 " heads; give it a multiple of the %" PRId64 " of %s",
                       query.name, query.dims[1], key.dims[1], key.name);
    }
    call->scoring = (Scoring){.scale = (float)scale};
    Selection *s = &call->scoring.selection;
    s->key_heads = key.dims[1];
    s->group_rows = s->sharing = query.dims[1] / key.dims[1];
    s->entries = 1;
    s->block_keys = INT32_MAX;
    TRY(read_side(plan, &query, q->packing, &q->lengths, NULL, -1, &s->queries));
    TRY(read_side(plan, &key, k->packing, &k->lengths, k->table, s->queries.sequences, &s->keys));
    TRY(read_part(call, PLAIN_PART, q->plain, k->plain));
    if (q->rotary != NULL && k->rotary != NULL) {
        TRY(read_part(call, ROTARY_PART, q->rotary, k->rotary));
    } else if (q->rotary != NULL || k->rotary != NULL) {
        return INVALID("%s is given alone; give queries and keys a rotary part each, or neither",
                       (q->rotary != NULL ? q->rotary : k->rotary)->name);
    }
    return choose_microkernel(DT_F32, DT_F32, DT_F32, &call->scoring.kernel);
}

Status read_values(const Tensor *value, SparseCall *call) {
    Tensor view;
    TRY(require_same_dtype(value, call->key.plain));
    TRY(view_operand(value, &call->key, &view));
    TRY(view_like_key(call, value, view.dims[3], &view));
    call->scoring.values = (Source){.data = heads_of(&view), .size = view.dims[3]};
    return ACL_SUCCESS;
}

static Status require_no_window(int64_t tokens, int64_t least, const char *name) {
    if (tokens < least) {
        return INVALID("%s is %" PRId64 ", which could hide keys, and windows are not supported; "
                       "use at least %" PRId64,
                       name, tokens, least);
    }
    return ACL_SUCCESS;
}

Status read_sparse_mode(int64_t mode, int64_t pre_tokens, int64_t next_tokens, SparseCall *call) {
    if (mode != 0 && mode != 3) {
        return INVALID("sparseMode is %" PRId64 "; use 0, or 3 for causal attention", mode);
    }
    call->scoring.selection.is_causal = mode == 3;
    const Selection *s = &call->scoring.selection;
    int64_t longest = max_i64(s->queries.longest, s->keys.longest);
    TRY(require_no_window(pre_tokens, longest, "preTokens"));
    return require_no_window(next_tokens, mode == 3 ? 0 : longest, "nextTokens");
}

Status view_list(const SparseCall *call, const Tensor *tensor, int64_t size, Tensor *view) {
    int64_t key_heads = call->scoring.selection.key_heads;
    int rank = (int)strlen(call->query.letters);
    Tensor full =
        key_heads == 1 && tensor->rank == rank - 1 ? view_unsqueeze(tensor, rank - 2) : *tensor;
    return view_like_query(call, &full, key_heads, size, view);
}

Status read_listed_blocks(const Tensor *indices, int64_t block_keys, SparseCall *call) {
    Selection *s = &call->scoring.selection;
    Tensor view;
    TRY(require_rank(indices, 2, 4));
    TRY(view_list(call, indices, indices->dims[indices->rank - 1], &view));
    s->choice = LISTED_BLOCKS;
    s->blocks = heads_of(&view);
    s->blocks_name = indices->name;
    s->entries = view.dims[3];
    s->block_keys = block_keys;
    return ACL_SUCCESS;
}

/* Contiguous statistics, in the caller's order. */
static Tensor grouped(const SparseCall *call, Tensor own) {
    const Selection *s = &call->scoring.selection;
    tensor_set_shape(&own, SHAPE(s->queries.members, s->key_heads, s->sharing, s->queries.rows));
    own = view_transpose(&own, 2, 3);
    return s->queries.packing == PACKING_PADDED ? own : view_select(&own, 0, 0);
}

Status plan_grouped_statistic(Plan *plan, const SparseCall *call, const Tensor *own, Tensor *out) {
    Tensor view = grouped(call, *own);
    TRY(plan_output(plan, out, DT_F32, &view.shape));
    return plan_copy(plan, &view, out);
}

Status read_grouped_statistic(Plan *plan, const SparseCall *call, const Tensor *given,
                              Tensor *own) {
    const Side *side = &call->scoring.selection.queries;
    TRY(plan_temporary(plan, own, DT_F32,
                       SHAPE(side->members, query_head_count(call), side->rows, 1)));
    Tensor view = grouped(call, *own);
    TRY(require_shape(given, &view.shape));
    return plan_copy(plan, given, &view);
}

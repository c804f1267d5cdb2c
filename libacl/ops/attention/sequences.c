/* The layout TND. Each sequence is planned as a batch of one, in the layout BSND. */
#include "engines/map/stage.h"
#include "ops/attention/call.h"
#include "plan/arguments.h"
#include "tensor/view.h"

#include <string.h>
#include <strings.h>

typedef struct Span {
    int64_t first, count;
} Span;

/* Walks the sequences. `call` is the present one's, and points into this struct. */
typedef struct Walk {
    AttentionCall whole, call;
    Sequences sequences;
    Span queries, keys;
    Tensor query, key, value, mask, drop_mask;
} Walk;

static Status check_ends(IntArray ends, const char *name, int64_t count, const Tensor *tensor) {
    bool is_valid = ends.count == count && count > 0 && ends.values[count - 1] == tensor->dims[0];
    for (int64_t i = 0; is_valid && i < count; i++) {
        is_valid = ends.values[i] >= (i > 0 ? ends.values[i - 1] : 0);
    }
    if (!is_valid) {
        return INVALID("%s is %s; give the end of each of the %" PRId64 " sequences, rising to the "
                       "%" PRId64 " rows of %s",
                       name, DIMS_TEXT(ends.values, ends.count), count, tensor->dims[0],
                       tensor->name);
    }
    return ACL_SUCCESS;
}

static Status begin_walk(Plan *plan, const AttentionCall *call, Sequences sequences, Walk *walk) {
    if (strcasecmp(call->layout, "TND") != 0) {
        return INVALID("inputLayout is \"%.20s\"; use TND, or aclnnFlashAttentionScore",
                       call->layout);
    }
    const char *order = sequences.softmax_layout;
    if (order[0] != '\0' && strcmp(order, "same_as_input") != 0) {
        return INVALID("softmaxLayout is \"%.20s\"; use \"same_as_input\" for the order TND, or "
                       "\"\" for NTD",
                       order);
    }
    if (call->shift != NULL) {
        return INVALID("%s is not supported in the layout TND; pass null", call->shift->name);
    }
    TRY(require_rank(call->query, 3, 3));
    TRY(require_rank(call->key, 3, 3));
    TRY(require_rank(call->value, 3, 3));
    TRY(require_shape(call->value,
                      SHAPE(call->key->dims[0], call->key->dims[1], call->value->dims[2])));
    TRY(call->mask != NULL ? require_rank(call->mask, 2, 2) : ACL_SUCCESS);
    int64_t count = sequences.query_ends.count;
    TRY(check_ends(sequences.query_ends, "actualSeqQLen", count, call->query));
    TRY(check_ends(sequences.key_ends, "actualSeqKvLen", count, call->key));
    *walk = (Walk){.whole = *call, .call = *call, .sequences = sequences};
    walk->call.query = &walk->query;
    walk->call.key = &walk->key;
    walk->call.value = &walk->value;
    walk->call.layout = "BSND";
    if (call->drop_mask == NULL || (float)call->keep_probability == 1) {
        return ACL_SUCCESS;
    }
    walk->call.drop_mask = &walk->drop_mask;
    return stage_input(plan, call->drop_mask, DT_U8, &walk->drop_mask);
}

static Tensor rows_of(const Tensor *tensor, Span span) {
    Tensor rows = view_slice(tensor, 0, span.first, span.count, 1);
    return view_unsqueeze(&rows, 0);
}

/* The present sequence's share of a contiguous tensor, as [1, N, its queries, 8]. */
static Tensor statistics_of(const Walk *walk, const Tensor *tensor) {
    Tensor rows = rows_of(tensor, walk->queries), by_head = view_transpose(&rows, 1, 2);
    if (walk->sequences.softmax_layout[0] == '\0') {
        tensor_set_shape(&by_head, SHAPE(1, rows.dims[2], rows.dims[1], STATISTIC_COPIES));
    }
    return by_head;
}

static Span span_after(Span previous, int64_t end) {
    int64_t first = previous.first + previous.count;
    return (Span){first, end - first};
}

/* Indices must come in order. */
static void walk_to(Walk *walk, int64_t index) {
    const AttentionCall *whole = &walk->whole;
    int64_t scores = walk->queries.count * walk->keys.count * whole->query->dims[1];
    walk->call.first_bit = saturating_add(walk->call.first_bit, scores);
    walk->queries = span_after(walk->queries, walk->sequences.query_ends.values[index]);
    walk->keys = span_after(walk->keys, walk->sequences.key_ends.values[index]);
    walk->query = rows_of(whole->query, walk->queries);
    walk->key = rows_of(whole->key, walk->keys);
    walk->value = rows_of(whole->value, walk->keys);
    if (whole->mask != NULL && whole->sparse_mode < CAUSAL_FROM_START) {
        walk->mask = *whole->mask;
        walk->mask.dims[0] = min_i64(walk->mask.dims[0], walk->queries.count);
        walk->mask.dims[1] = min_i64(walk->mask.dims[1], walk->keys.count);
        walk->call.mask = &walk->mask;
    }
}

static Shape for_each_query(const AttentionCall *call, int64_t size) {
    return *SHAPE(call->query->dims[0], call->query->dims[1], size);
}

Status plan_sequences(Plan *plan, const AttentionCall *call, Sequences sequences, Tensor *maxima,
                      Tensor *sums, Tensor *unused, Tensor *out) {
    Walk walk;
    TRY(begin_walk(plan, call, sequences, &walk));
    Shape statistics = for_each_query(call, STATISTIC_COPIES);
    Shape result = for_each_query(call, call->value->dims[2]);
    TRY(plan_output(plan, maxima, DT_F32, &statistics));
    TRY(plan_output(plan, sums, DT_F32, &statistics));
    TRY(plan_output(plan, out, call->query->dtype, &result));
    Tensor staged[2];
    TRY(stage_output(plan, maxima, DT_F32, &staged[0]));
    TRY(stage_output(plan, sums, DT_F32, &staged[1]));
    for (int64_t i = 0; i < sequences.query_ends.count; i++) {
        walk_to(&walk, i);
        Tensor own[] = {statistics_of(&walk, &staged[0]), statistics_of(&walk, &staged[1]),
                        rows_of(out, walk.queries)};
        TRY(plan_attention(plan, &walk.call, &own[0], &own[1], unused, &own[2]));
    }
    TRY(plan_copy(plan, &staged[0], maxima));
    return plan_copy(plan, &staged[1], sums);
}

Status plan_sequence_gradients(Plan *plan, const AttentionCall *call, Sequences sequences,
                               const Tensor *dy, const Tensor *maxima, const Tensor *sums,
                               const Tensor *out, Tensor *dq, Tensor *dk, Tensor *dv,
                               Tensor *dshift) {
    Walk walk;
    TRY(begin_walk(plan, call, sequences, &walk));
    Shape statistics = for_each_query(call, STATISTIC_COPIES);
    Shape result = for_each_query(call, call->value->dims[2]);
    TRY(require_shape(dy, &result));
    TRY(require_shape(out, &result));
    TRY(require_shape(maxima, &statistics));
    TRY(require_shape(sums, &statistics));
    TRY(plan_output(plan, dq, call->query->dtype, &call->query->shape));
    TRY(plan_output(plan, dk, call->query->dtype, &call->key->shape));
    TRY(plan_output(plan, dv, call->query->dtype, &call->value->shape));
    Tensor staged[2];
    TRY(stage_input(plan, maxima, DT_F32, &staged[0]));
    TRY(stage_input(plan, sums, DT_F32, &staged[1]));
    for (int64_t i = 0; i < sequences.query_ends.count; i++) {
        walk_to(&walk, i);
        Tensor given[] = {rows_of(dy, walk.queries), statistics_of(&walk, &staged[0]),
                          statistics_of(&walk, &staged[1]), rows_of(out, walk.queries)};
        Tensor own[] = {rows_of(dq, walk.queries), rows_of(dk, walk.keys), rows_of(dv, walk.keys)};
        TRY(plan_attention_gradients(plan, &walk.call, &given[0], &given[1], &given[2], &given[3],
                                     &own[0], &own[1], &own[2], dshift));
    }
    return ACL_SUCCESS;
}

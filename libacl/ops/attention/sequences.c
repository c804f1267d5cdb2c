/* The layout TND. Each sequence is planned as a batch of one, in the layout BSND. */
#include "engines/map/stage.h"
#include "engines/reduce/reduce.h"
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
    int64_t band; /* in sparse modes 7 and 8, the sequence that was cut */
    Span queries, keys;
    Tensor query, key, value, mask, drop_mask;
} Walk;

/* Sequences whose ends are both 0, after some that are not, take no part. */
static int64_t count_in_use(Sequences sequences) {
    int64_t count = min_i64(sequences.query_ends.count, sequences.key_ends.count);
    while (count > 1 && sequences.query_ends.values[count - 1] == 0 &&
           sequences.key_ends.values[count - 1] == 0) {
        count--;
    }
    return count;
}

static Status check_ends(IntArray ends, const char *name, int64_t count, int64_t used,
                         const Tensor *tensor) {
    bool is_valid = ends.count == count && used > 0 &&
                    (used < count ? ends.values[used - 1] <= tensor->dims[0]
                                  : ends.values[used - 1] == tensor->dims[0]);
    for (int64_t i = 0; is_valid && i < used; i++) {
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

static Status check_mode(const AttentionCall *call, int64_t count) {
    int64_t mode = call->sparse_mode;
    if (mode == PREFIX_AND_MASK || call->prefix.count != (mode == PREFIX_COMPRESSED ? count : 0)) {
        return INVALID("sparseMode is %" PRId64 " and prefix is %s; in the layout TND use a prefix "
                       "for each sequence with mode 6, or neither",
                       mode, DIMS_TEXT(call->prefix.values, call->prefix.count));
    }
    return ACL_SUCCESS;
}

/* The first or the last that has queries. */
static int64_t find_band(IntArray ends, bool is_first) {
    int64_t found = 0;
    while (
        found < ends.count - 1 &&
        (is_first ? ends.values[found] == 0 : ends.values[found] < ends.values[ends.count - 1])) {
        found++;
    }
    return found;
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
    int64_t count = sequences.query_ends.count, used = count_in_use(sequences);
    TRY(check_ends(sequences.query_ends, "actualSeqQLen", count, used, call->query));
    TRY(check_ends(sequences.key_ends, "actualSeqKvLen", count, used, call->key));
    TRY(check_mode(call, count));
    sequences.query_ends.count = sequences.key_ends.count = used;
    *walk = (Walk){.whole = *call, .call = *call, .sequences = sequences};
    walk->band = find_band(sequences.query_ends, call->sparse_mode == FIRST_IS_BAND);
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
    if (whole->sparse_mode == PREFIX_COMPRESSED) {
        walk->call.prefix = (IntArray){&whole->prefix.values[index], 1};
    } else if (whole->sparse_mode == LAST_IS_BAND) {
        walk->call.sparse_mode = index == walk->band ? BAND_FROM_END : CAUSAL_FROM_END;
    } else if (whole->sparse_mode == FIRST_IS_BAND) {
        walk->call.sparse_mode = index == walk->band ? BAND_FROM_END : CAUSAL_FROM_START;
    }
    if (whole->mask != NULL && whole->sparse_mode < CAUSAL_FROM_START) {
        walk->mask = *whole->mask;
        walk->mask.dims[0] = min_i64(walk->mask.dims[0], walk->queries.count);
        walk->mask.dims[1] = min_i64(walk->mask.dims[1], walk->keys.count);
        walk->call.mask = &walk->mask;
    }
}

/* The rows after the last sequence's. */
static Status clear_rest(Plan *plan, const Tensor *tensor, Span last) {
    Tensor rest = rows_of(tensor, span_after(last, tensor->dims[0]));
    return plan_copy(plan, REAL(0), &rest);
}

static Shape for_each_query(const AttentionCall *call, int64_t size) {
    return *SHAPE(call->query->dims[0], call->query->dims[1], size);
}

/* It is empty, but in a graph torch_npu gives it the statistics' shape. */
static Status plan_unused_output(Plan *plan, Tensor *unused, DType dtype, const Shape *statistics) {
    if (unused == NULL) {
        return ACL_SUCCESS;
    }
    bool is_whole = unused->state == TENSOR_STORED && shape_equal(&unused->shape, statistics);
    TRY(plan_output(plan, unused, dtype, is_whole ? statistics : SHAPE(0)));
    return plan_copy(plan, REAL(0), unused);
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
    TRY(plan_unused_output(plan, unused, call->query->dtype, &statistics));
    Tensor staged[2];
    TRY(stage_output(plan, maxima, DT_F32, &staged[0]));
    TRY(stage_output(plan, sums, DT_F32, &staged[1]));
    for (int64_t i = 0; i < walk.sequences.query_ends.count; i++) {
        walk_to(&walk, i);
        Tensor own[] = {statistics_of(&walk, &staged[0]), statistics_of(&walk, &staged[1]),
                        rows_of(out, walk.queries)};
        TRY(plan_attention(plan, &walk.call, &own[0], &own[1], NULL, &own[2]));
    }
    TRY(clear_rest(plan, &staged[0], walk.queries));
    TRY(clear_rest(plan, &staged[1], walk.queries));
    TRY(clear_rest(plan, out, walk.queries));
    TRY(plan_copy(plan, &staged[0], maxima));
    return plan_copy(plan, &staged[1], sums);
}

Status plan_sequence_gradients(Plan *plan, const AttentionCall *call, Sequences sequences,
                               const Tensor *dy, const Tensor *maxima, const Tensor *sums,
                               const Tensor *out, AttentionGradients gradients) {
    Tensor *dq = gradients.query, *dk = gradients.key, *dv = gradients.value;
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
    bool has_sinks = gradients.sinks != NULL && call->sinks != NULL;
    Tensor by_sequence;
    TRY(plan_temporary(
        plan, &by_sequence, DT_F32,
        SHAPE(walk.sequences.query_ends.count, has_sinks ? call->query->dims[1] : 0)));
    for (int64_t i = 0; i < walk.sequences.query_ends.count; i++) {
        walk_to(&walk, i);
        Tensor given[] = {rows_of(dy, walk.queries), statistics_of(&walk, &staged[0]),
                          statistics_of(&walk, &staged[1]), rows_of(out, walk.queries)};
        Tensor own[] = {rows_of(dq, walk.queries), rows_of(dk, walk.keys), rows_of(dv, walk.keys),
                        view_select(&by_sequence, 0, i)};
        TRY(plan_attention_gradients(plan, &walk.call, &given[0], &given[1], &given[2], &given[3],
                                     (AttentionGradients){&own[0], &own[1], &own[2],
                                                          gradients.shift,
                                                          has_sinks ? &own[3] : NULL}));
    }
    TRY(clear_rest(plan, dq, walk.queries));
    TRY(clear_rest(plan, dk, walk.keys));
    TRY(clear_rest(plan, dv, walk.keys));
    return has_sinks ? plan_sum_axes(plan, &by_sequence, AXIS(0), false, gradients.sinks)
                     : ACL_SUCCESS;
}

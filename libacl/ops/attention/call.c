#include "ops/attention/call.h"

#include "engines/map/stage.h"
#include "ops/attention/causal_mask.h"
#include "plan/arguments.h"
#include "tensor/view.h"

#include <strings.h>

static const Layout layouts[] = {
    {"BNSD", 4, 0, 1, 2},
    {"BSND", 4, 0, 2, 1},
    {"BSH", 3, 0, 2, 1},
    {"SBH", 3, 1, 2, 0},
};

static Status read_layout(const AttentionCall *call, Problem *problem) {
    for (size_t i = 0; i < COUNT_OF(layouts); i++) {
        if (strcasecmp(call->layout, layouts[i].name) == 0) {
            problem->layout = &layouts[i];
            return ACL_SUCCESS;
        }
    }
    return INVALID("inputLayout is \"%.20s\", which is not supported; use BNSD, BSND, BSH or SBH",
                   call->layout);
}

static Status require_rows_of_keys(const Problem *problem, const Tensor *tensor, int64_t size) {
    Shape shape = shape_in_layout(problem, problem->key_heads, problem->keys, size);
    if (tensor->dims[problem->layout->batch] == 1) {
        shape.dims[problem->layout->batch] = 1;
    }
    return require_shape(tensor, &shape);
}

static Status read_sizes(const AttentionCall *call, Problem *problem) {
    const Layout *layout = problem->layout;
    const Tensor *query = call->query, *key = call->key, *value = call->value;
    const Tensor *operands[] = {query, key, value};
    for (size_t i = 0; i < COUNT_OF(operands); i++) {
        TRY(require_rank(operands[i], layout->rank, layout->rank));
    }
    bool is_split = layout->rank == 4;
    int64_t heads = call->heads, across = query->dims[layout->head];
    if (heads <= 0 || (is_split ? across != heads : across % heads != 0)) {
        return INVALID("headNum is %" PRId64 " and query has the shape %s in the layout %s; pass "
                       "the number of its heads",
                       heads, SHAPE_TEXT(&query->shape), layout->name);
    }
    int64_t size = is_split ? query->dims[3] : across / heads;
    int64_t key_heads = is_split ? key->dims[layout->head] : size > 0 ? key->dims[2] / size : heads;
    if (key_heads == 0 || heads % key_heads != 0) {
        return INVALID("key has the shape %s, which gives %" PRId64 " heads; give it a number that "
                       "divides headNum, %" PRId64,
                       SHAPE_TEXT(&key->shape), key_heads, heads);
    }
    problem->batch = query->dims[layout->batch];
    problem->key_heads = key_heads;
    problem->keys = key->dims[layout->sequence];
    problem->key_size = size;
    problem->value_size = is_split ? value->dims[3] : value->dims[2] / key_heads;
    if (max_i64(size, problem->value_size) > MAX_HEAD_SIZE) {
        return INVALID("query and value have heads of %" PRId64 " and %" PRId64
                       " elements; use at most %d",
                       size, problem->value_size, MAX_HEAD_SIZE);
    }
    TRY(require_rows_of_keys(problem, key, size));
    TRY(require_rows_of_keys(problem, value, problem->value_size));

    int64_t queries = query->dims[layout->sequence];
    problem->scores = *SHAPE(problem->batch, heads, queries, problem->keys);
    problem->folded = queries == 1 ? heads / key_heads : 1;
    problem->heads = heads / problem->folded;
    problem->queries = queries * problem->folded;
    return dims_validate(problem->scores.dims, 4, sizeof(float), "query @ key'");
}

static Status expand_to_scores(const Problem *problem, const Tensor *tensor, Tensor *expanded) {
    Shape shape = problem->scores;
    if (!shape_broadcast(&shape, &tensor->shape) || !shape_equal(&shape, &problem->scores)) {
        return INVALID("%s has the shape %s; give it one that broadcasts to the scores', %s",
                       tensor->name, SHAPE_TEXT(&tensor->shape), SHAPE_TEXT(&problem->scores));
    }
    *expanded = view_expand(tensor, &shape);
    return ACL_SUCCESS;
}

static Status read_mask(Plan *plan, const Tensor *given, Problem *problem) {
    Tensor mask;
    TRY(expand_to_scores(problem, given, &mask));
    if (query_heads(problem, &mask).column != 1) {
        Tensor distinct = view_unexpand(&mask), staged;
        distinct.dims[3] = problem->keys;
        TRY(stage_input(plan, &distinct, mask.dtype, &staged));
        mask = view_expand(&staged, &problem->scores);
    }
    problem->mask = query_heads(problem, &mask);
    return ACL_SUCCESS;
}

static Status read_prefixes(const AttentionCall *call, Problem *problem) {
    IntArray prefix = call->prefix;
    bool is_used = call->sparse_mode >= PREFIX_AND_MASK;
    bool is_valid = prefix.count == (is_used ? problem->batch : 0);
    for (int64_t i = 0; is_valid && i < prefix.count; i++) {
        is_valid = prefix.values[i] >= 0 && prefix.values[i] <= problem->keys;
    }
    if (!is_valid) {
        return INVALID("sparseMode is %" PRId64 " and prefix is %s; in modes 5 and 6, and only "
                       "there, give each of the %" PRId64 " sequences up to %" PRId64 " keys",
                       call->sparse_mode, DIMS_TEXT(prefix.values, prefix.count), problem->batch,
                       problem->keys);
    }
    problem->prefixes = is_used ? prefix.values : NULL;
    return ACL_SUCCESS;
}

static Status read_visibility(Plan *plan, const AttentionCall *call, Problem *problem) {
    int64_t mode = call->sparse_mode;
    if (mode < MASK_AND_TOKENS || mode > PREFIX_COMPRESSED) {
        return INVALID("sparseMode is %" PRId64 "; use 0 to 6, or in the layout TND 7 or 8", mode);
    }
    TRY(read_prefixes(call, problem));
    /* With no mask every key is visible, as torch_npu describes it. */
    mode = call->mask != NULL ? mode : MASK_ONLY;
    int64_t queries = problem->scores.dims[2], all = queries + problem->keys;
    int64_t diagonal = mode >= CAUSAL_FROM_END ? problem->keys - queries : 0;
    if (mode >= CAUSAL_FROM_START && mode != PREFIX_AND_MASK) {
        Tensor causal = *call->mask;
        TRY(mode == PREFIX_COMPRESSED ? causal_part_of_prefix_mask(call->mask, &causal)
                                      : ACL_SUCCESS);
        TRY(plan_causal_mask_check(plan, &causal, queries, problem->keys, diagonal));
    } else if (call->mask != NULL) {
        TRY(read_mask(plan, call->mask, problem));
    }
    int64_t before = all, after = mode >= CAUSAL_FROM_START ? 0 : all;
    if (mode == BAND_FROM_END || mode == MASK_AND_TOKENS) {
        before = max_i64(min_i64(call->pre_tokens, all), -all);
        after = max_i64(min_i64(call->next_tokens, all), -all);
    }
    problem->first = diagonal - before;
    problem->end = diagonal + after + 1;
    problem->slope = problem->folded == 1;
    return ACL_SUCCESS;
}

static Status read_dropout(Plan *plan, const AttentionCall *call, Problem *problem) {
    double keep = call->keep_probability;
    if (!(keep > 0 && keep <= 1)) {
        return INVALID("keepProb is %g; use more than 0 and at most 1", keep);
    }
    if ((float)keep == 1) {
        return ACL_SUCCESS;
    }
    problem->first_bit = call->first_bit;
    int64_t bytes = ceil_div(saturating_add(problem->first_bit, shape_count(&problem->scores)), 8);
    int64_t given = call->drop_mask != NULL ? tensor_count(call->drop_mask) : 0;
    if (given < bytes) {
        return INVALID("keepProb is %g and dropMask has %" PRId64 " bytes; give it %" PRId64
                       ", a bit for each score of %s",
                       keep, given, bytes, SHAPE_TEXT(&problem->scores));
    }
    if (bytes > 0) {
        Tensor staged;
        TRY(stage_input(plan, call->drop_mask, DT_U8, &staged));
        problem->keep = staged.place;
        problem->keep_bytes = bytes;
        problem->keep_scale = (float)(1 / keep);
    }
    return ACL_SUCCESS;
}

static Status read_operands(const AttentionCall *call, Problem *problem) {
    *problem = empty_problem(call->scale);
    if (call->padding_mask != NULL) {
        return INVALID("paddingMask is not supported; pass null, and hide padding with attenMask");
    }
    TRY(read_layout(call, problem));
    TRY(read_sizes(call, problem));
    problem->query = like_query(problem, call->query);
    problem->key = like_key(problem, call->key);
    problem->value = like_key(problem, call->value);
    return ACL_SUCCESS;
}

static Status read_options(Plan *plan, const AttentionCall *call, Problem *problem) {
    if (call->shift != NULL) {
        Tensor shift;
        TRY(expand_to_scores(problem, call->shift, &shift));
        problem->shift = query_heads(problem, &shift);
    }
    TRY(read_sinks(plan, call->sinks, call->heads, &problem->sinks));
    problem->sinks.row = problem->folded > 1;
    problem->sinks.head = problem->folded;
    TRY(read_visibility(plan, call, problem));
    return read_dropout(plan, call, problem);
}

Status read_problem(Plan *plan, const AttentionCall *call, Problem *problem) {
    TRY(read_operands(call, problem));
    return read_options(plan, call, problem);
}

/* The inference form: keys and values come in lists, the shift is a bias, and nothing is saved. */
#include "ops/attention/forward.h"

static Status refuse_unsupported(const InferenceCall *call) {
    for (size_t i = 0; i < COUNT_OF(call->unsupported); i++) {
        if (call->unsupported[i] != NULL) {
            return INVALID("%s is not supported; pass null, with whole floating-point keys and "
                           "values",
                           call->unsupported[i]->name);
        }
    }
    static const char *const names[] = {"actualSeqLengths", "actualSeqLengthsKv",
                                        "actualSharedPrefixLen"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (call->lengths[i].count > 0) {
            return INVALID("%s is %s, which is not supported; pass null, and hide keys with "
                           "attenMask",
                           names[i], DIMS_TEXT(call->lengths[i].values, call->lengths[i].count));
        }
    }
    if (call->wants_lse) {
        return INVALID("softmaxLseFlag is true, which is not supported; pass false");
    }
    if (call->keys.count != 1 || call->values.count != 1) {
        return INVALID("key and value list %" PRId64 " and %" PRId64
                       " tensors, which is not supported; give each one, for the whole batch",
                       call->keys.count, call->values.count);
    }
    if (call->mask != NULL && call->mask->rank == 3 && call->mask->dims[0] != 1) {
        return INVALID("attenMask has the shape %s, whose first axis could be the batch or the "
                       "heads; give it four dimensions",
                       SHAPE_TEXT(&call->mask->shape));
    }
    return ACL_SUCCESS;
}

Status plan_inference(Plan *plan, const InferenceCall *call, Tensor *out, Tensor *lse) {
    TRY(refuse_unsupported(call));
    AttentionCall plain = {.query = call->query,
                           .key = call->keys.items,
                           .value = call->values.items,
                           .shift = call->bias,
                           .mask = call->mask,
                           .scale = call->scale,
                           .keep_probability = 1,
                           .pre_tokens = call->pre_tokens,
                           .next_tokens = call->next_tokens,
                           .heads = call->heads,
                           .layout = call->layout,
                           .sparse_mode = call->sparse_mode};
    Problem problem;
    TRY(read_problem(plan, &plain, &problem));
    problem.shift_is_bias = true;
    if (problem.key_heads != (call->key_heads != 0 ? call->key_heads : call->heads)) {
        return INVALID("numKeyValueHeads is %" PRId64 " and key has the shape %s; pass the number "
                       "of its heads, %" PRId64,
                       call->key_heads, SHAPE_TEXT(&plain.key->shape), problem.key_heads);
    }
    if (lse != NULL) {
        TRY(plan_output(plan, lse, DT_F32, SHAPE(0)));
    }
    return plan_forward(plan, &problem, NULL, NULL, out);
}

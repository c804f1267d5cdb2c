/* The inference form: keys and values come in lists, the shift is a bias, and nothing is saved. */
#include "engines/attention/forward.h"
#include "ops/attention/call.h"
#include "ops/attention/causal_mask.h"
#include "plans_attention.h"
#include "tensor/view.h"

enum { PADDING_MULTIPLE = 16 };

static Status refuse_unsupported(const InferenceArguments *args) {
    const Tensor *unsupported[] = {args->deq_scale1,
                                   args->quant_scale1,
                                   args->deq_scale2,
                                   args->quant_scale2,
                                   args->quant_offset2,
                                   args->antiquant_scale,
                                   args->antiquant_offset,
                                   args->block_table,
                                   args->query_padding_size,
                                   args->kv_padding_size,
                                   args->key_antiquant_scale,
                                   args->key_antiquant_offset,
                                   args->value_antiquant_scale,
                                   args->value_antiquant_offset,
                                   args->key_shared_prefix,
                                   args->value_shared_prefix,
                                   args->query_rope,
                                   args->key_rope,
                                   args->key_rope_antiquant_scale};
    for (size_t i = 0; i < COUNT_OF(unsupported); i++) {
        if (unsupported[i] != NULL) {
            return INVALID("%s is not supported; pass null, with whole floating-point keys and "
                           "values",
                           unsupported[i]->name);
        }
    }
    const IntArray lengths[] = {args->actual_seq_lengths, args->actual_seq_lengths_kv,
                                args->actual_shared_prefix_len};
    static const char *const names[] = {"actualSeqLengths", "actualSeqLengthsKv",
                                        "actualSharedPrefixLen"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (lengths[i].count > 0) {
            return INVALID("%s is %s, which is not supported; pass null, and hide keys with "
                           "attenMask",
                           names[i], DIMS_TEXT(lengths[i].values, lengths[i].count));
        }
    }
    if (args->softmax_lse_flag) {
        return INVALID("softmaxLseFlag is true, which is not supported; pass false");
    }
    if (args->key.count != 1 || args->value.count != 1) {
        return INVALID("key and value list %" PRId64 " and %" PRId64
                       " tensors, which is not supported; give each one, for the whole batch",
                       args->key.count, args->value.count);
    }
    if (args->atten_mask != NULL && args->atten_mask->rank == 3 && args->atten_mask->dims[0] != 1) {
        return INVALID("attenMask has the shape %s, whose first axis could be the batch or the "
                       "heads; give it four dimensions",
                       SHAPE_TEXT(&args->atten_mask->shape));
    }
    return ACL_SUCCESS;
}

/* A mask or a bias may have more rows and columns than the scores. */
static Tensor without_padding(const Tensor *tensor, const Shape *scores) {
    Tensor corner = *tensor;
    for (int back = 1; back <= 2 && back <= corner.rank; back++) {
        int64_t *length = &corner.dims[corner.rank - back];
        *length = min_i64(*length, scores->dims[scores->rank - back]);
    }
    return corner;
}

/* A matrix has a row for each query, or with one query for each member of the batch. */
static Status read_whole_mask(const Tensor *given, const Shape *scores, Tensor *mask) {
    int64_t batch = scores->dims[0], queries = scores->dims[2];
    *mask = *given;
    if (given->rank == 2) {
        int64_t rows = given->dims[0];
        if (queries == 1 && rows != 1 && rows != batch) {
            return INVALID("attenMask has the shape %s; with one query give it a row for each of "
                           "the batch's %" PRId64 " members, or four dimensions",
                           SHAPE_TEXT(&given->shape), batch);
        }
        if (queries > 1 && rows > queries && rows == batch && rows % PADDING_MULTIPLE != 0) {
            return INVALID("attenMask has the shape %s, whose first axis could be the batch or "
                           "padded queries; give it four dimensions",
                           SHAPE_TEXT(&given->shape));
        }
        for (int added = 0; queries == 1 && added < 2; added++) {
            *mask = view_unsqueeze(mask, 1);
        }
    }
    *mask = without_padding(mask, scores);
    return ACL_SUCCESS;
}

/* Gives `call` the mode and mask that mean the same in training. `mask` is room for the latter. */
static Status translate_visibility(AttentionCall *call, const Shape *scores, Tensor *mask) {
    int64_t mode = call->sparse_mode;
    if (mode < MASK_AND_TOKENS || mode > BAND_FROM_END) {
        return ACL_SUCCESS; /* read_options refuses it */
    }
    if (scores->dims[2] == 1) {
        /* The mode and the tokens do not count: a lone query is the last, and follows every key. */
        bool is_causal =
            mode >= CAUSAL_FROM_START && call->mask != NULL && has_compressed_shape(call->mask);
        call->sparse_mode = is_causal ? CAUSAL_FROM_END : MASK_ONLY;
    } else if (mode != MASK_AND_TOKENS && call->mask == NULL) {
        return INVALID("sparseMode is %" PRId64 " and attenMask is null; pass the mask, or use "
                       "sparseMode 0 to see every key",
                       mode);
    }
    if (call->mask != NULL && call->sparse_mode < CAUSAL_FROM_START) {
        TRY(read_whole_mask(call->mask, scores, mask));
        call->mask = mask;
    }
    return ACL_SUCCESS;
}

Status plan_inference(Plan *plan, const InferenceArguments *args) {
    TRY(refuse_unsupported(args));
    AttentionCall plain = {.query = args->query,
                           .key = args->key.items,
                           .value = args->value.items,
                           .mask = args->atten_mask,
                           .scale = args->scale_value,
                           .keep_probability = 1,
                           .pre_tokens = args->pre_tokens,
                           .next_tokens = args->next_tokens,
                           .heads = args->head_num,
                           .layout = args->input_layout,
                           .sparse_mode = args->sparse_mode};
    Problem problem;
    Tensor mask, bias;
    TRY(read_operands(&plain, &problem));
    TRY(translate_visibility(&plain, &problem.scores, &mask));
    if (args->pse_shift != NULL) {
        bias = without_padding(args->pse_shift, &problem.scores);
        plain.shift = &bias;
    }
    TRY(read_options(plan, &plain, &problem));
    problem.shift_is_bias = true;
    if (problem.key_heads !=
        (args->num_key_value_heads != 0 ? args->num_key_value_heads : args->head_num)) {
        return INVALID("numKeyValueHeads is %" PRId64 " and key has the shape %s; pass the number "
                       "of its heads, %" PRId64,
                       args->num_key_value_heads, SHAPE_TEXT(&plain.key->shape), problem.key_heads);
    }
    if (args->softmax_lse != NULL) {
        TRY(plan_output(plan, args->softmax_lse, DT_F32, SHAPE(0)));
    }
    return plan_forward(plan, &problem, NULL, NULL, args->attention_out);
}

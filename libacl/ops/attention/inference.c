/* The inference forms, from their arguments to the engine's ServingCall. */
#include "engines/attention/cache.h"
#include "engines/attention/spans.h"
#include "engines/map/copy.h"
#include "ops/attention/call.h"
#include "ops/attention/causal_mask.h"
#include "ops/attention/layout.h"
#include "ops/attention/quantized.h"
#include "plan/arguments.h"
#include "tensor/view.h"

#include <strings.h>

enum { PADDING_MULTIPLE = 16 };

typedef struct LayoutPair {
    const char *name, *in, *out;
} LayoutPair;

#define SAME(letters) {#letters, #letters, #letters}
#define PAIR(in, out) {#in "_" #out, #in, #out}

static const LayoutPair layouts[] = {
    SAME(BNSD),       SAME(BSND),      SAME(BSH),        SAME(SBH),       SAME(NSD),
    SAME(TND),        SAME(NTD),       PAIR(BNSD, BSND), PAIR(BSH, BNSD), PAIR(BSND, BNSD),
    PAIR(BNSD, NBSD), PAIR(BSH, NBSD), PAIR(BSND, NBSD), PAIR(TND, NTD),  PAIR(NTD, TND),
};

/* `call` points into this struct. */
typedef struct Inference {
    ServingCall call;
    const LayoutPair *layout;
    Tensor query, query_rope, key, key_rope, value, key_prefix, value_prefix, mask;
    QuantizedViews quantized;
} Inference;

static Status read_layout(const char *name, Inference *inference) {
    for (size_t i = 0; i < COUNT_OF(layouts); i++) {
        if (strcasecmp(name, layouts[i].name) == 0) {
            inference->layout = &layouts[i];
            inference->call.queries_are_packed = layouts[i].in[0] == 'T' || layouts[i].in[1] == 'T';
            return ACL_SUCCESS;
        }
    }
    return INVALID("inputLayout is \"%.20s\", which is not supported; use BNSD, BSND, BSH, SBH, "
                   "NSD, TND or NTD, or a pair such as BNSD_BSND",
                   name);
}

/* A paged cache's layout follows from its rank. */
static Status view_cache(const InferenceArguments *args, const char *letters, const Tensor *given,
                         Tensor *view) {
    int64_t heads = args->num_key_value_heads != 0 ? args->num_key_value_heads : args->head_num;
    if (given == NULL || args->block_table == NULL) {
        return view_by_letters(given, letters, heads, "numKeyValueHeads", view);
    }
    TRY(require_rank(given, 3, 5));
    if (given->rank == 5 && given->dims[1] == heads) {
        *view = *given;
    } else {
        TRY(view_by_letters(given, given->rank == 3 ? "BSH" : "BNSD", heads, "numKeyValueHeads",
                            view));
    }
    if (args->block_size != 0 && args->block_size != cache_rows(view)) {
        return INVALID("blockSize is %" PRId64 " and %s has the shape %s; pass the rows of its "
                       "blocks, %" PRId64,
                       args->block_size, given->name, SHAPE_TEXT(&given->shape), cache_rows(view));
    }
    return ACL_SUCCESS;
}

static Status read_operands(const InferenceArguments *args, Inference *inference) {
    const Tensor *key = args->prompt_key, *value = args->prompt_value;
    if (key == NULL) {
        if (args->key.count != 1 || args->value.count != 1) {
            return INVALID("key and value list %" PRId64 " and %" PRId64
                           " tensors, which is not supported; give each one, for the whole batch",
                           args->key.count, args->value.count);
        }
        key = args->key.items;
        value = args->value.items;
    }
    if (args->head_num <= 0 || args->num_key_value_heads < 0 || args->block_size < 0 ||
        args->block_size > INT32_MAX) {
        return INVALID("headNum is %" PRId64 ", numKeyValueHeads is %" PRId64
                       " and blockSize is %" PRId64 "; use a positive number of heads, and for the "
                       "others the cache's sizes or 0",
                       args->head_num, args->num_key_value_heads, args->block_size);
    }
    const char *letters = inference->layout->in;
    TRY(view_by_letters(args->query, letters, args->head_num, "headNum", &inference->query));
    TRY(view_by_letters(args->query_rope, letters, args->head_num, "headNum",
                        &inference->query_rope));
    TRY(view_cache(args, letters, key, &inference->key));
    TRY(view_cache(args, letters, value, &inference->value));
    TRY(view_cache(args, letters, args->key_rope, &inference->key_rope));
    TRY(args->block_table != NULL ? require_rank(args->block_table, 2, 2) : ACL_SUCCESS);
    ServingCall *call = &inference->call;
    call->query = &inference->query;
    call->query_rope = if_present(&inference->query_rope);
    call->key.data = &inference->key;
    call->value.data = &inference->value;
    call->key_rope = if_present(&inference->key_rope);
    return ACL_SUCCESS;
}

static Status read_prefix(const InferenceArguments *args, const char *letters, const Tensor *given,
                          Tensor *view, CacheOperand *cache) {
    IntArray length = args->actual_shared_prefix_len;
    if (given == NULL) {
        return length.count == 0 ? ACL_SUCCESS
                                 : INVALID("actualSharedPrefixLen is given without keySharedPrefix "
                                           "and valueSharedPrefix; pass all, or none");
    }
    if (args->block_table != NULL || args->kv_padding_size != NULL) {
        return INVALID("%s is not supported with blockTable or kvPaddingSize; pass null",
                       given->name);
    }
    TRY(view_cache(args, letters, given, view));
    if (length.count > 0) {
        if (length.count != 1 || length.values[0] < 0 || length.values[0] > view->dims[2]) {
            return INVALID("actualSharedPrefixLen is %s; give one length, of at most %" PRId64,
                           DIMS_TEXT(length.values, length.count), view->dims[2]);
        }
        view->dims[2] = length.values[0];
    }
    cache->prefix = view;
    return ACL_SUCCESS;
}

static Status read_lengths(const InferenceArguments *args, ServingCall *call) {
    bool is_packed = call->queries_are_packed, is_paged = args->block_table != NULL;
    call->keys_are_packed = is_packed && !is_paged;
    if (is_packed || call->query->dims[2] != 1) {
        call->query_lengths = (Lengths){"actualSeqLengths", args->actual_seq_lengths, NULL,
                                        is_packed, args->query_padding_size};
    }
    call->key_lengths =
        (Lengths){args->is_incremental ? "actualSeqLengths" : "actualSeqLengthsKv",
                  args->actual_seq_lengths_kv, NULL, call->keys_are_packed, args->kv_padding_size};
    const Tensor *padding =
        args->kv_padding_size != NULL ? args->kv_padding_size : args->query_padding_size;
    if (padding != NULL && (is_packed || is_paged)) {
        return INVALID("%s is not supported with blockTable or the layout TND; pass null",
                       padding->name);
    }
    if (is_paged && call->key_lengths.host.count == 0) {
        return INVALID(
            "blockTable is given and %s is null; pass the number of keys in each sequence",
            call->key_lengths.name);
    }
    return ACL_SUCCESS;
}

/* The most in a sequence. Bad running totals are refused later. */
static int64_t most_queries(const ServingCall *call) {
    int64_t rows = call->query->dims[2], most = 0, previous = 0;
    if (!call->queries_are_packed) {
        return rows;
    }
    for (int64_t i = 0; i < call->query_lengths.host.count; i++) {
        int64_t end = max_i64(min_i64(call->query_lengths.host.values[i], rows), 0);
        most = max_i64(most, end - previous);
        previous = end;
    }
    return most;
}

/* A matrix has a row for each query, or with one query for each member of the batch. The first of
 * three axes is the batch, as vllm-ascend passes it for drafts. */
static Status read_whole_mask(const InferenceArguments *args, Inference *inference) {
    const Tensor *given = args->atten_mask;
    int64_t batch = inference->query.dims[0], queries = inference->query.dims[2];
    Tensor *mask = &inference->mask;
    *mask = *given;
    inference->call.mask = mask;
    if (given->rank == 3 && given->dims[0] != 1) {
        *mask = view_unsqueeze(mask, 1);
    }
    if (given->rank != 2 || inference->call.queries_are_packed) {
        return ACL_SUCCESS;
    }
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
    return ACL_SUCCESS;
}

static Status read_visibility(Plan *plan, const InferenceArguments *args, Inference *inference) {
    ServingCall *call = &inference->call;
    const Tensor *mask = args->atten_mask;
    int64_t mode = args->sparse_mode, queries = most_queries(call), keys = key_capacity(call);
    if (mode < MASK_AND_TOKENS || mode > BAND_FROM_END) {
        return INVALID("sparseMode is %" PRId64 ", which is not supported; use 0 to 4", mode);
    }
    if (mask == NULL) {
        return mode == MASK_AND_TOKENS || queries <= 1
                   ? ACL_SUCCESS
                   : INVALID("sparseMode is %" PRId64
                             " and attenMask is null; pass the mask, or use "
                             "sparseMode 0 to see every key",
                             mode);
    }
    if (queries == 1 && !call->queries_are_packed && call->query_rope == NULL) {
        /* The mode and the tokens do not count: a lone query is the last, and follows every key. */
        mode =
            mode >= CAUSAL_FROM_START && has_compressed_shape(mask) ? CAUSAL_FROM_END : MASK_ONLY;
    }
    bool is_padded = args->query_padding_size != NULL || args->kv_padding_size != NULL;
    if (mode == BAND_FROM_END || (mode == MASK_AND_TOKENS && !is_padded && !args->is_incremental)) {
        call->band = (Band){args->pre_tokens, args->next_tokens, mode == BAND_FROM_END};
    } else if (mode >= CAUSAL_FROM_START) {
        call->band = (Band){INT64_MAX, 0, mode == CAUSAL_FROM_END};
    }
    if (mode < CAUSAL_FROM_START) {
        return read_whole_mask(args, inference);
    }
    return plan_causal_mask_check(plan, mask, queries, keys,
                                  call->band.from_end ? keys - queries : 0);
}

static Status declare_output(Plan *plan, Tensor *out, DType dtype, const char *letters,
                             const int64_t dims[4], Tensor *view) {
    Shape shape = shape_by_letters(letters, dims);
    TRY(plan_output(plan, out, dtype, &shape));
    return view_by_letters(out, letters, dims[1], "headNum", view);
}

static Status plan_results(Plan *plan, const InferenceArguments *args, const Inference *inference) {
    ServingCall call = inference->call;
    Shape shape = inference->query.shape;
    Tensor out, log_sum_exp, values;
    if (args->softmax_lse_flag) {
        if (args->softmax_lse == NULL) {
            return INVALID("softmaxLseFlag is true and softmaxLse is null; pass a tensor for it");
        }
        shape.dims[3] = 1;
        TRY(declare_output(plan, args->softmax_lse, DT_F32,
                           call.queries_are_packed ? "TND" : "BNSD", shape.dims, &log_sum_exp));
        if (log_sum_exp.dtype != DT_F32) {
            return INVALID("softmaxLse is %s; make it float32", dtype_name(log_sum_exp.dtype));
        }
        call.log_sum_exp = &log_sum_exp;
    } else if (args->softmax_lse != NULL) {
        /* Callers that keep their outputs pass one of any shape, in the query's type. */
        Tensor *unused = args->softmax_lse;
        Shape any = unused->state == TENSOR_STORED ? unused->shape : *SHAPE(0);
        TRY(plan_output(plan, unused, DT_F32, &any));
        TRY(plan_copy(plan, REAL(0), unused));
    }
    bool is_quantized = args->quant_scale2 != NULL;
    DType dtype = is_quantized ? DT_I8 : args->query->dtype == DT_I8 ? DT_F16 : args->query->dtype;
    shape.dims[3] = cache_row_size(call.value.data);
    TRY(declare_output(plan, args->attention_out, dtype, inference->layout->out, shape.dims, &out));
    if (!is_quantized) {
        call.out = &out;
        return plan_serving(plan, &call);
    }
    if (out.dtype != DT_I8) {
        return INVALID("quantScale2 is given and attentionOut is %s; make it int8",
                       dtype_name(out.dtype));
    }
    TRY(plan_temporary(plan, &values, DT_F32, &shape));
    call.out = &values;
    TRY(plan_serving(plan, &call));
    return plan_quantized_result(plan, args, &values, &out);
}

Status plan_inference(Plan *plan, const InferenceArguments *args) {
    Inference inference = {.call = {.block_table = args->block_table,
                                    .bias = args->pse_shift,
                                    .band = ALL_KEYS,
                                    .sinks = args->learnable_sink,
                                    .scale = args->scale_value}};
    ServingCall *call = &inference.call;
    TRY(read_layout(args->input_layout, &inference));
    TRY(read_operands(args, &inference));
    const char *letters = inference.layout->in;
    TRY(read_prefix(args, letters, args->key_shared_prefix, &inference.key_prefix, &call->key));
    TRY(read_prefix(args, letters, args->value_shared_prefix, &inference.value_prefix,
                    &call->value));
    TRY(read_lengths(args, call));
    TRY(read_visibility(plan, args, &inference));
    TRY(read_inference_scales(plan, args, &inference.quantized, call));
    return plan_results(plan, args, &inference);
}

#include "ops/attention/quantized.h"

#include "engines/attention/cache.h"
#include "engines/attention/spans.h"
#include "engines/map/map.h"
#include "engines/map/stage.h"
#include "ops/integer_matmul/scales.h"
#include "plan/arguments.h"
#include "tensor/view.h"

/* The antiquant modes. */
enum { BY_CHANNEL, BY_TOKEN, BY_HEAD, BY_TOKEN_AND_HEAD, BY_SLOT, BY_SLOT_AND_HEAD };

typedef struct Factors {
    const Tensor *scale, *offset;
    int64_t mode;
    const char *mode_name;
} Factors;

/* As `shape`, or as one number. */
static Status view_factor(Plan *plan, const Tensor *given, const Shape *shape, Tensor *view) {
    int64_t count = tensor_count(given), wanted = 1;
    for (int axis = 0; axis < shape->rank; axis++) {
        wanted = saturating_mul(wanted, shape->dims[axis]);
    }
    if (count != 1 && count != wanted) {
        return INVALID("%s has the shape %s; in its mode give it one element, or as many as %s",
                       given->name, SHAPE_TEXT(&given->shape), SHAPE_TEXT(shape));
    }
    TRY(stage_reshaped(plan, given, count == 1 ? SHAPE(1, 1, 1, 1) : shape, view));
    view->name = given->name;
    return ACL_SUCCESS;
}

static Shape factor_shape(const ServingCall *call, const Tensor *data, int64_t mode,
                          const Tensor *factor) {
    bool has_heads = mode != BY_TOKEN && mode != BY_SLOT;
    Shape shape = *SHAPE(1, has_heads ? data->dims[1] : 1, 1, 1);
    if (mode == BY_CHANNEL) {
        shape.dims[3] = cache_row_size(data);
    } else if (mode >= BY_SLOT) {
        shape.dims[0] = data->dims[0];
        shape.dims[2] = cache_rows(data);
    } else if (mode != BY_HEAD) {
        shape.dims[0] = count_sequences(call);
        shape.dims[2] = factor->rank > 0 ? factor->dims[factor->rank - 1] : 1;
    }
    return shape;
}

static Status read_factors(Plan *plan, const ServingCall *call, Factors given, Tensor *scale,
                           Tensor *offset, CacheOperand *cache) {
    int64_t highest = call->block_table != NULL ? BY_SLOT_AND_HEAD : BY_TOKEN_AND_HEAD;
    if (given.mode < 0 || given.mode > highest) {
        return INVALID("%s is %" PRId64 "; use 0 to 3, or with a blockTable 4 or 5",
                       given.mode_name, given.mode);
    }
    if (given.scale == NULL) {
        return given.offset == NULL
                   ? ACL_SUCCESS
                   : INVALID("%s is given without its scale; pass both", given.offset->name);
    }
    if (cache->data->dtype != DT_I8 && cache->data->dtype != DT_I32) {
        return INVALID("%s is given and %s is %s; pass null, or integers", given.scale->name,
                       cache->data->name, dtype_name(cache->data->dtype));
    }
    Shape shape = factor_shape(call, cache->data, given.mode, given.scale);
    TRY(view_factor(plan, given.scale, &shape, scale));
    cache->scale = scale;
    cache->scales_are_paged = given.mode >= BY_SLOT;
    if (given.offset != NULL) {
        TRY(view_factor(plan, given.offset, &shape, offset));
        cache->offset = offset;
    }
    return ACL_SUCCESS;
}

/* antiquantScale and antiquantOffset hold the keys' numbers and then the values'. */
static Status split_pair(const Tensor *pair, Tensor halves[2], const Tensor **key,
                         const Tensor **value) {
    if (pair == NULL) {
        return ACL_SUCCESS;
    }
    if (pair->rank == 0 || pair->dims[0] != 2) {
        return INVALID("%s has the shape %s; give it a first axis of 2, for key and value",
                       pair->name, SHAPE_TEXT(&pair->shape));
    }
    halves[0] = view_select(pair, 0, 0);
    halves[1] = view_select(pair, 0, 1);
    *key = &halves[0];
    *value = &halves[1];
    return ACL_SUCCESS;
}

static Status read_cache_scales(Plan *plan, const InferenceArguments *args, QuantizedViews *views,
                                ServingCall *call) {
    Factors key = {args->key_antiquant_scale, args->key_antiquant_offset, args->key_antiquant_mode,
                   "keyAntiquantMode"};
    Factors value = {args->value_antiquant_scale, args->value_antiquant_offset,
                     args->value_antiquant_mode, "valueAntiquantMode"};
    if (args->antiquant_mode != BY_CHANNEL && args->antiquant_mode != BY_TOKEN) {
        return INVALID("antiquantMode is %" PRId64 "; use 0 or 1", args->antiquant_mode);
    }
    Tensor scales[2], offsets[2];
    bool are_apart =
        key.scale != NULL || key.offset != NULL || value.scale != NULL || value.offset != NULL;
    if (!are_apart && (args->antiquant_scale != NULL || args->antiquant_offset != NULL)) {
        key.mode = value.mode = args->antiquant_mode;
        TRY(split_pair(args->antiquant_scale, scales, &key.scale, &value.scale));
        TRY(split_pair(args->antiquant_offset, offsets, &key.offset, &value.offset));
    }
    TRY(read_factors(plan, call, key, &views->scales[0], &views->offsets[0], &call->key));
    return read_factors(plan, call, value, &views->scales[1], &views->offsets[1], &call->value);
}

/* The weights are scaled by quantScale1, but not rounded. */
static Status read_integer_products(Plan *plan, const InferenceArguments *args,
                                    QuantizedViews *views, ServingCall *call) {
    const Tensor *given[] = {args->deq_scale1, args->quant_scale1, args->deq_scale2};
    static const char *const names[] = {"deqScale1", "quantScale1", "deqScale2"};
    bool is_integer = call->query->dtype == DT_I8;
    Tensor factors[COUNT_OF(given)];
    for (size_t i = 0; i < COUNT_OF(given); i++) {
        if ((given[i] != NULL) != is_integer) {
            return INVALID("%s is %s and query is %s; pass it with an int8 query, and only then",
                           names[i], is_integer ? "null" : "given", dtype_name(call->query->dtype));
        }
        TRY(is_integer ? view_factor(plan, given[i], SHAPE(1, 1, 1, 1), &factors[i]) : ACL_SUCCESS);
    }
    if (!is_integer) {
        return ACL_SUCCESS;
    }
    if (call->key.scale != NULL || call->value.scale != NULL || call->query_rope != NULL) {
        return INVALID("query is int8, which is not supported with antiquant scales or queryRope; "
                       "use floating point");
    }
    TRY(stage_input(plan, call->query, DT_F32, &views->query));
    views->scales[0] = factors[0];
    views->scales[1] = TEMPORARY_OF(DT_F32);
    call->query = &views->query;
    call->key.scale = &views->scales[0];
    call->value.scale = &views->scales[1];
    return MAP_AS(plan, mul, DT_F32, &views->scales[1], &factors[1], &factors[2]);
}

Status read_inference_scales(Plan *plan, const InferenceArguments *args, QuantizedViews *views,
                             ServingCall *call) {
    const Tensor *unsupported[] = {args->key_rope_antiquant_scale, args->dequant_scale_query};
    for (size_t i = 0; i < COUNT_OF(unsupported); i++) {
        if (unsupported[i] != NULL) {
            return INVALID("%s is not supported; pass null, with floating-point queries and rotary "
                           "parts",
                           unsupported[i]->name);
        }
    }
    if (args->quant_offset2 != NULL && args->quant_scale2 == NULL) {
        return INVALID("quantOffset2 is given without quantScale2; pass both");
    }
    TRY(read_cache_scales(plan, args, views, call));
    return read_integer_products(plan, args, views, call);
}

Status plan_quantized_result(Plan *plan, const InferenceArguments *args, Tensor *values,
                             Tensor *out) {
    const Shape *channels = SHAPE(1, values->dims[1], 1, values->dims[3]);
    Tensor factor;
    TRY(view_factor(plan, args->quant_scale2, channels, &factor));
    TRY(MAP_AS(plan, mul, DT_F32, values, values, &factor));
    if (args->quant_offset2 != NULL) {
        TRY(view_factor(plan, args->quant_offset2, channels, &factor));
        TRY(MAP_AS(plan, add, DT_F32, values, values, &factor));
    }
    return plan_round_to_int8(plan, values, out);
}

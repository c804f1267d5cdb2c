/* The scales of inference's integer queries, caches and results. */
#pragma once

#include "engines/attention/serving.h"
#include "plans_attention.h"

/* Room for what a call points to. */
typedef struct QuantizedViews {
    Tensor query, scales[2], offsets[2];
} QuantizedViews;

/* Gives the call's caches their scales, and replaces an int8 query by its float32 values. */
Status read_inference_scales(Plan *plan, const InferenceArguments *args, QuantizedViews *views,
                             ServingCall *call);

/* out = values * quantScale2 + quantOffset2, rounded. Both are [B, N, Sq, D]; `values` is changed.
 */
Status plan_quantized_result(Plan *plan, const InferenceArguments *args, Tensor *values,
                             Tensor *out);

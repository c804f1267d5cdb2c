/* Between contiguous runs of real numbers and of integers. */
#pragma once

#include "cpu/dispatch.h"
#include "ops/quantization/runs.h"

#include <stdbool.h>

/* Both are NaN if any value is, and 0 if there is none. */
typedef struct ValueRange {
    float low, high;
} ValueRange;

/* round(x * factor / divisor + offset) + zero_point. Ties go to even, what does not fit saturates,
 * and NaN gives 0. */
typedef struct Encoding {
    DType dtype;  /* int8, uint8, int32, or an even count of int4, the first in the low bits */
    bool divides; /* otherwise the divisor is not used */
    Term factor, divisor, offset, zero_point;
} Encoding;

/* (x + integer_bias + offset) * scale * row_scale + bias. */
typedef struct Decoding {
    DType dtype;              /* int8, int32, or int4 as above */
    const void *integer_bias; /* an int32 for each element, or null */
    Term offset, scale, bias;
    float row_scale;
} Decoding;

typedef struct QuantizationKernels {
    ValueRange (*range)(RealRun x, Term factor); /* of x * factor */
    void (*encode)(RealRun x, const Encoding *encoding, void *out);
    void (*decode)(const void *x, int64_t count, const Decoding *decoding, DType out_dtype,
                   void *out);
} QuantizationKernels;

#define QUANTIZATION_KERNELS() KERNELS(QuantizationKernels, quantization_kernels)

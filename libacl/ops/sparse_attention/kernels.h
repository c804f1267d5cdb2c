/* What the sparse attentions do to rows of scores between their matrix products. */
#pragma once

#include "cpu/dispatch.h"
#include "tensor/dtype.h"

/* Rows are `count` contiguous float32 values, at any address. */
typedef struct SparseKernels {
    float (*largest)(int64_t count, const void *x, float least);

    /* x = factor * e^(x - shift). Gives their sum. */
    float (*exponentiate)(int64_t count, void *x, float shift, float factor);

    void (*scale)(int64_t count, void *x, float factor);

    /* The same, rounded to the precision of float16 or bfloat16. */
    void (*scale_rounded)(int64_t count, void *x, float factor, DType dtype);

    void (*add_scaled)(int64_t count, void *to, const void *x, float factor);

    /* to += weight * relu(x). */
    void (*add_rectified)(int64_t count, void *to, const void *x, float weight);

    /* Turns that x into its gradient, from the sum's. Gives the weight's. */
    float (*differentiate_rectified)(int64_t count, void *x, const void *grads, float weight);

    /* grads = scale * probabilities * (grads - mean). */
    void (*differentiate_softmax)(int64_t count, void *grads, const void *probabilities, float mean,
                                  float scale);

    /* The sum of p * log(p / q), where the logarithm takes neither as less than 1e-8. */
    float (*divergence)(int64_t count, const void *p, const void *q);

    /* Of float32, float16 or bfloat16. */
    float (*dot)(int64_t count, DType dtype, const void *a, const void *b);
} SparseKernels;

#define SPARSE_KERNELS() KERNELS(SparseKernels, sparse_attention_kernels)

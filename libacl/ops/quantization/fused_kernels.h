/* What fused operators do to a row before they quantise it. Results are float32. */
#pragma once

#include "cpu/dispatch.h"
#include "ops/quantization/runs.h"

#include <stdbool.h>

typedef struct RowNorm {
    const void *addend; /* of the row's type, or null */
    void *sum;          /* the same; it gets the row plus the addend */
    Term gamma, beta;
    float epsilon;
} RowNorm;

/* g * sigmoid(alpha * g) * (v + bias), where g is at most `limit`, and v within it either way. */
typedef struct Gating {
    enum { GATES_FIRST, GATES_LAST, GATES_EVEN } gates; /* which of a row's values are g */
    bool is_plain;                                      /* silu(g) * v; the rest is not used */
    float limit, alpha, bias;
} Gating;

typedef struct FusedRowKernels {
    /* Gives the reciprocal of the root mean square. */
    float (*rms_norm)(RealRun x, const RowNorm *norm, void *out);

    /* `out` gets half as many values, and may be a float32 x itself. */
    void (*gate)(RealRun x, const Gating *gating, void *out);
} FusedRowKernels;

#define FUSED_ROW_KERNELS() KERNELS(FusedRowKernels, fused_row_kernels)

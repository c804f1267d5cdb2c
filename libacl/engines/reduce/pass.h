/* One step of a reduction: folds one axis, or each of its fixed chunks. */
#pragma once

#include "engines/reduce/reduction.h"
#include "plan/plan.h"

typedef struct Pass {
    Reduction reduction;
    Tensor from;            /* with the folded axis shrunk to its first element */
    int64_t length, stride; /* of the folded axis */

    /* Set by pass_prepare. */
    DType form;       /* the type that the kernel reads */
    bool folds_rows;  /* the folded axis is the densest */
    int64_t capacity; /* the most elements that a tile may have */
    int64_t chunk, chunks;
} Pass;

Status pass_prepare(Pass *pass);

/* `to` has the shape of `from`, and takes the first chunk's results. Each later chunk's lie
 * `chunk_stride` elements further. */
Status plan_pass(Plan *plan, const Pass *pass, const Tensor *to, int64_t chunk_stride);

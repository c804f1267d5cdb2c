/* Products of int8 or int4 tensors, summed exactly in int32 and then scaled. */
#pragma once

#include "engines/gemm/grouped.h"

/* out = activation((a b + an int32 bias) * scale * token_scale + a floating bias + offset).
 *
 * Any member may be null. Those that go with b's columns have one element or one for each column.
 * An int8 `out` is rounded to nearest and saturates. An int32 one is a b + bias, with no scale. */
typedef struct Dequantization {
    const Tensor *scale;  /* floating or packed. It may have a row for each group of b's rows */
    const Tensor *offset; /* if it is null and `out` is int8, a packed scale gives its own */
    const Tensor *token_scale; /* one element, or one for each row of a */
    const Tensor *bias;
    const MapKernel *activation;

    int64_t group_rows;      /* of b, for each row of `scale`; 0 leaves that to the shapes */
    const Tensor *sum_scale; /* shaped as `scale`: each group gains this times the sum of a's row */

    /* A chip multiplies int4 weights by a - 8, and its callers make up for that here: this is added
     * before token_scale is applied. Without it, a is taken as it is. */
    const Tensor *compensation;
} Dequantization;

/* a is [..., rows, depth] and b is [..., depth, columns], and their batch axes broadcast. Each is
 * int8, int4, or int32 that holds eight int4. b may be blocked. A bias may be [batch, 1, columns].
 * Checks every shape, and declares `out`, which is float16 unless it has a type. */
Status plan_integer_matmul(Plan *plan, const Tensor *a, const Tensor *b,
                           const Dequantization *terms, Tensor *out);

/* Sets all that `terms` says but token_scale, in a stack that has its b and out. With `is_stacked`,
 * each tensor has a first axis for the stack. */
Status read_dequantization(Plan *plan, const Dequantization *terms, bool is_stacked,
                           ProductStack *stack);

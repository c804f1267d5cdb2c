/* The right-hand matrices of several products, read where they lie if that can be done. */
#pragma once

#include "engines/gemm/integers.h"
#include "plan/plan.h"

typedef struct WeightStack {
    Tensor storage; /* all that is read; its place is that of the first value */
    int64_t count, depth, columns;
    int64_t matrix_bytes; /* from one matrix to the next */
    Integers layout;      /* with no address. It serves for floating types too */
} WeightStack;

/* The shape of the values of `weight`, which meets rows of `depth` elements. An int32 stands for
 * eight int4, the first in the low bits, along whichever of the last two axes makes the depth fit.
 */
Status read_weight_shape(const Tensor *weight, int64_t depth, Shape *shape);

/* `batch` is a shape that the axes before the last two broadcast to. `weight` may be blocked. It
 * stays so if `keeps_blocks` and their runs are long enough, and is copied otherwise. */
Status read_weight_stack(Plan *plan, const Tensor *weight, int64_t depth, const Shape *batch,
                         bool keeps_blocks, WeightStack *stack);

/* The PackFunction of floating values in blocks. Its source is their layout, with the address. */
PackFunction pack_floating_blocks;

static inline bool weights_are_blocked(const WeightStack *stack) {
    return stack->layout.run_shift > 0;
}

/* A stack of one of its matrices. */
WeightStack weight_stack_member(const WeightStack *stack, int64_t index);

/* The left-hand side of an integer product, as contiguous int8. An int32 stands for eight int4
 * along the last axis. */
Status stage_activations(Plan *plan, const Tensor *given, Tensor *staged);

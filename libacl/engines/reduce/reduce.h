/* The reduction engine: folds any axes of a tensor of any strides and type. For example, a bias
 * gradient is plan_sum_axes(plan, grad, all_axes(grad) & ~AXIS(1), false, bias_grad), and a root
 * mean square is
 *
 *     Reduction rms = REDUCTION(sum_squares, x->dtype, AXIS(1), true);
 *     rms.divisor = (double)x->dims[1];
 *     rms.root = 2;
 *     TRY(plan_reduce(plan, &rms, x, out));
 *
 * Half types are accumulated in float32. */
#pragma once

#include "engines/reduce/reduction.h"
#include "plan/plan.h"

/* Declares `out` and fills it. A fold of no elements is the kernel's identity. */
Status plan_reduce(Plan *plan, const Reduction *reduction, const Tensor *self, Tensor *out);

/* Independent reductions, which share their parallel loops. */
Status plan_reduce_each(Plan *plan, const Reduction *reductions, const Tensor *selves, Tensor *outs,
                        int64_t count);

/* In the type of `self`. An `out` of float32 gets the sums of half types unrounded. */
Status plan_sum_axes(Plan *plan, const Tensor *self, unsigned axes, bool keep_axes, Tensor *out);
Status plan_mean_axes(Plan *plan, const Tensor *self, unsigned axes, bool keep_axes, Tensor *out);

/* As read_axes, but an empty list means every axis. */
Status read_reduced_axes(const Tensor *tensor, IntArray given, const char *name, unsigned *axes);

/* How many elements go into each result. */
int64_t reduced_count(const Tensor *tensor, unsigned axes);

Shape reduced_shape(const Tensor *tensor, unsigned axes, bool keep_axes);

/* The type of a sum or product: the one given, or else that of `out`, or else PyTorch's choice. */
static inline DType total_dtype(const Tensor *self, DType given, const Tensor *out) {
    DType usual = dtype_category(self->dtype) <= CATEGORY_INT ? DT_I64 : self->dtype;
    return given != DT_NONE ? given : out->dtype != DT_NONE ? out->dtype : usual;
}

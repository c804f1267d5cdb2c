/* Sums, means and products. */
#include "engines/reduce/reduce.h"
#include "plan/arguments.h"
#include "plans_reduction.h"

static Status plan_total(Plan *plan, const ReduceKernel *kernel, const Tensor *self, IntArray dims,
                         bool keep_dims, DType dtype, Tensor *out) {
    Reduction total = REDUCTION(sum, total_dtype(self, dtype, out), 0, keep_dims);
    total.kernel = kernel;
    TRY(read_reduced_axes(self, dims, "dims", &total.axes));
    return plan_reduce(plan, &total, self, out);
}

Status plan_reduce_sum(Plan *plan, const Tensor *self, IntArray dims, bool keep_dims, DType dtype,
                       Tensor *out) {
    return plan_total(plan, REDUCE_KERNEL(sum), self, dims, keep_dims, dtype, out);
}

Status plan_reduce_nansum(Plan *plan, const Tensor *self, IntArray dims, bool keep_dims,
                          DType dtype, Tensor *out) {
    dtype = total_dtype(self, dtype, out);
    if (dtype_category(self->dtype) == CATEGORY_FLOAT && dtype_category(dtype) < CATEGORY_FLOAT) {
        /* A cast would turn NaN into a number, so drop those first. */
        Tensor numbers = TEMPORARY;
        TRY(plan_reduce(plan, &REDUCTION(nansum, self->dtype, 0, true), self, &numbers));
        return plan_reduce_sum(plan, &numbers, dims, keep_dims, dtype, out);
    }
    return plan_total(plan, REDUCE_KERNEL(nansum), self, dims, keep_dims, dtype, out);
}

Status plan_prod(Plan *plan, const Tensor *self, DType dtype, Tensor *out) {
    return plan_total(plan, REDUCE_KERNEL(product), self, (IntArray){0}, false, dtype, out);
}

Status plan_prod_dim(Plan *plan, const Tensor *self, int64_t dim, bool keep_dim, DType dtype,
                     Tensor *out) {
    int axis = 0;
    TRY(read_axis(self, dim, "dim", &axis));
    Reduction product = REDUCTION(product, total_dtype(self, dtype, out), AXIS(axis), keep_dim);
    return plan_reduce(plan, &product, self, out);
}

Status plan_mean(Plan *plan, const Tensor *self, IntArray dims, bool keep_dims, DType dtype,
                 Tensor *out) {
    dtype = total_dtype(self, dtype, out);
    if (dtype_category(dtype) < CATEGORY_FLOAT) {
        return INVALID("dtype is %s, which cannot hold a mean; use a floating or complex type",
                       dtype_name(dtype));
    }
    Reduction mean = REDUCTION(sum, dtype_is_half(dtype) ? DT_F32 : dtype, 0, keep_dims);
    TRY(read_reduced_axes(self, dims, "dims", &mean.axes));
    mean.result = dtype;
    mean.divisor = (double)reduced_count(self, mean.axes);
    return plan_reduce(plan, &mean, self, out);
}

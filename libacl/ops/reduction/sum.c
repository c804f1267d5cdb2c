/* Sums, means and products. */
#include "engines/map/copy.h"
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

Status plan_reduce_sum(Plan *plan, const ReduceSumArguments *args) {
    return plan_total(plan, REDUCE_KERNEL(sum), args->self, args->dims, args->keep_dims,
                      args->dtype, args->out);
}

Status plan_reduce_nansum(Plan *plan, const ReduceNansumArguments *args) {
    const Tensor *self = args->self;
    DType dtype = args->dtype;
    dtype = total_dtype(self, dtype, args->out);
    if (dtype_category(self->dtype) == CATEGORY_FLOAT && dtype_category(dtype) < CATEGORY_FLOAT) {
        /* A cast would turn NaN into a number, so drop those first. */
        Tensor numbers = TEMPORARY;
        TRY(plan_reduce(plan, &REDUCTION(nansum, self->dtype, 0, true), self, &numbers));
        return plan_reduce_sum(plan, &(ReduceSumArguments){.self = &numbers,
                                                           .dims = args->dims,
                                                           .keep_dims = args->keep_dims,
                                                           .dtype = dtype,
                                                           .out = args->out});
    }
    return plan_total(plan, REDUCE_KERNEL(nansum), self, args->dims, args->keep_dims, dtype,
                      args->out);
}

Status plan_prod(Plan *plan, const ProdArguments *args) {
    return plan_total(plan, REDUCE_KERNEL(product), args->self, (IntArray){0}, false, args->dtype,
                      args->out);
}

Status plan_prod_dim(Plan *plan, const ProdDimArguments *args) {
    int axis = 0;
    TRY(read_axis(args->self, args->dim, "dim", &axis));
    Reduction product = REDUCTION(product, total_dtype(args->self, args->dtype, args->out),
                                  AXIS(axis), args->keep_dim);
    return plan_reduce(plan, &product, args->self, args->out);
}

Status plan_mean(Plan *plan, const MeanArguments *args) {
    const Tensor *self = args->self;
    DType dtype = args->dtype;
    dtype = total_dtype(self, dtype, args->out);
    if (dtype_category(dtype) < CATEGORY_FLOAT) {
        return INVALID("dtype is %s, which cannot hold a mean; use a floating or complex type",
                       dtype_name(dtype));
    }
    Reduction mean = REDUCTION(sum, dtype_is_half(dtype) ? DT_F32 : dtype, 0, args->keep_dims);
    TRY(read_reduced_axes(self, args->dims, "dims", &mean.axes));
    mean.result = dtype;
    mean.divisor = (double)reduced_count(self, mean.axes);
    return plan_reduce(plan, &mean, self, args->out);
}

Status plan_single_reduce(Plan *plan, const SingleReduceArguments *args) {
    const Tensor *x = args->x;
    IntArray axes = args->axes;
    TRY(require_same_dtype(args->y, x));
    if (axes.count == 0 && shape_equal(&x->shape, &args->y->shape)) {
        return plan_copy(plan, x, args->y);
    }
    Tensor total = *args->y;
    bool keep_dims = args->keep_dims;
    if ((axes.count == 0 || axes.count == x->rank) && tensor_count(&total) == 1) {
        total.rank = 0;
        keep_dims = false;
    }
    return args->takes_mean ? plan_mean(plan, &(MeanArguments){.self = x,
                                                               .dims = axes,
                                                               .keep_dims = keep_dims,
                                                               .dtype = x->dtype,
                                                               .out = &total})
                            : plan_reduce_sum(plan, &(ReduceSumArguments){.self = x,
                                                                          .dims = axes,
                                                                          .keep_dims = keep_dims,
                                                                          .dtype = x->dtype,
                                                                          .out = &total});
}

Status plan_single_reduce_prod(Plan *plan, const SingleReduceProdArguments *args) {
    const Tensor *x = args->x;
    TRY(require_same_dtype(args->y, x));
    if (args->axes.count == 0 && shape_equal(&x->shape, &args->y->shape)) {
        return plan_copy(plan, x, args->y);
    }
    Reduction product = REDUCTION(product, x->dtype, 0, args->keep_dims);
    TRY(read_reduced_axes(x, args->axes, "axes", &product.axes));
    Tensor y = *args->y;
    if (product.axes == all_axes(x) && tensor_count(&y) == 1) {
        y.rank = 0;
        product.keep_axes = false;
    }
    return plan_reduce(plan, &product, x, &y);
}

/* The largest and smallest elements and their positions, and All and Any. */
#include "engines/map/copy.h"
#include "engines/reduce/reduce.h"
#include "plan/arguments.h"
#include "plans_reduction.h"
#include "tensor/view.h"

static Status plan_extreme_of_axes(Plan *plan, bool largest, const Tensor *self, unsigned axes,
                                   bool keep_dims, Tensor *out) {
    if (reduced_count(self, axes) == 0) {
        return INVALID_ARGUMENT(
            self->name,
            "has the shape %s, so there is no %s element; reduce axes that are not "
            "empty",
            SHAPE_TEXT(&self->shape), largest ? "largest" : "smallest");
    }
    Reduction extreme = largest ? REDUCTION(max, self->dtype, axes, keep_dims)
                                : REDUCTION(min, self->dtype, axes, keep_dims);
    return plan_reduce(plan, &extreme, self, out);
}

static Status plan_extreme(Plan *plan, bool largest, const Tensor *self, IntArray dims,
                           bool keep_dims, Tensor *out) {
    unsigned axes = 0;
    TRY(read_reduced_axes(self, dims, "dims", &axes));
    return plan_extreme_of_axes(plan, largest, self, axes, keep_dims, out);
}

Status plan_amax(Plan *plan, const AmaxArguments *args) {
    return plan_extreme(plan, true, args->self, args->dims, args->keep_dims, args->out);
}

Status plan_amin(Plan *plan, const AminArguments *args) {
    return plan_extreme(plan, false, args->self, args->dims, args->keep_dims, args->out);
}

Status plan_aminmax(Plan *plan, const AminmaxArguments *args) {
    TRY(plan_extreme(plan, false, args->self, args->dims, args->keep_dims, args->min_out));
    return plan_extreme(plan, true, args->self, args->dims, args->keep_dims, args->max_out);
}

Status plan_aminmax_dim(Plan *plan, const AminmaxDimArguments *args) {
    int64_t dim = args->dim;
    int axis = 0;
    TRY(read_axis(args->self, dim, "dim", &axis));
    return plan_aminmax(plan, &(AminmaxArguments){.self = args->self,
                                                  .dims = (IntArray){&dim, 1},
                                                  .keep_dims = args->keep_dim,
                                                  .min_out = args->min_out,
                                                  .max_out = args->max_out});
}

/* Two vector passes, for the values and then for where they are, beat one that tracks both. */
static Status plan_extreme_at(Plan *plan, bool largest, const Tensor *self, int64_t dim,
                              bool keep_dim, Tensor *out, Tensor *indices) {
    int axis = 0;
    Tensor unwanted = TEMPORARY;
    out = out != NULL ? out : &unwanted;
    TRY(read_axis(self, dim, "dim", &axis));
    TRY(require_same_dtype(out, self));
    if (indices->dtype == DT_I32 && reduced_count(self, AXIS(axis)) - 1 > INT32_MAX) {
        return INVALID_DTYPE(indices->name,
                             "has dtype int32, too small for the shape %s; use int64",
                             SHAPE_TEXT(&self->shape));
    }
    TRY(plan_extreme_of_axes(plan, largest, self, AXIS(axis), keep_dim, out));
    Tensor values = out->rank < self->rank ? view_unsqueeze(out, axis) : *out;
    Reduction find = REDUCTION(find, self->dtype, AXIS(axis), keep_dim);
    find.parameter = &values;
    find.result = DT_I64;
    return plan_reduce(plan, &find, self, indices);
}

Status plan_max_dim(Plan *plan, const MaxDimArguments *args) {
    return plan_extreme_at(plan, true, args->self, args->dim, args->keep_dim, args->out,
                           args->indices);
}

Status plan_min_dim(Plan *plan, const MinDimArguments *args) {
    return plan_extreme_at(plan, false, args->self, args->dim, args->keep_dim, args->out,
                           args->indices);
}

Status plan_all(Plan *plan, const AllArguments *args) {
    Reduction all = REDUCTION(min, DT_BOOL, 0, args->keep_dims);
    TRY(read_reduced_axes(args->self, args->dims, "dims", &all.axes));
    return plan_reduce(plan, &all, args->self, args->out);
}

Status plan_any(Plan *plan, const AnyArguments *args) {
    Reduction any = REDUCTION(max, DT_BOOL, 0, args->keep_dims);
    TRY(read_reduced_axes(args->self, args->dims, "dims", &any.axes));
    return plan_reduce(plan, &any, args->self, args->out);
}

/* Clients describe a result of rank 0 with the dims [1]. */
static Tensor as_result(const Tensor *y, const Tensor *x, unsigned axes, bool keep_dims) {
    Shape shape = reduced_shape(x, axes, keep_dims);
    Tensor result = *y;
    if (shape_count(&shape) == 1 && tensor_count(y) == 1) {
        tensor_set_shape(&result, &shape);
    }
    return result;
}

Status plan_single_extreme(Plan *plan, const SingleExtremeArguments *args) {
    const Tensor *x = args->x;
    TRY(args->is_logical ? ACL_SUCCESS : require_same_dtype(args->y, x));
    if (args->axes.count == 0 && shape_equal(&x->shape, &args->y->shape)) {
        return plan_copy(plan, x, args->y);
    }
    unsigned axes = 0;
    TRY(read_reduced_axes(x, args->axes, "axes", &axes));
    Tensor y = as_result(args->y, x, axes, args->keep_dims);
    if (args->is_logical) { /* which has a result for no elements too */
        Reduction truth = args->largest ? REDUCTION(max, DT_BOOL, axes, args->keep_dims)
                                        : REDUCTION(min, DT_BOOL, axes, args->keep_dims);
        return plan_reduce(plan, &truth, x, &y);
    }
    return plan_extreme(plan, args->largest, x, args->axes, args->keep_dims, &y);
}

Status plan_single_extreme_at(Plan *plan, const SingleExtremeAtArguments *args) {
    const Tensor *x = args->x;
    int axis = 0;
    TRY(read_axis(x, args->dimension, "dimension", &axis));
    Tensor values =
        args->values != NULL ? as_result(args->values, x, AXIS(axis), args->keep_dims) : TEMPORARY;
    Tensor indices = as_result(args->indices, x, AXIS(axis), args->keep_dims);
    return plan_extreme_at(plan, args->largest, x, axis, args->keep_dims, &values, &indices);
}

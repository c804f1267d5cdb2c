/* Vector norms. */
#include "ops/reduction/norm.h"

#include "engines/map/map.h"
#include "engines/reduce/reduce.h"
#include "ops/arithmetic/abs.h"
#include "ops/logic/where.h"
#include "plan/arguments.h"
#include "plans_reduction.h"

#include <math.h>

static const ReduceKernel *norm_kernel(double p) {
    if (isinf(p)) {
        return p > 0 ? REDUCE_KERNEL(max_abs) : REDUCE_KERNEL(min_abs);
    }
    return p == 0   ? REDUCE_KERNEL(count_nonzero)
           : p == 1 ? REDUCE_KERNEL(sum_abs)
           : p == 2 ? REDUCE_KERNEL(sum_squares)
                    : REDUCE_KERNEL(sum_powers);
}

static double norm_root(double p) {
    return p == 0 || isinf(p) ? 1 : p;
}

static Status choose_fold(Plan *plan, double p, Reduction *norm) {
    norm->kernel = norm_kernel(p);
    if (norm->kernel != REDUCE_KERNEL(sum_powers)) {
        return ACL_SUCCESS;
    }
    Tensor *constant = arena_alloc(&plan->arena, 1, sizeof *constant);
    if (constant == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    norm->parameter = constant;
    return plan_constant(plan, constant, DT_F64, SCALAR_SHAPE, &p);
}

/* Completes `norm`, whose axes are set, and gives the real tensor to apply it to. The norm is
 * computed in the wider of that tensor's type and `dtype`, which may be DT_NONE. */
static Status prepare_norm(Plan *plan, const Tensor *self, const Scalar *order, DType dtype,
                           Reduction *norm, Tensor *reals) {
    double p = order->value.real;
    if (order->value.imaginary != 0 || isnan(p)) {
        return INVALID_ARGUMENT(order->name, "is %g%+gi; give a real number", p,
                                order->value.imaginary);
    }
    int64_t count = reduced_count(self, norm->axes);
    if (count == 0 && (p < 0 || isinf(p))) {
        return INVALID_ARGUMENT(
            self->name,
            "has the shape %s, and no elements have no norm of order %g; reduce axes "
            "that are not empty",
            SHAPE_TEXT(&self->shape), p);
    }
    *reals = *self;
    if (dtype_category(self->dtype) == CATEGORY_COMPLEX) {
        *reals = TEMPORARY;
        TRY(plan_absolute(plan, self, reals));
    }
    dtype = dtype == DT_C64 ? DT_F32 : dtype == DT_C128 ? DT_F64 : dtype;
    norm->dtype = norm->result = dtype_promote(reals->dtype, dtype);

    p = count == 1 && p != 0 ? 1 : p; /* a lone element's power could overflow */
    norm->root = norm_root(p);
    return choose_fold(plan, p, norm);
}

Status plan_vector_norm(Plan *plan, const Tensor *self, const Scalar *ord, IntArray dims,
                        bool keep_dims, DType dtype, Tensor *out) {
    if (dtype != DT_NONE && (dtype > DT_C128 || dtype_category(dtype) < CATEGORY_FLOAT)) {
        return INVALID("dtype is %s, which cannot hold a norm; use a floating type",
                       dtype_name(dtype));
    }
    Reduction norm = REDUCTION(sum_squares, DT_NONE, 0, keep_dims);
    Tensor reals;
    TRY(read_reduced_axes(self, dims, "dims", &norm.axes));
    TRY(prepare_norm(plan, self, ord, dtype != DT_NONE ? dtype : out->dtype, &norm, &reals));
    return plan_reduce(plan, &norm, &reals, out);
}

Status plan_linalg_vector_norm(Plan *plan, const LinalgVectorNormArguments *args) {
    return plan_vector_norm(plan, args->self, args->ord, args->dims, args->keep_dims, args->dtype,
                            args->out);
}

Status plan_foreach_norm(Plan *plan, const ForeachNormArguments *args) {
    TensorList self = args->self;
    TensorList out = args->out;
    if (self.count != out.count) {
        return INVALID("self has %" PRId64 " members and out has %" PRId64
                       "; give the lists the same length",
                       self.count, out.count);
    }
    if (self.count == 0) {
        return ACL_SUCCESS;
    }
    Reduction *norms = arena_alloc(&plan->arena, (size_t)self.count, sizeof *norms);
    Tensor *reals = arena_alloc(&plan->arena, (size_t)self.count, sizeof *reals);
    if (norms == NULL || reals == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    for (int64_t i = 0; i < self.count; i++) {
        norms[i] = REDUCTION(sum_squares, DT_NONE, all_axes(&self.items[i]), false);
        TRY(prepare_norm(plan, &self.items[i], args->p, out.items[i].dtype, &norms[i], &reals[i]));
    }
    return plan_reduce_each(plan, norms, reals, out.items, self.count);
}

static double attribute_order(double p) {
    return fabs(p) >= 0x1p31 ? copysign(INFINITY, p) : p;
}

Status plan_single_lp_norm_reduce_v2(Plan *plan, const SingleLpNormReduceV2Arguments *args) {
    const Tensor *x = args->x;
    if (args->epsilon != 0) {
        return INVALID_ARGUMENT("epsilon", "is %g; give 0, and give it to LpNormUpdateV2",
                                args->epsilon);
    }
    Reduction fold =
        REDUCTION(sum_squares, dtype_promote(x->dtype, args->y->dtype), 0, args->keepdim);
    TRY(read_reduced_axes(x, args->axes, "axes", &fold.axes));
    TRY(choose_fold(plan, attribute_order(args->p), &fold));
    Tensor total = *args->y;
    if (fold.axes == all_axes(x) && tensor_count(args->y) == 1) { /* clients give rank 0 as [1] */
        total.rank = 0;
        fold.keep_axes = false;
    }
    return plan_reduce(plan, &fold, x, &total);
}

Status plan_single_lp_norm_update_v2(Plan *plan, const SingleLpNormUpdateV2Arguments *args) {
    Tensor root = TEMPORARY;
    TRY(MAP_AS(plan, pow, DT_F64, &root, args->x, REAL(1 / norm_root(attribute_order(args->p)))));
    return MAP(plan, maximum, args->y, &root, REAL(args->epsilon));
}

Status plan_renorm(Plan *plan, const RenormArguments *args) {
    const Tensor *self = args->self;
    const Scalar *max_norm = args->max_norm;
    int axis;
    TRY(require_rank(self, 2, MAX_RANK));
    TRY(read_axis(self, args->dim, "dim", &axis));
    if (!(args->p->value.real >= 0)) {
        return INVALID_ARGUMENT("p", "is %g; give an order of 0 or more", args->p->value.real);
    }
    if (!(max_norm->value.real >= 0) || max_norm->value.imaginary != 0) {
        return INVALID("maxNorm is %g%+gi; give a real number, 0 or more", max_norm->value.real,
                       max_norm->value.imaginary);
    }
    TRY(plan_output(plan, args->out, self->dtype, &self->shape));
    if (tensor_count(self) == 0) {
        return ACL_SUCCESS;
    }
    Reduction norm = REDUCTION(sum_squares, DT_NONE, all_axes(self) & ~AXIS(axis), true);
    Tensor reals, norms = TEMPORARY, is_over = TEMPORARY, padded = TEMPORARY;
    Tensor ratios = TEMPORARY, factors = TEMPORARY;
    Scalar limit = scalar_of_real(max_norm->value.real);
    TRY(prepare_norm(plan, self, args->p, DT_F32, &norm, &reals));
    TRY(plan_reduce(plan, &norm, &reals, &norms));
    TRY(MAP(plan, lt, &is_over, &limit, &norms));
    TRY(MAP(plan, add, &padded, &norms, REAL(1e-7))); /* as PyTorch does */
    TRY(MAP(plan, div, &ratios, &limit, &padded));
    TRY(plan_where(plan, ratios.dtype, &is_over, &ratios, REAL(1), &factors));
    return MAP(plan, mul, args->out, self, &factors);
}

/* Vector norms. */
#include "ops/reduce.h"
#include "plans_arithmetic.h"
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

static Status plan_exponent(Plan *plan, double p, const Tensor **exponent) {
    Tensor *constant = arena_alloc(&plan->arena, 1, sizeof *constant);
    if (constant == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    *exponent = constant;
    return plan_constant(plan, constant, DT_F64, SCALAR_SHAPE, &p);
}

/* Completes `norm`, whose axes are set, and gives the real tensor to apply it to. The norm is
 * computed in the wider of that tensor's type and `dtype`, which may be DT_NONE. */
static Status prepare_norm(Plan *plan, const Tensor *self, const Scalar *order, DType dtype,
                           Reduction *norm, Tensor *reals) {
    double p = order->value.real;
    if (order->value.imaginary != 0 || isnan(p)) {
        return INVALID("%s is %g%+gi; give a real number", order->name, p, order->value.imaginary);
    }
    int64_t count = reduced_count(self, norm->axes);
    if (count == 0 && (p < 0 || isinf(p))) {
        return INVALID("%s has the shape %s, and no elements have no norm of order %g; reduce axes "
                       "that are not empty",
                       self->name, SHAPE_TEXT(&self->shape), p);
    }
    *reals = *self;
    if (dtype_category(self->dtype) == CATEGORY_COMPLEX) {
        *reals = TEMPORARY;
        TRY(plan_abs(plan, self, reals));
    }
    dtype = dtype == DT_C64 ? DT_F32 : dtype == DT_C128 ? DT_F64 : dtype;
    norm->dtype = norm->result = dtype_promote(reals->dtype, dtype);

    p = count == 1 && p != 0 ? 1 : p; /* a lone element's power could overflow */
    norm->kernel = norm_kernel(p);
    norm->root = p == 0 || isinf(p) ? 1 : p;
    return norm->kernel == REDUCE_KERNEL(sum_powers) ? plan_exponent(plan, p, &norm->parameter)
                                                     : ACL_SUCCESS;
}

Status plan_linalg_vector_norm(Plan *plan, const Tensor *self, const Scalar *ord, IntArray dims,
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

Status plan_foreach_norm(Plan *plan, TensorList self, const Scalar *p, TensorList out) {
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
        TRY(prepare_norm(plan, &self.items[i], p, out.items[i].dtype, &norms[i], &reals[i]));
    }
    return plan_reduce_each(plan, norms, reals, out.items, self.count);
}

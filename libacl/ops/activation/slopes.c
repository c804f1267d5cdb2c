/* Activations whose shape near or below zero is a parameter: given, learnt or random. */
#include "engines/map/map.h"
#include "engines/reduce/reduce.h"
#include "ops/random/draw.h"
#include "plan/arguments.h"
#include "plans_activation.h"
#include "tensor/view.h"

Status plan_celu(Plan *plan, const Tensor *self, const Scalar *alpha, Tensor *out) {
    if (alpha->value.real == 0) {
        return INVALID("alpha is 0; use any other number");
    }
    return MAP(plan, elu, out, self, alpha, REAL(1), REAL(1 / alpha->value.real));
}

Status plan_hardshrink(Plan *plan, const Tensor *self, const Scalar *lambd, Tensor *out) {
    return MAP(plan, shrink_backward, out, self, self, lambd);
}

Status plan_softshrink(Plan *plan, const Tensor *self, const Scalar *lambd, Tensor *out) {
    if (!(lambd->value.real >= 0)) {
        return INVALID("lambd is %g; use 0 or more", lambd->value.real);
    }
    return MAP(plan, softshrink, out, self, lambd);
}

/* `slopes` is `weight` with the rank of `self`. */
static Status read_slopes(const Tensor *self, const Tensor *weight, Tensor *slopes) {
    Shape shape = self->shape;
    bool shared = tensor_count(weight) == 1;
    for (int axis = 0; axis < shape.rank; axis++) {
        shape.dims[axis] = axis == 1 && !shared ? shape.dims[axis] : 1;
    }
    bool fits = shared || shape_equal(&weight->shape, &shape) ||
                (weight->rank == 1 && weight->dims[0] == shape_count(&shape));
    if (!fits || !view_reshape(weight, &shape, slopes)) {
        return INVALID("weight has the shape %s and self has %s; give one weight, or one for each "
                       "index of axis 1",
                       SHAPE_TEXT(&weight->shape), SHAPE_TEXT(&self->shape));
    }
    return ACL_SUCCESS;
}

Status plan_prelu(Plan *plan, const Tensor *self, const Tensor *weight, Tensor *out) {
    Tensor slopes;
    TRY(read_slopes(self, weight, &slopes));
    return MAP(plan, leaky_relu_backward, out, self, self, &slopes);
}

Status plan_prelu_backward(Plan *plan, const Tensor *grad_output, const Tensor *self,
                           const Tensor *weight, Tensor *grad_input, Tensor *grad_weight) {
    Tensor slopes, sums, terms = TEMPORARY;
    TRY(read_slopes(self, weight, &slopes));
    TRY(require_shape(grad_output, &self->shape));
    TRY(plan_output(plan, grad_weight, weight->dtype, &weight->shape));
    TRY(read_slopes(self, grad_weight, &sums));
    TRY(MAP(plan, leaky_relu_backward, grad_input, grad_output, self, &slopes));
    TRY(MAP_AS(plan, slope_backward, dtype_promote(self->dtype, DT_F32), &terms, grad_output,
               self));
    unsigned kept = tensor_count(weight) == 1 ? 0 : AXIS(1);
    return plan_sum_axes(plan, &terms, all_axes(&terms) & ~kept, true, &sums);
}

Status plan_r_relu_with_noise(Plan *plan, const Tensor *self, Tensor *noise, const Scalar *lower,
                              const Scalar *upper, bool training, int64_t seed, int64_t offset,
                              Tensor *out) {
    double low = lower->value.real, high = upper->value.real;
    if (!(low <= high)) {
        return INVALID("lower is %g and upper is %g; give lower <= upper", low, high);
    }
    Tensor slopes = scalar_of_real((low + high) / 2);
    if (training) {
        TRY(plan_temporary(plan, &slopes, self->dtype, &self->shape));
        TRY(plan_uniform(plan, &slopes, low, high, host_seeding(seed, offset)));
    }
    Tensor factors = TEMPORARY;
    TRY(MAP(plan, rectifier_factor, &factors, self, &slopes));
    TRY(MAP(plan, leaky_relu_backward, out, self, self, &slopes));
    TRY(plan_output(plan, noise, self->dtype, &self->shape));
    return plan_copy(plan, &factors, noise);
}

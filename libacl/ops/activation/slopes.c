/* Activations whose shape near or below zero is a parameter: given, learnt or random. */
#include "engines/map/map.h"
#include "engines/reduce/reduce.h"
#include "ops/random/draw.h"
#include "plan/arguments.h"
#include "plans_activation.h"
#include "tensor/view.h"

Status plan_celu(Plan *plan, const CeluArguments *args) {
    if (args->alpha->value.real == 0) {
        return INVALID("alpha is 0; use any other number");
    }
    return MAP(plan, elu, args->out, args->self, args->alpha, REAL(1),
               REAL(1 / args->alpha->value.real));
}

Status plan_hardshrink(Plan *plan, const HardshrinkArguments *args) {
    return MAP(plan, shrink_backward, args->out, args->self, args->self, args->lambd);
}

Status plan_softshrink(Plan *plan, const SoftshrinkArguments *args) {
    if (!(args->lambd->value.real >= 0)) {
        return INVALID("lambd is %g; use 0 or more", args->lambd->value.real);
    }
    return MAP(plan, softshrink, args->out, args->self, args->lambd);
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

Status plan_prelu(Plan *plan, const PreluArguments *args) {
    Tensor slopes;
    TRY(read_slopes(args->self, args->weight, &slopes));
    return MAP(plan, leaky_relu_backward, args->out, args->self, args->self, &slopes);
}

Status plan_prelu_backward(Plan *plan, const PreluBackwardArguments *args) {
    const Tensor *self = args->self;
    const Tensor *weight = args->weight;
    Tensor slopes, sums, terms = TEMPORARY;
    TRY(read_slopes(self, weight, &slopes));
    TRY(require_shape(args->grad_output, &self->shape));
    TRY(plan_output(plan, args->grad_weight, weight->dtype, &weight->shape));
    TRY(read_slopes(self, args->grad_weight, &sums));
    TRY(MAP(plan, leaky_relu_backward, args->grad_input, args->grad_output, self, &slopes));
    TRY(MAP_AS(plan, slope_backward, dtype_promote(self->dtype, DT_F32), &terms, args->grad_output,
               self));
    unsigned kept = tensor_count(weight) == 1 ? 0 : AXIS(1);
    return plan_sum_axes(plan, &terms, all_axes(&terms) & ~kept, true, &sums);
}

Status plan_r_relu_with_noise(Plan *plan, const RReluWithNoiseArguments *args) {
    const Tensor *self = args->self;
    double low = args->lower->value.real, high = args->upper->value.real;
    if (!(low <= high)) {
        return INVALID("lower is %g and upper is %g; give lower <= upper", low, high);
    }
    Tensor slopes = scalar_of_real((low + high) / 2);
    if (args->training) {
        TRY(plan_temporary(plan, &slopes, self->dtype, &self->shape));
        TRY(plan_draw_uniform(plan, &slopes, low, high, host_seeding(args->seed, args->offset)));
    }
    Tensor factors = TEMPORARY;
    TRY(MAP(plan, rectifier_factor, &factors, self, &slopes));
    TRY(MAP(plan, leaky_relu_backward, args->out, self, self, &slopes));
    TRY(plan_output(plan, args->noise, self->dtype, &self->shape));
    return plan_copy(plan, &factors, args->noise);
}

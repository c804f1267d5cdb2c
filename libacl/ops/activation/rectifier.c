/* Gradients of rectifiers that may be given their result in place of their input. */
#include "engines/map/map.h"
#include "plans_activation.h"

/* A negative slope makes every result positive, so the input's sign is lost. */
static Status require_known_sign(const Scalar *slope, bool is_result) {
    return is_result && slope->value.real < 0
               ? INVALID("%s is %g, so the result does not tell the input's sign; pass the input",
                         slope->name, slope->value.real)
               : ACL_SUCCESS;
}

Status plan_leaky_relu_backward(Plan *plan, const LeakyReluBackwardArguments *args) {
    TRY(require_known_sign(args->negative_slope, args->self_is_result));
    return MAP(plan, leaky_relu_backward, args->grad_input, args->grad_output, args->self,
               args->negative_slope);
}

Status plan_elu_backward(Plan *plan, const EluBackwardArguments *args) {
    TRY(require_known_sign(args->alpha, args->is_result));
    return plan_map(
        plan, args->is_result ? MAP_KERNEL(elu_backward_from_result) : MAP_KERNEL(elu_backward),
        DT_NONE, args->grad_input,
        TENSORS(args->grad_output, args->self_or_result, args->alpha, args->scale,
                args->input_scale));
}

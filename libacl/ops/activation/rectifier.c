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

Status plan_leaky_relu_backward(Plan *plan, const Tensor *grad_output, const Tensor *self,
                                const Scalar *negative_slope, bool self_is_result,
                                Tensor *grad_input) {
    TRY(require_known_sign(negative_slope, self_is_result));
    return MAP(plan, leaky_relu_backward, grad_input, grad_output, self, negative_slope);
}

Status plan_elu_backward(Plan *plan, const Tensor *grad_output, const Scalar *alpha,
                         const Scalar *scale, const Scalar *input_scale, bool is_result,
                         const Tensor *self_or_result, Tensor *grad_input) {
    TRY(require_known_sign(alpha, is_result));
    return plan_map(
        plan, is_result ? MAP_KERNEL(elu_backward_from_result) : MAP_KERNEL(elu_backward), DT_NONE,
        grad_input, TENSORS(grad_output, self_or_result, alpha, scale, input_scale));
}

/* Gradients of rectifiers that may be given their result in place of their input. */
#include "ops/map.h"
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

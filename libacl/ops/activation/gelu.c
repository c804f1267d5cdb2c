/* GELU, exact or by its tanh approximation. */
#include "engines/map/map.h"
#include "plans_activation.h"

#include <strings.h>

Status plan_gelu_v2(Plan *plan, const Tensor *self, int64_t approximate, Tensor *out) {
    if (approximate != 0 && approximate != 1) {
        return INVALID("approximate is %" PRId64 "; use 0 for none or 1 for tanh", approximate);
    }
    return approximate ? MAP(plan, gelu_tanh, out, self) : MAP(plan, gelu, out, self);
}

Status plan_gelu_backward_v2(Plan *plan, const Tensor *grad_output, const Tensor *self,
                             const char *approximate, Tensor *grad_input) {
    if (strcasecmp(approximate, "none") == 0) {
        return MAP(plan, gelu_backward, grad_input, grad_output, self);
    }
    if (strcasecmp(approximate, "tanh") == 0) {
        return MAP(plan, gelu_tanh_backward, grad_input, grad_output, self);
    }
    return INVALID("approximate is \"%.40s\"; use \"none\" or \"tanh\"", approximate);
}

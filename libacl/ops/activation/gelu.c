/* GELU, exact or by its tanh approximation. */
#include "engines/map/map.h"
#include "plans_activation.h"

#include <strings.h>

Status plan_gelu_v2(Plan *plan, const GeluV2Arguments *args) {
    int64_t approximate = args->approximate;
    if (approximate != 0 && approximate != 1) {
        return INVALID("approximate is %" PRId64 "; use 0 for none or 1 for tanh", approximate);
    }
    return approximate ? MAP(plan, gelu_tanh, args->out, args->self)
                       : MAP(plan, gelu, args->out, args->self);
}

Status plan_gelu_backward_v2(Plan *plan, const GeluBackwardV2Arguments *args) {
    if (strcasecmp(args->approximate, "none") == 0) {
        return MAP(plan, gelu_backward, args->grad_input, args->grad_output, args->self);
    }
    if (strcasecmp(args->approximate, "tanh") == 0) {
        return MAP(plan, gelu_tanh_backward, args->grad_input, args->grad_output, args->self);
    }
    return INVALID("approximate is \"%.40s\"; use \"none\" or \"tanh\"", args->approximate);
}

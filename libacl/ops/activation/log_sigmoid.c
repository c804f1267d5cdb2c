#include "engines/map/map.h"
#include "plans_activation.h"

/* The backward form needs no buffer, so any shape will do. */
Status plan_log_sigmoid_forward(Plan *plan, const Tensor *self, Tensor *out, Tensor *buffer) {
    TRY(MAP(plan, log_sigmoid, out, self));
    if (buffer->state == TENSOR_PENDING) {
        TRY(plan_output(plan, buffer, self->dtype, SHAPE(0)));
    }
    return plan_copy(plan, INTEGER(0), buffer);
}

#include "engines/map/map.h"
#include "plans_activation.h"

/* The backward form needs no buffer, so any shape will do. */
Status plan_log_sigmoid_forward(Plan *plan, const LogSigmoidForwardArguments *args) {
    TRY(MAP(plan, log_sigmoid, args->out, args->self));
    if (args->buffer->state == TENSOR_PENDING) {
        TRY(plan_output(plan, args->buffer, args->self->dtype, SHAPE(0)));
    }
    return plan_copy(plan, INTEGER(0), args->buffer);
}

#include "engines/reduce/reduce.h"
#include "plan/arguments.h"
#include "plans_linear_algebra.h"

Status plan_trace(Plan *plan, const TraceArguments *args) {
    const Tensor *self = args->self;
    TRY(require_rank(self, 2, 2));
    Tensor diagonal = *self;
    diagonal.rank = 1;
    diagonal.dims[0] = min_i64(self->dims[0], self->dims[1]);
    diagonal.strides[0] = diagonal.dims[0] > 1 ? self->strides[0] + self->strides[1] : 1;
    Reduction sum = REDUCTION(sum, total_dtype(self, DT_NONE, args->out), AXIS(0), false);
    return plan_reduce(plan, &sum, &diagonal, args->out);
}

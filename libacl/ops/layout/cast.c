#include "engines/map/copy.h"
#include "engines/map/relayout.h"
#include "plan/arguments.h"
#include "plans_layout.h"

Status plan_cast(Plan *plan, const CastArguments *args) {
    Tensor *out = args->out;
    if (out->dtype != args->dtype && out->dtype != DT_NONE) {
        return INVALID_DTYPE("out", "has dtype %s but dtype is %s; make them the same",
                             dtype_name(out->dtype), dtype_name(args->dtype));
    }
    TRY(plan_output(plan, out, args->dtype, &args->self->shape));
    return plan_copy(plan, args->self, out);
}

Status plan_npu_format_cast(Plan *plan, const NpuFormatCastArguments *args) {
    TRY(require_same_dtype(args->out, args->self));
    TRY(plan_output(plan, args->out, args->self->dtype, &args->self->shape));
    return plan_relayout(plan, args->self, args->out);
}

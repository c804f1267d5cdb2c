#include "ops/softmax/softmax.h"

#include "engines/lines/lines.h"
#include "engines/map/stage.h"
#include "engines/reduce/reduce.h"
#include "plan/arguments.h"
#include "plans_softmax.h"
#include "tensor/view.h"

enum { ELEMENT_COST = 20 };

/* A view in which `axes` are neighbours, and its lines. The other axes keep their order. */
static Tensor with_axes_together(const Tensor *tensor, unsigned axes, Lines *lines) {
    Tensor view = *tensor;
    int end = 0;
    for (int axis = 0; axis < tensor->rank; axis++) {
        end = axes & AXIS(axis) ? axis + 1 : end;
    }
    int begin = end;
    for (int axis = end - 1; axis >= 0; axis--) {
        if (axes & AXIS(axis)) {
            view = view_move_axis(&view, axis, --begin);
        }
    }
    *lines = lines_along(&view.shape, begin, end);
    return view;
}

/* For a kernel from one or two inputs to a result of their shape. `second` may be null. */
static Status plan_along(Plan *plan, const LineKernel *narrow, const LineKernel *wide,
                         const Tensor *first, const Tensor *second, unsigned axes, Tensor *out) {
    DType dtype = dtype_promote(first->dtype, second != NULL ? second->dtype : DT_NONE);
    TRY(plan_output(plan, out, dtype, &first->shape));
    if (tensor_count(out) == 0) {
        return ACL_SUCCESS;
    }
    dtype = dtype_promote(dtype, out->dtype);
    LineJob job = {.kernel = dtype == DT_F64 ? wide : narrow, .dtype = dtype, .cost = ELEMENT_COST};
    Tensor to = with_axes_together(out, axes, &job.lines);
    Tensor a = with_axes_together(first, axes, &job.lines), b, result;
    TRY(stage_output(plan, &to, dtype, &result));
    if (a.dtype != dtype || !tensor_is_contiguous(&a)) {
        /* The kernels work in place, which spares a temporary. */
        TRY(plan_copy(plan, &a, &result));
        a = result;
    }
    int count = 0;
    job.operands[count++] = READS(&a);
    if (second != NULL) {
        b = with_axes_together(second, axes, &job.lines);
        TRY(stage_input(plan, &b, dtype, &b));
        job.operands[count++] = READS(&b);
    }
    job.operands[count] = WRITES(&result);
    TRY(plan_lines(plan, &job));
    return plan_copy(plan, &result, &to);
}

#define FORMS(name) LINE_KERNEL(name, DT_F32), LINE_KERNEL(name, DT_F64)

static Status plan_along_axis(Plan *plan, const LineKernel *narrow, const LineKernel *wide,
                              const Tensor *first, const Tensor *second, int64_t dim, Tensor *out) {
    int axis = 0;
    TRY(read_axis(first, dim, "dim", &axis));
    if (second != NULL) {
        TRY(require_shape(second, &first->shape));
    }
    return plan_along(plan, narrow, wide, first, second, AXIS(axis), out);
}

Status plan_softmax_along(Plan *plan, const Tensor *self, int64_t dim, Tensor *out) {
    return plan_along_axis(plan, FORMS(softmax), self, NULL, dim, out);
}

Status plan_softmax(Plan *plan, const SoftmaxArguments *args) {
    return plan_softmax_along(plan, args->self, args->dim, args->out);
}

Status plan_log_softmax_along(Plan *plan, const Tensor *self, int64_t dim, Tensor *out) {
    return plan_along_axis(plan, FORMS(log_softmax), self, NULL, dim, out);
}

Status plan_log_softmax(Plan *plan, const LogSoftmaxArguments *args) {
    return plan_log_softmax_along(plan, args->self, args->dim, args->out);
}

Status plan_softmax_backward_along(Plan *plan, const Tensor *grad, const Tensor *result,
                                   int64_t dim, Tensor *out) {
    return plan_along_axis(plan, FORMS(softmax_backward), grad, result, dim, out);
}

Status plan_softmax_backward(Plan *plan, const SoftmaxBackwardArguments *args) {
    return plan_softmax_backward_along(plan, args->grad_output, args->output, args->dim, args->out);
}

Status plan_log_softmax_backward(Plan *plan, const LogSoftmaxBackwardArguments *args) {
    return plan_along_axis(plan, FORMS(log_softmax_backward), args->grad_output, args->output,
                           args->dim, args->out);
}

Status plan_single_softmax_v2(Plan *plan, const SingleSoftmaxV2Arguments *args) {
    unsigned axes = 0;
    TRY(read_reduced_axes(args->x, args->axes, "axes", &axes));
    return args->takes_log ? plan_along(plan, FORMS(log_softmax), args->x, NULL, axes, args->y)
                           : plan_along(plan, FORMS(softmax), args->x, NULL, axes, args->y);
}

Status plan_single_log_softmax_grad(Plan *plan, const SingleLogSoftmaxGradArguments *args) {
    unsigned axes = 0;
    TRY(read_reduced_axes(args->x, args->axis, "axis", &axes));
    TRY(require_shape(args->grad, &args->x->shape));
    return plan_along(plan, FORMS(log_softmax_backward), args->grad, args->x, axes, args->y);
}

Status plan_single_softmax_grad(Plan *plan, const SingleSoftmaxGradArguments *args) {
    unsigned axes = 0;
    TRY(read_reduced_axes(args->grad, args->axes, "axes", &axes));
    TRY(require_shape(args->x, &args->grad->shape));
    return plan_along(plan, FORMS(softmax_backward), args->grad, args->x, axes, args->y);
}

Status plan_log_sum_exp(Plan *plan, const LogSumExpArguments *args) {
    const Tensor *self = args->self;
    unsigned axes = 0;
    TRY(read_reduced_axes(self, args->dims, "dims", &axes));
    DType dtype = dtype_category(self->dtype) == CATEGORY_FLOAT ? self->dtype : DT_F32;
    Shape shape = reduced_shape(self, axes, args->keep_dims);
    TRY(plan_output(plan, args->out, dtype, &shape));

    LineJob job = {.kernel = LINE_KERNEL(log_sum_exp, dtype), .dtype = dtype, .cost = ELEMENT_COST};
    Tensor x = with_axes_together(self, axes, &job.lines), result;
    TRY(stage_input(plan, &x, dtype, &x));
    TRY(stage_output(plan, args->out, line_real_dtype(dtype), &result));
    job.operands[0] = READS(&x);
    job.operands[1] = WRITES(&result);
    TRY(plan_lines(plan, &job));
    return plan_copy(plan, &result, args->out);
}

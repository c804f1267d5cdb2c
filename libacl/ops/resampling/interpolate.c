/* One pass for each axis that changes. */
#include "engines/lines/lines.h"
#include "engines/map/stage.h"
#include "ops/resampling/bands.h"
#include "ops/resampling/kernels.h"
#include "ops/resampling/nearest.h"
#include "plan/arguments.h"
#include "plans_resampling.h"

typedef struct PassJob {
    const ResampleKernels *kernels;
    BandPass pass;
    Place bands, weights, from, to;
} PassJob;

static Status run_pass(const void *parameters, const Work *work) {
    const PassJob *job = parameters;
    BandPass pass = job->pass;
    pass.bands = work_data(work, job->bands);
    pass.weights = work_data(work, job->weights);
    pass.from = work_data(work, job->from);
    pass.to = work_data(work, job->to);
    job->kernels->bands(&pass, work->begin, work->end);
    return ACL_SUCCESS;
}

static Status plan_pass(Plan *plan, const AxisResize *resize, int axis, const Tensor *from,
                        const Tensor *to) {
    BandPass pass = {.outer = shape_product(&to->shape, 0, axis),
                     .in = from->dims[axis],
                     .out = to->dims[axis],
                     .inner = shape_product(&to->shape, axis + 1, to->rank)};
    if (pass.inner == 1 && resize_is_direct(resize, pass.outer)) {
        return plan_direct_rows(plan, resize, pass.outer, from, to);
    }
    PassJob job = {RESAMPLE_KERNELS(to->dtype), pass, .from = from->place, .to = to->place};
    TRY(plan_bands(plan, resize, &job.bands, &job.weights));
    int64_t items = pass.inner == 1 ? ceil_div(pass.outer, BAND_ROWS) : pass.outer * pass.out;
    return STEP(
        plan, run_pass, job, items,
        saturating_mul((tensor_count(from) + tensor_count(to)) / items, pass.inner == 1 ? 24 : 8),
        READS(job.bands), READS(job.weights), READS(from), WRITES(to));
}

/* `resize` has what the axes share. */
static Status plan_passes(Plan *plan, AxisResize resize, const Tensor *self, const Shape *shape,
                          Scales scales, Tensor *out) {
    TRY(plan_output(plan, out, self->dtype, shape));
    if (tensor_count(out) == 0) {
        return ACL_SUCCESS;
    }
    resize.dtype = line_real_dtype(self->dtype);
    int order[RESIZED_AXES], axes[RESIZED_AXES] = {0}, count = 0;
    AxisResize resizes[RESIZED_AXES];
    order_resized_axes(&self->shape, shape, order);
    for (int turn = 0; turn < self->rank - 2; turn++) {
        int axis = 2 + order[turn];
        resize.in = resize.is_backward ? shape->dims[axis] : self->dims[axis];
        resize.out = resize.is_backward ? self->dims[axis] : shape->dims[axis];
        resize.scale = scales.by_axis[order[turn]];
        if (!resize_is_identity(&resize)) {
            axes[count] = axis;
            resizes[count++] = resize;
        }
    }
    Tensor from, to;
    TRY(stage_input(plan, self, resize.dtype, &from));
    for (int turn = 0; turn < count; turn++) {
        Shape next = from.shape;
        next.dims[axes[turn]] = shape->dims[axes[turn]];
        TRY(turn == count - 1 ? stage_output(plan, out, resize.dtype, &to)
                              : plan_temporary(plan, &to, resize.dtype, &next));
        TRY(plan_pass(plan, &resizes[turn], axes[turn], &from, &to));
        from = to;
    }
    return plan_copy(plan, &from, out);
}

Status plan_resize(Plan *plan, const ResizeArguments *args) {
    if (args->filter == FILTER_NEAREST || args->filter == FILTER_NEAREST_EXACT) {
        return plan_nearest(plan, args);
    }
    Scales scales = read_scales(args);
    Shape shape;
    TRY(read_resized_shape(args->self, args->axes, args->output_size, &shape));
    AxisResize resize = {.filter = args->filter, .aligns_corners = args->align_corners};
    return plan_passes(plan, resize, args->self, &shape, scales, args->out);
}

Status plan_resize_backward(Plan *plan, const ResizeArguments *args) {
    Scales scales = read_scales(args);
    Tensor input = {.name = "inputSize"};
    Shape resized;
    TRY(read_shape(args->input_size, args->grad_output->dtype, input.name, &input.shape));
    TRY(read_resized_shape(&input, args->axes, args->output_size, &resized));
    TRY(require_shape(args->grad_output, &resized));
    AxisResize resize = {
        .filter = args->filter, .aligns_corners = args->align_corners, .is_backward = true};
    return plan_passes(plan, resize, args->grad_output, &input.shape, scales, args->grad_input);
}

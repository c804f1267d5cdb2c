#include "engines/lines/lines.h"
#include "engines/map/stage.h"
#include "ops/resampling/kernels.h"
#include "plan/arguments.h"
#include "plans_resampling.h"

typedef struct GridOptions {
    int axes;
    int64_t mode, padding;
    bool aligns_corners;
} GridOptions;

typedef struct Sampler {
    GridSampling sampling;
    GridFunction *kernel;
    DType dtype;
    int64_t images;
    Place input, grid, grad, to;
} Sampler;

static Status run_sampler(const void *parameters, const Work *work) {
    const Sampler *sampler = parameters;
    GridData data = {work_data(work, sampler->input), work_data(work, sampler->grid),
                     work_data(work, sampler->grad), work_data(work, sampler->to)};
    for (int64_t item = work->begin; item < work->end; item++) {
        sampler->kernel(&sampler->sampling, &data, item);
    }
    return ACL_SUCCESS;
}

static Status check_options(GridOptions options) {
    if (options.mode < 0 || options.mode > (options.axes == 2 ? GRID_CUBIC : GRID_NEAREST)) {
        return INVALID("interpolationMode is %" PRId64 "; use 0 (linear), 1 (nearest) or, on 2 "
                       "axes, 2 (cubic)",
                       options.mode);
    }
    if (options.padding < 0 || options.padding > GRID_REFLECTION) {
        return INVALID("paddingMode is %" PRId64 "; use 0 (zeros), 1 (border) or 2 (reflection)",
                       options.padding);
    }
    return ACL_SUCCESS;
}

/* Checks and stages the operands. `sampled` is the shape of the forward result. */
static Status read_sampler(Plan *plan, GridOptions options, const Tensor *input, const Tensor *grid,
                           Sampler *sampler, Shape *sampled) {
    int axes = options.axes, rank = axes + 2;
    TRY(check_options(options));
    TRY(require_rank(input, rank, rank));
    TRY(require_rank(grid, rank, rank));
    Shape wanted = grid->shape;
    wanted.dims[0] = input->dims[0];
    wanted.dims[rank - 1] = axes;
    TRY(require_shape(grid, &wanted));
    *sampler = (Sampler){.sampling = {(GridMode)options.mode, (GridPadding)options.padding,
                                      options.aligns_corners, axes, .channels = input->dims[1],
                                      .area = shape_product(&input->shape, 2, rank),
                                      .points = shape_product(&grid->shape, 1, rank - 1)},
                         .dtype = line_real_dtype(dtype_promote(input->dtype, grid->dtype)),
                         .images = input->dims[0]};
    if (sampler->sampling.area == 0) {
        return INVALID("input has the shape %s; give each sampled axis at least one element",
                       SHAPE_TEXT(&input->shape));
    }
    *sampled = input->shape;
    for (int i = 0; i < axes; i++) {
        sampler->sampling.sizes[i] = input->dims[rank - 1 - i];
        sampled->dims[2 + i] = grid->dims[1 + i];
    }
    Tensor staged;
    TRY(stage_input(plan, input, sampler->dtype, &staged));
    sampler->input = staged.place;
    TRY(stage_input(plan, grid, sampler->dtype, &staged));
    sampler->grid = staged.place;
    return ACL_SUCCESS;
}

static Status plan_job(Plan *plan, Sampler sampler, GridJob job, DType dtype, const Shape *shape,
                       Tensor *out) {
    TRY(plan_output(plan, out, dtype, shape));
    if (tensor_count(out) == 0) {
        return ACL_SUCCESS;
    }
    if (job == GRID_GRID_GRADIENT && sampler.sampling.mode == GRID_NEAREST) {
        return plan_copy(plan, INTEGER(0), out);
    }
    Tensor to;
    TRY(stage_output(plan, out, sampler.dtype, &to));
    sampler.to = to.place;
    sampler.kernel = RESAMPLE_KERNELS(sampler.dtype)->grid[job];
    if (job != GRID_GRID_GRADIENT && sampler.dtype == DT_F32 &&
        grid_fits_lanes(&sampler.sampling)) {
        sampler.kernel = KERNELS(GridLaneKernels, grid_lanes)->grid[job];
    }
    int64_t channels = sampler.sampling.channels, points = sampler.sampling.points;
    int64_t blocks = job == GRID_INPUT_GRADIENT ? ceil_div(channels, GRID_BLOCK_CHANNELS)
                                                : ceil_div(points, GRID_BLOCK_POINTS);
    TRY(STEP(plan, run_sampler, sampler, sampler.images * blocks,
             saturating_mul(saturating_mul(channels + 8, points + 1), 32) / blocks,
             READS(sampler.input), READS(sampler.grid), READS(sampler.grad), WRITES(&to)));
    return plan_copy(plan, &to, out);
}

Status plan_grid_sample(Plan *plan, const GridSampleArguments *args) {
    GridOptions options = {args->axes, args->interpolation_mode, args->padding_mode,
                           args->align_corners};
    Sampler sampler;
    Shape sampled;
    TRY(read_sampler(plan, options, args->input, args->grid, &sampler, &sampled));
    return plan_job(plan, sampler, GRID_SAMPLE, args->input->dtype, &sampled, args->out);
}

Status plan_grid_sample_backward(Plan *plan, const GridSampleBackwardArguments *args) {
    GridOptions options = {args->axes, args->interpolation_mode, args->padding_mode,
                           args->align_corners};
    Sampler sampler;
    Shape sampled;
    Tensor staged;
    TRY(read_sampler(plan, options, args->input, args->grid, &sampler, &sampled));
    TRY(require_shape(args->grad_output, &sampled));
    TRY(check_output_mask(plan, args->output_mask, 2,
                          (Tensor *const[]){args->input_grad, args->grid_grad},
                          (const char *const[]){"inputGrad", "gridGrad"}));
    TRY(stage_input(plan, args->grad_output, sampler.dtype, &staged));
    sampler.grad = staged.place;
    if (args->output_mask.values[0]) {
        TRY(plan_job(plan, sampler, GRID_INPUT_GRADIENT, args->input->dtype, &args->input->shape,
                     args->input_grad));
    }
    if (args->output_mask.values[1]) {
        TRY(plan_job(plan, sampler, GRID_GRID_GRADIENT, args->grid->dtype, &args->grid->shape,
                     args->grid_grad));
    }
    return ACL_SUCCESS;
}

/* Runs the pooling kernels on contiguous float32, float64 or int64. */
#include "ops/pooling/windows.h"

#include "engines/indices/indices.h"
#include "engines/map/stage.h"
#include "plan/arguments.h"

typedef struct PoolStep {
    PoolFunction *function;
    Pooling pooling;
    Place from, to, indices;
    bool has_i32_indices;
} PoolStep;

static Status run_pool(const void *parameters, const Work *work) {
    const PoolStep *step = parameters;
    PoolData data = {work_data(work, step->from), work_data(work, step->to),
                     work_data(work, step->indices), step->has_i32_indices};
    for (int64_t item = work->begin; item < work->end; item++) {
        step->function(&step->pooling, &data, item);
    }
    return ACL_SUCCESS;
}

/* Roughly, the elements of all the windows of one plane. */
static int64_t plane_taps(const Pooling *pooling) {
    int64_t taps = 1;
    for (const PoolAxis *axis = pooling->axes; axis < pooling->axes + POOL_AXES; axis++) {
        taps = saturating_mul(taps, axis->kernel > 0 ? saturating_mul(axis->kernel, axis->out)
                                                     : axis->in + axis->out);
    }
    return taps;
}

/* Declares `to`. `indices` is null, or contiguous int64 or int32. */
static Status plan_job(Plan *plan, const Windows *windows, PoolJob job, const Tensor *from,
                       const Tensor *indices, Tensor *to) {
    const Pooling *pooling = &windows->pooling;
    const Tensor *self = windows->self;
    bool forward = job == POOL_MAX || job == POOL_MEAN;
    TRY(require_shape(from, forward ? &self->shape : &windows->pooled));
    TRY(plan_output(plan, to, self->dtype, forward ? &windows->pooled : &self->shape));
    if (tensor_count(to) == 0) {
        return ACL_SUCCESS;
    }
    if (tensor_count(from) == 0) {
        return plan_copy(plan, INTEGER(0), to);
    }
    DType form =
        dtype_promote(self->dtype, dtype_category(self->dtype) == CATEGORY_INT ? DT_I64 : DT_F32);
    Tensor source, result;
    TRY(stage_input(plan, from, form, &source));
    TRY(stage_output(plan, to, form, &result));

    const PoolKernels *kernels = KERNELS(PoolKernels, pooling);
    PoolFunction *const *functions = form == DT_F32   ? kernels->f32
                                     : form == DT_F64 ? kernels->f64
                                                      : kernels->i64;
    PoolStep step = {functions[job],
                     *pooling,
                     source.place,
                     result.place,
                     indices != NULL ? indices->place : (Place){SLOT_CONSTANT, 0},
                     indices != NULL && indices->dtype == DT_I32};
    int64_t plane_items = forward ? pooling->axes[0].out * pooling->axes[1].out : 1;
    int64_t cost = saturating_mul(saturating_add(plane_taps(pooling) / plane_items, 8), 8);
    TRY(STEP(plan, run_pool, step, pooling->planes * plane_items, cost, READS(&source),
             WRITES(&result), job == POOL_MAX ? WRITES(indices) : READS(indices)));
    return plan_copy(plan, &result, to);
}

static DType index_dtype(const Tensor *indices) {
    return indices->dtype == DT_I32 ? DT_I32 : DT_I64;
}

Status plan_window_max(Plan *plan, const Windows *windows, Tensor *out, Tensor *indices) {
    if (indices == NULL) {
        return plan_job(plan, windows, POOL_MAX, windows->self, NULL, out);
    }
    if (indices->dtype == DT_I32 && pool_in_size(&windows->pooling) > INT32_MAX) {
        return INVALID("%s has dtype int32, too small for planes of %" PRId64
                       " elements; use int64",
                       indices->name, pool_in_size(&windows->pooling));
    }
    Tensor staged;
    TRY(plan_output(plan, indices, DT_I64, &windows->pooled));
    TRY(stage_output(plan, indices, index_dtype(indices), &staged));
    TRY(plan_job(plan, windows, POOL_MAX, windows->self, &staged, out));
    return plan_copy(plan, &staged, indices);
}

Status plan_window_mean(Plan *plan, const Windows *windows, Tensor *out) {
    return plan_job(plan, windows, POOL_MEAN, windows->self, NULL, out);
}

Status plan_window_max_backward(Plan *plan, const Windows *windows, const Tensor *grad_output,
                                const Tensor *indices, Tensor *grad_input) {
    Tensor positions = TEMPORARY;
    if (indices == NULL) {
        TRY(plan_window_max(plan, windows, &TEMPORARY, &positions));
    } else {
        TRY(require_shape(indices, &windows->pooled));
        TRY(stage_input(plan, indices, index_dtype(indices), &positions));
        positions.name = indices->name;
        TRY(plan_check_indices_in_place(plan, &positions, pool_in_size(&windows->pooling),
                                        NEGATIVES_FAULT));
    }
    return plan_job(plan, windows, POOL_MAX_BACKWARD, grad_output, &positions, grad_input);
}

Status plan_window_mean_backward(Plan *plan, const Windows *windows, const Tensor *grad_output,
                                 Tensor *grad_input) {
    return plan_job(plan, windows, POOL_MEAN_BACKWARD, grad_output, NULL, grad_input);
}

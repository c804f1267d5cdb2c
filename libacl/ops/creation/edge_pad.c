/* Along each axis the result is three runs, each an evenly spaced view of the input. */
#include "engines/map/map.h"
#include "engines/map/stage.h"
#include "engines/reduce/reduce.h"
#include "plan/arguments.h"
#include "plans_creation.h"
#include "tensor/view.h"

enum { RUNS = 3 };

/* Elements [at, at + count) of the result are those of the input from `first`, `step` apart. */
typedef struct Run {
    int64_t at, count, first, step;
} Run;

typedef struct Padding {
    Shape shape;
    int first_axis;
    Run runs[MAX_RANK][RUNS];
} Padding;

/* The part of `run` that negative widths leave. */
static Run cropped(Run run, int64_t length) {
    int64_t skipped = max_i64(-run.at, 0), at = run.at + skipped;
    return (Run){at, min_i64(run.count - skipped, length - at), run.first + skipped * run.step,
                 run.step};
}

static Status read_padding(Edge mode, int axes, const Tensor *self, IntArray widths,
                           Padding *padding) {
    TRY(require_rank(self, axes + 1, axes + 2));
    if (widths.count != 2 * (int64_t)axes) {
        return INVALID("padding is %s; give it %d widths", DIMS_TEXT(widths.values, widths.count),
                       2 * axes);
    }
    *padding = (Padding){.shape = self->shape, .first_axis = self->rank - axes};
    bool reflects = mode == EDGE_REFLECT;
    for (int64_t i = 0; i < axes; i++) {
        int axis = self->rank - 1 - (int)i;
        int64_t size = self->dims[axis], most = reflects ? size - 1 : MAX_TENSOR_BYTES;
        int64_t before = widths.values[2 * i], after = widths.values[2 * i + 1];
        if (size == 0 || max_i64(before, after) > most ||
            min_i64(before, after) < -MAX_TENSOR_BYTES || before + size + after < 1) {
            return INVALID("padding is %s, and self has the shape %s; give axis %d widths of at "
                           "most %" PRId64 ", and at least one element before and after padding",
                           DIMS_TEXT(widths.values, widths.count), SHAPE_TEXT(&self->shape), axis,
                           most);
        }
        int64_t length = padding->shape.dims[axis] = before + size + after, step = -reflects;
        Run *runs = padding->runs[axis];
        runs[0] = cropped((Run){0, before, reflects ? before : 0, step}, length);
        runs[1] = cropped((Run){before, size, 0, 1}, length);
        runs[2] = cropped((Run){before + size, after, size - 1 + step, step}, length);
    }
    return ACL_SUCCESS;
}

/* Pairs a view of the input with the part of the result that is made of it. */
typedef Status RunsPlan(Plan *plan, Tensor *inner, Tensor *padded);

static Status copy_runs(Plan *plan, Tensor *inner, Tensor *padded) {
    return plan_copy(plan, inner, padded);
}

static Status add_runs_back(Plan *plan, Tensor *inner, Tensor *padded) {
    Tensor sums = view_unexpand(inner), terms = *padded;
    unsigned repeated = 0;
    for (int axis = 0; axis < sums.rank; axis++) {
        repeated |= sums.dims[axis] != padded->dims[axis] ? AXIS(axis) : 0;
    }
    if (repeated != 0) {
        terms = TEMPORARY_OF(sums.dtype);
        TRY(plan_sum_axes(plan, padded, repeated, true, &terms));
    }
    return MAP(plan, add, &sums, &sums, &terms);
}

// NOLINTNEXTLINE(misc-no-recursion): one level an axis
static Status plan_runs(Plan *plan, RunsPlan *pair, const Padding *padding, int axis, Tensor inner,
                        Tensor padded) {
    if (axis == inner.rank) {
        return pair(plan, &inner, &padded);
    }
    for (const Run *run = padding->runs[axis]; run < padding->runs[axis] + RUNS; run++) {
        if (run->count > 0) {
            TRY(plan_runs(plan, pair, padding, axis + 1,
                          view_slice(&inner, axis, run->first, run->count, run->step),
                          view_slice(&padded, axis, run->at, run->count, 1)));
        }
    }
    return ACL_SUCCESS;
}

Status plan_edge_pad(Plan *plan, const EdgePadArguments *args) {
    Padding read;
    TRY(read_padding(args->edge, args->axes, args->self, args->padding, &read));
    TRY(plan_output(plan, args->out, args->self->dtype, &read.shape));
    return plan_runs(plan, copy_runs, &read, read.first_axis, *args->self, *args->out);
}

Status plan_edge_pad_backward(Plan *plan, const EdgePadBackwardArguments *args) {
    const Tensor *grad = args->grad_output;
    Padding read;
    TRY(read_padding(args->edge, args->axes, args->self, args->padding, &read));
    TRY(require_shape(grad, &read.shape));
    TRY(plan_output(plan, args->grad_input, grad->dtype, &args->self->shape));
    if (tensor_count(args->self) == 0) {
        return ACL_SUCCESS;
    }
    Tensor sums;
    TRY(stage_output(plan, args->grad_input, dtype_promote(grad->dtype, DT_F32), &sums));
    TRY(plan_copy(plan, INTEGER(0), &sums));
    TRY(plan_runs(plan, add_runs_back, &read, read.first_axis, sums, *grad));
    return plan_copy(plan, &sums, args->grad_input);
}

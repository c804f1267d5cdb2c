/* Along each axis the result is three runs, each an evenly spaced view of the input. */
#include "ops/creation/edge_pad.h"

#include "ops/arguments.h"
#include "ops/copy.h"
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

static Status read_padding(EdgeMode mode, int axes, const Tensor *self, IntArray widths,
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

// NOLINTNEXTLINE(misc-no-recursion): one level an axis
static Status plan_runs(Plan *plan, const Padding *padding, int axis, Tensor from, Tensor to) {
    if (axis == from.rank) {
        return plan_copy(plan, &from, &to);
    }
    for (const Run *run = padding->runs[axis]; run < padding->runs[axis] + RUNS; run++) {
        if (run->count > 0) {
            TRY(plan_runs(plan, padding, axis + 1,
                          view_slice(&from, axis, run->first, run->count, run->step),
                          view_slice(&to, axis, run->at, run->count, 1)));
        }
    }
    return ACL_SUCCESS;
}

Status plan_edge_pad(Plan *plan, EdgeMode mode, int axes, const Tensor *self, IntArray padding,
                     Tensor *out) {
    Padding read;
    TRY(read_padding(mode, axes, self, padding, &read));
    TRY(plan_output(plan, out, self->dtype, &read.shape));
    return plan_runs(plan, &read, read.first_axis, *self, *out);
}

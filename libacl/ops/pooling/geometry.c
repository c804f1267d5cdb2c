/* Checks a pool's arguments, and finds its windows. */
#include "ops/pooling/windows.h"
#include "plan/arguments.h"

/* Every axis starts as one that is not pooled. */
static Status begin_windows(const Tensor *self, int axes, Windows *windows) {
    TRY(require_rank(self, axes + 1, axes + 2));
    *windows = (Windows){.self = self, .pooled = self->shape};
    windows->pooling.planes = shape_product(&self->shape, 0, self->rank - axes);
    for (int axis = 0; axis < POOL_AXES; axis++) {
        int64_t in = axis < POOL_AXES - axes ? 1 : self->dims[self->rank - POOL_AXES + axis];
        if (in == 0) {
            return INVALID("%s has the shape %s; give each pooled axis at least one element",
                           self->name, SHAPE_TEXT(&self->shape));
        }
        windows->pooling.axes[axis] =
            (PoolAxis){.in = in, .out = in, .kernel = 1, .stride = 1, .dilation = 1};
    }
    return ACL_SUCCESS;
}

static Status finish_windows(int axes, Windows *windows) {
    Shape *pooled = &windows->pooled;
    for (int back = 1; back <= axes; back++) {
        pooled->dims[pooled->rank - back] = windows->pooling.axes[POOL_AXES - back].out;
    }
    return dims_validate(pooled->dims, (uint64_t)pooled->rank, sizeof(double), "the result");
}

/* An empty list leaves `value` as it is. */
static Status read_entry(IntArray list, const char *name, int axes, int index, int64_t lowest,
                         int64_t *value) {
    if (list.count > 0) {
        *value = list.values[min_i64(index, list.count - 1)];
    }
    if ((list.count > 1 && list.count != axes) || *value < lowest || *value > INT32_MAX) {
        return INVALID("%s is %s; give it 1 or %d entries, each from %" PRId64 " to %d", name,
                       DIMS_TEXT(list.values, list.count), axes, lowest, INT32_MAX);
    }
    return ACL_SUCCESS;
}

static Status read_axis_windows(const Window *window, int axes, int index, PoolAxis *axis) {
    axis->kernel = 0;
    TRY(read_entry(window->kernel, "kernelSize", axes, index, 1, &axis->kernel));
    axis->stride = axis->kernel;
    TRY(read_entry(window->stride, "stride", axes, index, 1, &axis->stride));
    const bool has_two_ends = window->padding_after != NULL;
    const int64_t least = has_two_ends ? 1 - axis->stride : 0;
    TRY(read_entry(window->padding, "padding", axes, index, least, &axis->padding));
    TRY(read_entry(window->dilation, "dilation", axes, index, 1, &axis->dilation));
    if (has_two_ends) {
        int64_t after = window->padding_after[index];
        if (axis->padding >= axis->kernel || after >= axis->kernel || after < least) {
            return INVALID_ARGUMENT("pads",
                                    "has the widths %" PRId64 " and %" PRId64
                                    " for a window of %" PRId64 "; pad by 0 to %" PRId64,
                                    axis->padding, after, axis->kernel, axis->kernel - 1);
        }
        axis->surplus = after - axis->padding;
    } else if (axis->padding > axis->kernel / 2) {
        return INVALID("padding is %" PRId64 " and kernelSize is %" PRId64
                       "; pad by at most half the kernel",
                       axis->padding, axis->kernel);
    }
    int64_t reach = (axis->kernel - 1) * axis->dilation + 1;
    int64_t padded = axis->in + 2 * axis->padding + axis->surplus;
    int64_t room = padded - reach + (window->ceil_mode ? axis->stride - 1 : 0);
    axis->out = room / axis->stride + 1;
    axis->out -= window->ceil_mode && (axis->out - 1) * axis->stride >= axis->in + axis->padding;

    /* A dilated window that starts in the padding may step over the whole axis. */
    bool fits = room >= 0 && axis->in + min_i64(axis->padding, axis->padding + axis->surplus) > 0;
    for (int64_t at = 0; fits && axis->dilation > axis->in && at < axis->out; at++) {
        fits = pool_span(axis, at).first < axis->in;
    }
    return fits ? ACL_SUCCESS
                : INVALID("kernelSize is %" PRId64 " and dilation is %" PRId64 ", too wide for an "
                          "axis of length %" PRId64 "; use a smaller window",
                          axis->kernel, axis->dilation, axis->in);
}

Status read_windows(const Tensor *self, int axes, const Window *window, Windows *windows) {
    TRY(begin_windows(self, axes, windows));
    for (int i = 0; i < axes; i++) {
        TRY(read_axis_windows(window, axes, i, &windows->pooling.axes[POOL_AXES - axes + i]));
    }
    return finish_windows(axes, windows);
}

Status read_adaptive_windows(const Tensor *self, int axes, IntArray sizes, Windows *windows) {
    TRY(begin_windows(self, axes, windows));
    for (int i = 0; i < axes; i++) {
        PoolAxis *axis = &windows->pooling.axes[POOL_AXES - axes + i];
        int64_t most = INT64_MAX / max_i64(axis->in, 1);
        if (sizes.count != axes || sizes.values[i] < 0 || sizes.values[i] > most) {
            return INVALID("outputSize is %s; give it %d entries, each from 0 to %" PRId64,
                           DIMS_TEXT(sizes.values, sizes.count), axes, most);
        }
        axis->kernel = 0;
        axis->out = sizes.values[i];
    }
    return finish_windows(axes, windows);
}

Status read_windows_like(const Tensor *self, int axes, const Tensor *pooled, Windows *windows) {
    TRY(require_rank(pooled, axes + 1, axes + 2));
    IntArray sizes = {pooled->dims + pooled->rank - axes, axes};
    return read_adaptive_windows(self, axes, sizes, windows);
}

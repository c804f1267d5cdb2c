/* The plans of single.toml. */
#include "engines/map/copy.h"
#include "ops/pooling/windows.h"
#include "plan/arguments.h"
#include "plans_pooling.h"
#include "tensor/layout.h"
#include "tensor/view.h"

#include <strings.h>

/* Clients give a single image a batch axis in some operands and not in others. */
static Status read_images(const Tensor *tensor, Tensor *images) {
    TRY(require_rank(tensor, 3, 4));
    if (format_moves_channels(tensor->format)) {
        return FAIL(ACL_ERROR_FORMAT_NOT_MATCH, "%s has the format %s; use NCHW", tensor->name,
                    format_name(tensor->format));
    }
    *images = tensor->rank == 3 ? view_unsqueeze(tensor, 0) : *tensor;
    return ACL_SUCCESS;
}

static Status read_pair(IntArray list, const char *name, IntArray *pair) {
    if (list.count != 4 || list.values[0] != 1 || list.values[3] != 1) {
        return INVALID_ARGUMENT(name, "is %s; give [1, height, width, 1]",
                                DIMS_TEXT(list.values, list.count));
    }
    *pair = (IntArray){list.values + 1, 2};
    return ACL_SUCCESS;
}

static Status read_max_windows(const SinglePoolArguments *args, Tensor *x, Windows *windows) {
    Window window = {.ceil_mode = args->ceil_mode};
    TRY(read_images(args->x, x));
    TRY(read_pair(args->ksize, "ksize", &window.kernel));
    TRY(read_pair(args->strides, "strides", &window.stride));
    TRY(read_pair(args->pads, "pads", &window.padding));
    TRY(read_pair(args->dilation, "dilation", &window.dilation));
    return read_windows(x, 2, &window, windows);
}

Status plan_single_max_pool(Plan *plan, const SinglePoolArguments *args) {
    Tensor x, y;
    Windows windows;
    TRY(read_max_windows(args, &x, &windows));
    TRY(read_images(args->y, &y));
    TRY(plan_window_max(plan, &windows, &y, NULL));
    return plan_copy(plan, INTEGER(0), args->argmax);
}

Status plan_single_max_pool_grad(Plan *plan, const SinglePoolArguments *args) {
    Tensor x, grad, y;
    Windows windows;
    TRY(read_max_windows(args, &x, &windows));
    TRY(read_images(args->grad, &grad));
    TRY(read_images(args->y, &y));
    return plan_window_max_backward(plan, &windows, &grad, NULL, &y);
}

static Status require_word(const char *given, const char *supported, const char *name) {
    return strcasecmp(given, supported) == 0
               ? ACL_SUCCESS
               : INVALID_ARGUMENT(name, "is \"%.40s\"; use %s", given, supported);
}

/* Leaves the entries for the pooled axes. */
static Status keep_pooled(IntArray list, const char *name, int axes, IntArray *kept) {
    bool is_valid = list.count == 2 + axes && list.values[0] == 1 && list.values[1] == 1;
    for (int i = 2; is_valid && i < list.count; i++) {
        is_valid = list.values[i] >= 1 && list.values[i] <= INT32_MAX;
    }
    if (!is_valid) {
        return INVALID_ARGUMENT(name, "is %s; give [1, 1, %s%swidth], each from 1 to %d",
                                DIMS_TEXT(list.values, list.count), axes > 2 ? "depth, " : "",
                                axes > 1 ? "height, " : "", INT32_MAX);
    }
    *kept = (IntArray){list.values + 2, axes};
    return ACL_SUCCESS;
}

static Status read_padding(const SinglePoolArguments *args, const Tensor *x, const Window *window,
                           int64_t before[POOL_AXES], int64_t after[POOL_AXES]) {
    const char *mode = args->padding_mode;
    const IntArray pads = args->pads;
    const int64_t axes = window->kernel.count;
    bool is_given = strcasecmp(mode, "CALCULATED") == 0, is_same = strcasecmp(mode, "SAME") == 0;
    if (!is_given && !is_same && strcasecmp(mode, "VALID") != 0) {
        return INVALID_ARGUMENT("padding_mode", "is \"%.40s\"; use CALCULATED, SAME or VALID",
                                mode);
    }
    if (is_given && pads.count != 2 * axes) {
        return INVALID_ARGUMENT("pads", "is %s; give [%s%sleft, right]",
                                DIMS_TEXT(pads.values, pads.count), axes > 2 ? "front, back, " : "",
                                axes > 1 ? "top, bottom, " : "");
    }
    for (int64_t i = 0; i < axes; i++) {
        int64_t rest = (x->dims[2 + i] - 1) % window->stride.values[i];
        int64_t total = is_same ? max_i64(window->kernel.values[i] - 1 - rest, 0) : 0;
        before[i] = is_given ? pads.values[2 * i] : total / 2;
        after[i] = is_given ? pads.values[2 * i + 1] : total - total / 2;
    }
    return ACL_SUCCESS;
}

/* `x` has a batch axis and a channel axis. */
static Status read_padded_windows(const SinglePoolArguments *args, const Tensor *x,
                                  Windows *windows) {
    const int axes = x->rank - 2;
    TRY(require_word(args->data_format, "NCHW", "data_format"));
    if (args->global_pooling) {
        TRY(read_adaptive_windows(x, axes, (IntArray){(const int64_t[]){1, 1, 1}, axes}, windows));
    } else {
        int64_t before[POOL_AXES], after[POOL_AXES];
        Window window = {
            .padding = {before, axes}, .ceil_mode = args->ceil_mode, .padding_after = after};
        TRY(keep_pooled(args->ksize, "ksize", axes, &window.kernel));
        TRY(keep_pooled(args->strides, "strides", axes, &window.stride));
        TRY(read_padding(args, x, &window, before, after));
        TRY(read_windows(x, axes, &window, windows));
    }
    windows->pooling.counts_padding = !args->exclusive;
    windows->pooling.divisor = args->divisor_override;
    return ACL_SUCCESS;
}

/* Images, unless ksize and the tensor agree on one or three pooled axes. */
static Status read_batch(const SinglePoolArguments *args, const Tensor *tensor, Tensor *batch) {
    *batch = *tensor;
    bool is_other = (tensor->rank == 3 || tensor->rank == 5) && args->ksize.count == tensor->rank;
    return is_other && !format_moves_channels(tensor->format) ? ACL_SUCCESS
                                                              : read_images(tensor, batch);
}

Status plan_single_padded_pool(Plan *plan, const SinglePoolArguments *args) {
    Tensor x, y;
    Windows windows;
    TRY(read_batch(args, args->x, &x));
    TRY(read_batch(args, args->y, &y));
    TRY(read_padded_windows(args, &x, &windows));
    return args->takes_maximum ? plan_window_max(plan, &windows, &y, NULL)
                               : plan_window_mean(plan, &windows, &y);
}

/* `y` has the shape of the pool's input, and stands in for it. */
static Status read_gradients(const SinglePoolArguments *args, Tensor *grad, Tensor *y) {
    Shape shape;
    TRY(read_images(args->grad, grad));
    TRY(read_images(args->y, y));
    TRY(read_shape(args->orig_input_shape, y->dtype, "orig_input_shape", &shape));
    return shape_equal(&shape, &y->shape) ? ACL_SUCCESS : require_shape(args->y, &shape);
}

Status plan_single_avg_pool_grad(Plan *plan, const SinglePoolArguments *args) {
    Tensor grad, y;
    Windows windows;
    TRY(read_gradients(args, &grad, &y));
    TRY(read_padded_windows(args, &y, &windows));
    return plan_window_mean_backward(plan, &windows, &grad, &y);
}

Status plan_single_adaptive_pool_grad(Plan *plan, const SinglePoolArguments *args) {
    Tensor grad, y;
    Windows windows;
    TRY(read_gradients(args, &grad, &y));
    TRY(read_windows_like(&y, 2, &grad, &windows));
    return plan_window_mean_backward(plan, &windows, &grad, &y);
}

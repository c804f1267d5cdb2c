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

/* The height and the width are at `first`, among four entries whose others are 1. */
static Status read_pair(IntArray list, const char *name, int first, IntArray *pair) {
    if (list.count != 4 || list.values[0] != 1 || list.values[first == 1 ? 3 : 1] != 1) {
        return INVALID_ARGUMENT(name, "is %s; give %s", DIMS_TEXT(list.values, list.count),
                                first == 1 ? "[1, height, width, 1]" : "[1, 1, height, width]");
    }
    *pair = (IntArray){list.values + first, 2};
    return ACL_SUCCESS;
}

static Status read_max_windows(const SinglePoolArguments *args, Tensor *x, Windows *windows) {
    Window window = {.ceil_mode = args->ceil_mode};
    TRY(read_images(args->x, x));
    TRY(read_pair(args->ksize, "ksize", 1, &window.kernel));
    TRY(read_pair(args->strides, "strides", 1, &window.stride));
    TRY(read_pair(args->pads, "pads", 1, &window.padding));
    TRY(read_pair(args->dilation, "dilation", 1, &window.dilation));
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

static Status read_avg_windows(const SinglePoolArguments *args, const Tensor *x, Windows *windows) {
    IntArray pads = args->pads;
    TRY(require_word(args->padding_mode, "CALCULATED", "padding_mode"));
    TRY(require_word(args->data_format, "NCHW", "data_format"));
    TRY(require_supported(args->global_pooling, 0, "global_pooling"));
    if (pads.count != 4) {
        return INVALID_ARGUMENT("pads", "is %s; give [top, bottom, left, right]",
                                DIMS_TEXT(pads.values, pads.count));
    }
    const int64_t before[] = {pads.values[0], pads.values[2]};
    Window window = {.padding = {before, 2}, .ceil_mode = args->ceil_mode};
    TRY(read_pair(args->ksize, "ksize", 2, &window.kernel));
    TRY(read_pair(args->strides, "strides", 2, &window.stride));
    TRY(read_windows(x, 2, &window, windows));
    for (int i = 0; i < 2; i++) {
        const PoolAxis *axis = &windows->pooling.axes[POOL_AXES - 2 + i];
        int64_t after = pads.values[2 * i + 1];
        int64_t reached = (axis->out - 1) * axis->stride + axis->kernel - axis->padding - axis->in;
        if (after != before[i] && !(args->ceil_mode && after == reached && after < before[i])) {
            return INVALID_ARGUMENT("pads", "is %s; give both ends of an axis the same width",
                                    DIMS_TEXT(pads.values, pads.count));
        }
    }
    windows->pooling.counts_padding = !args->exclusive;
    windows->pooling.divisor = args->divisor_override;
    return ACL_SUCCESS;
}

Status plan_single_avg_pool(Plan *plan, const SinglePoolArguments *args) {
    Tensor x, y;
    Windows windows;
    TRY(read_images(args->x, &x));
    TRY(read_images(args->y, &y));
    TRY(read_avg_windows(args, &x, &windows));
    return plan_window_mean(plan, &windows, &y);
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
    TRY(read_avg_windows(args, &y, &windows));
    return plan_window_mean_backward(plan, &windows, &grad, &y);
}

Status plan_single_adaptive_pool_grad(Plan *plan, const SinglePoolArguments *args) {
    Tensor grad, y;
    Windows windows;
    TRY(read_gradients(args, &grad, &y));
    TRY(read_windows_like(&y, 2, &grad, &windows));
    return plan_window_mean_backward(plan, &windows, &grad, &y);
}

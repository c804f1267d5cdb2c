#include "ops/pooling/pools.h"

Status read_pool_windows(const PoolingArguments *args, Windows *windows) {
    Window window = {args->kernel_size, args->stride,         args->padding,
                     args->dilation,    args->ceil_mode != 0, NULL};
    return read_windows(args->self, args->axes, &window, windows);
}

Status plan_max_pool(Plan *plan, const PoolingArguments *args) {
    Windows windows;
    TRY(read_pool_windows(args, &windows));
    return plan_window_max(plan, &windows, args->out, args->indices);
}

Status plan_max_pool_backward(Plan *plan, const PoolingArguments *args) {
    Windows windows;
    TRY(read_pool_windows(args, &windows));
    return plan_window_max_backward(plan, &windows, args->grad_output, args->indices,
                                    args->grad_input);
}

/* No client shows which side each of four widths is for, nor what another `auto_pad` means. */
Status plan_plain_max_pool(Plan *plan, const PoolingArguments *args) {
    if (args->auto_pad != 0) {
        return INVALID("autoPad is %" PRId64 "; use 0, and give the widths in pads",
                       args->auto_pad);
    }
    PoolingArguments plain = *args;
    const int64_t *pads = args->padding.values;
    if (args->padding.count == 4) {
        if (pads[1] != pads[0] || pads[2] != pads[0] || pads[3] != pads[0]) {
            return INVALID("pads is %s; give four equal widths, or one for each axis",
                           DIMS_TEXT(pads, 4));
        }
        plain.padding.count = 1;
    }
    return plan_max_pool(plan, &plain);
}

static Status read_mean_windows(const PoolingArguments *args, Windows *windows) {
    TRY(read_pool_windows(args, windows));
    windows->pooling.counts_padding = args->count_include_pad;
    windows->pooling.divisor = args->divisor_override;
    return ACL_SUCCESS;
}

Status plan_avg_pool(Plan *plan, const PoolingArguments *args) {
    Windows windows;
    TRY(read_mean_windows(args, &windows));
    return plan_window_mean(plan, &windows, args->out);
}

Status plan_avg_pool_backward(Plan *plan, const PoolingArguments *args) {
    Windows windows;
    TRY(read_mean_windows(args, &windows));
    return plan_window_mean_backward(plan, &windows, args->grad_output, args->grad_input);
}

/* This and the next take maxima if there are indices, and otherwise means. */
Status plan_adaptive_pool(Plan *plan, const PoolingArguments *args) {
    Windows windows;
    TRY(read_adaptive_windows(args->self, args->axes, args->output_size, &windows));
    return args->indices != NULL ? plan_window_max(plan, &windows, args->out, args->indices)
                                 : plan_window_mean(plan, &windows, args->out);
}

Status plan_adaptive_pool_backward(Plan *plan, const PoolingArguments *args) {
    Windows windows;
    const Tensor *grad = args->grad_output;
    TRY(read_windows_like(args->self, args->axes, grad, &windows));
    return args->indices != NULL
               ? plan_window_max_backward(plan, &windows, grad, args->indices, args->grad_input)
               : plan_window_mean_backward(plan, &windows, grad, args->grad_input);
}

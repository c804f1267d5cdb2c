#include "ops/pooling/pools.h"

Status plan_max_pool(Plan *plan, int axes, const Tensor *self, Window window, Tensor *out,
                     Tensor *indices) {
    Windows windows;
    TRY(read_windows(self, axes, &window, &windows));
    return plan_window_max(plan, &windows, out, indices);
}

Status plan_max_pool_backward(Plan *plan, int axes, const Tensor *grad_output, const Tensor *self,
                              const Tensor *indices, Window window, Tensor *grad_input) {
    Windows windows;
    TRY(read_windows(self, axes, &window, &windows));
    return plan_window_max_backward(plan, &windows, grad_output, indices, grad_input);
}

/* No client shows which side each of four widths is for, nor what another `auto_pad` means. */
Status plan_plain_max_pool(Plan *plan, const Tensor *self, int64_t auto_pad, Window window,
                           Tensor *out) {
    if (auto_pad != 0) {
        return INVALID("autoPad is %" PRId64 "; use 0, and give the widths in pads", auto_pad);
    }
    const int64_t *pads = window.padding.values;
    if (window.padding.count == 4) {
        if (pads[1] != pads[0] || pads[2] != pads[0] || pads[3] != pads[0]) {
            return INVALID("pads is %s; give four equal widths, or one for each axis",
                           DIMS_TEXT(pads, 4));
        }
        window.padding.count = 1;
    }
    return plan_max_pool(plan, 2, self, window, out, NULL);
}

static Status read_mean_windows(const Tensor *self, int axes, Window window, bool counts_padding,
                                int64_t divisor, Windows *windows) {
    TRY(read_windows(self, axes, &window, windows));
    windows->pooling.counts_padding = counts_padding;
    windows->pooling.divisor = divisor;
    return ACL_SUCCESS;
}

Status plan_avg_pool(Plan *plan, int axes, const Tensor *self, Window window, bool counts_padding,
                     int64_t divisor, Tensor *out) {
    Windows windows;
    TRY(read_mean_windows(self, axes, window, counts_padding, divisor, &windows));
    return plan_window_mean(plan, &windows, out);
}

Status plan_avg_pool_backward(Plan *plan, int axes, const Tensor *grad_output, const Tensor *self,
                              Window window, bool counts_padding, int64_t divisor,
                              Tensor *grad_input) {
    Windows windows;
    TRY(read_mean_windows(self, axes, window, counts_padding, divisor, &windows));
    return plan_window_mean_backward(plan, &windows, grad_output, grad_input);
}

Status plan_adaptive_pool(Plan *plan, int axes, const Tensor *self, IntArray sizes, Tensor *out,
                          Tensor *indices) {
    Windows windows;
    TRY(read_adaptive_windows(self, axes, sizes, &windows));
    return indices != NULL ? plan_window_max(plan, &windows, out, indices)
                           : plan_window_mean(plan, &windows, out);
}

Status plan_adaptive_pool_backward(Plan *plan, int axes, const Tensor *grad_output,
                                   const Tensor *self, const Tensor *indices, Tensor *grad_input) {
    Windows windows;
    TRY(read_windows_like(self, axes, grad_output, &windows));
    return indices != NULL
               ? plan_window_max_backward(plan, &windows, grad_output, indices, grad_input)
               : plan_window_mean_backward(plan, &windows, grad_output, grad_input);
}

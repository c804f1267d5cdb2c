/* The pooling engine, for the last one to three axes of a tensor. */
#pragma once

#include "ops/pooling/kernels.h"
#include "plan/plan.h"

/* As clients give it. A list has one entry, or one for each axis. An empty stride is the kernel's
 * size, and an empty padding or dilation is none. */
typedef struct Window {
    IntArray kernel, stride, padding, dilation;
    bool ceil_mode;

    /* Null, or a width for each axis. `padding` is then only that before the axis, and
     * either may be negative, to skip less than a stride. */
    const int64_t *padding_after;
} Window;

typedef struct Windows {
    Pooling pooling;
    const Tensor *self;
    Shape pooled;
} Windows;

/* `self` has a channel axis, perhaps after a batch axis, and then `axes` more. */
Status read_windows(const Tensor *self, int axes, const Window *window, Windows *windows);
Status read_adaptive_windows(const Tensor *self, int axes, IntArray sizes, Windows *windows);

/* The same, with the sizes of the last axes of `pooled`. */
Status read_windows_like(const Tensor *self, int axes, const Tensor *pooled, Windows *windows);

/* `indices` may be null. */
Status plan_window_max(Plan *plan, const Windows *windows, Tensor *out, Tensor *indices);
Status plan_window_mean(Plan *plan, const Windows *windows, Tensor *out);

/* With null `indices`, the maxima are found again. */
Status plan_window_max_backward(Plan *plan, const Windows *windows, const Tensor *grad_output,
                                const Tensor *indices, Tensor *grad_input);
Status plan_window_mean_backward(Plan *plan, const Windows *windows, const Tensor *grad_output,
                                 Tensor *grad_input);

/* The plans that ops/pooling/spec.toml names. `axes` is the number of pooled axes. */
#pragma once

#include "ops/pooling/windows.h"

#define MAX_WINDOW(kernel, stride, padding, dilation, ceil_mode) \
    ((Window){(kernel), (stride), (padding), (dilation), (ceil_mode)})
#define MEAN_WINDOW(kernel, stride, padding, ceil_mode) \
    MAX_WINDOW(kernel, stride, padding, (IntArray){0}, ceil_mode)

Status plan_max_pool(Plan *plan, int axes, const Tensor *self, Window window, Tensor *out,
                     Tensor *indices);
Status plan_max_pool_backward(Plan *plan, int axes, const Tensor *grad_output, const Tensor *self,
                              const Tensor *indices, Window window, Tensor *grad_input);
Status plan_plain_max_pool(Plan *plan, const Tensor *self, int64_t auto_pad, Window window,
                           Tensor *out);
Status plan_masked_max_pool(Plan *plan, const Tensor *self, Window window, Tensor *out,
                            Tensor *mask);
Status plan_masked_max_pool_backward(Plan *plan, const Tensor *grad_output, const Tensor *self,
                                     const Tensor *mask, Window window, Tensor *grad_input);
Status plan_avg_pool(Plan *plan, int axes, const Tensor *self, Window window, bool counts_padding,
                     int64_t divisor, Tensor *out);
Status plan_avg_pool_backward(Plan *plan, int axes, const Tensor *grad_output, const Tensor *self,
                              Window window, bool counts_padding, int64_t divisor,
                              Tensor *grad_input);

/* These take maxima if there are `indices`, and otherwise means. */
Status plan_adaptive_pool(Plan *plan, int axes, const Tensor *self, IntArray sizes, Tensor *out,
                          Tensor *indices);
Status plan_adaptive_pool_backward(Plan *plan, int axes, const Tensor *grad_output,
                                   const Tensor *self, const Tensor *indices, Tensor *grad_input);

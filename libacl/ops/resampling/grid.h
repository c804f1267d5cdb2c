/* Sampling of images at the points of a grid. */
#pragma once

#include "plan/plan.h"

typedef struct GridOptions {
    int axes;
    int64_t mode, padding;
    bool aligns_corners;
} GridOptions;

#define GRID_OPTIONS(...) ((GridOptions){__VA_ARGS__})

Status plan_grid_sample(Plan *plan, GridOptions options, const Tensor *input, const Tensor *grid,
                        Tensor *out);

Status plan_grid_sample_backward(Plan *plan, GridOptions options, const Tensor *grad,
                                 const Tensor *input, const Tensor *grid, BoolArray mask,
                                 Tensor *grad_input, Tensor *grad_grid);

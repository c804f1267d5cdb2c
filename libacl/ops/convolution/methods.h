/* The ways in which correlate.c does its work. No tensor here is empty. */
#pragma once

#include "ops/convolution/inside.h"
#include "ops/convolution/window.h"
#include "plan/plan.h"

typedef struct Method {
    /* Gives images the layout that the others need, or read fastest. Null if any will do. */
    Status (*stage)(Plan *plan, const Tensor *images, const Tensor *filter, Tensor *staged);

    /* As in correlate.h, with `x` staged. */
    Status (*correlate)(Plan *plan, const Window *window, const Tensor *x, const Tensor *filter,
                        const Tensor *bias, Tensor *y);
    Status (*filter_gradient)(Plan *plan, const Window *window, const Tensor *x, const Tensor *y,
                              Tensor *filter);

    /* If null, each phase is correlated by itself. */
    Status (*spread)(Plan *plan, const Window *window, const Tensor *y, const Tensor *filter,
                     const Tensor *bias, Tensor *x);
} Method;

extern const Method by_products;
extern const Method by_channels; /* for groups of one channel */
extern const Method by_integers; /* for operands that are all int64; it has no gradient */

/* Quicker for the operands that suit them. Planes and sweeps are for groups of one channel.
 * Winograd's method has no filter gradient, and folds only spread. */
extern const Method by_folds, by_planes, by_sweeps, by_winograd;
bool suits_folds(const Window *window, const Tensor *y, const Tensor *filter, const Tensor *x);
bool suits_planes(const Window *window, bool spreads, const Tensor *input, const Tensor *filter,
                  const Tensor *results);
bool suits_sweeps(const Window *window, bool spreads, const Tensor *input, const Tensor *filter,
                  const Tensor *results);
bool suits_winograd(const Window *window, const Tensor *x, const Tensor *filter, const Tensor *y);

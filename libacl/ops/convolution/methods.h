/* The ways in which correlate.c does its work. No tensor here is empty. */
#pragma once

#include "ops/convolution/window.h"
#include "plan/plan.h"

typedef struct Method {
    /* Gives images the layout that the other two need, or read fastest. */
    Status (*stage)(Plan *plan, const Tensor *images, const Tensor *filter, Tensor *staged);

    /* As in correlate.h, with `x` staged. */
    Status (*correlate)(Plan *plan, const Window *window, const Tensor *x, const Tensor *filter,
                        const Tensor *bias, Tensor *y);
    Status (*filter_gradient)(Plan *plan, const Window *window, const Tensor *x, const Tensor *y,
                              Tensor *filter);
} Method;

extern const Method by_products;
extern const Method by_channels; /* for groups of one channel */
extern const Method by_integers; /* for operands that are all int64; it has no gradient */

/* The indices [first, end), below `count`, for which origin + index * step is in [0, size). */
typedef struct Inside {
    int64_t first, end;
} Inside;

static inline Inside indices_inside(int64_t origin, int64_t step, int64_t count, int64_t size) {
    if (step < 0) {
        origin = size - 1 - origin;
        step = -step;
    }
    int64_t first = origin >= 0 ? 0 : step == 1 ? -origin : ceil_div(-origin, step);
    int64_t end = origin + (count - 1) * step < size ? count
                  : origin >= size                   ? 0
                  : step == 1                        ? size - origin
                                                     : ceil_div(size - origin, step);
    return first < end ? (Inside){first, end} : (Inside){0, 0};
}

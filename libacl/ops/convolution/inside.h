/* Which taps or positions miss the padding. */
#pragma once

#include "base/util.h"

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

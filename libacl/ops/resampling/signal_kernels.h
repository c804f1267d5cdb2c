/* Resizes a few long rows of float32, with positions that are worked out on the way. */
#pragma once

#include "cpu/dispatch.h"

#include <stdbool.h>
#include <stdint.h>

enum { LONGEST_SIGNAL = 1 << 30 };

typedef struct SignalResize {
    int64_t rows, in, out; /* `in` is at most LONGEST_SIGNAL */
    double spacing;        /* of the results, in elements of the input */
    double shift;          /* where in an element its position is measured: 0 or 0.5 */
    bool is_nearest;       /* and otherwise linear; only backward */
    bool is_backward;      /* takes `out` elements to `in` */
} SignalResize;

typedef struct SignalKernels {
    void (*resize)(const SignalResize *resize, const void *from, void *to);
} SignalKernels;

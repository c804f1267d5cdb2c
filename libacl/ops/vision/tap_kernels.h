/* Weighted sums of the pixels of a float32 image whose channels are last. */
#pragma once

#include "cpu/dispatch.h"
#include "plan/unaligned.h"

#include <stdint.h>

/* A row or a column. */
typedef struct Tap {
    int64_t offset; /* in elements */
    float weight;
} Tap;

/* Every row with every column, by the product of their weights. */
typedef struct Taps {
    const Tap *rows, *columns;
    int64_t row_count, column_count, channels;
} Taps;

typedef struct TapKernels {
    void (*gather)(const Taps *taps, const LooseF32 *image, LooseF32 *pixel);

    /* Adds to the image: the transpose of gather. */
    void (*scatter)(const Taps *taps, const LooseF32 *pixel, LooseF32 *image);

    /* The product of `pixel` and what gather would give. */
    float (*dot)(const Taps *taps, const LooseF32 *image, const LooseF32 *pixel);
} TapKernels;

#define TAP_KERNELS() KERNELS(TapKernels, tap_kernels)

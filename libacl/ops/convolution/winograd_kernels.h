/* The transforms of Winograd's F(2 x 2, 3 x 3), between sheets (lanes.h) and the operands of its
 * sixteen products. Strides count floats. */
#pragma once

#include "cpu/dispatch.h"

#include <stdbool.h>
#include <stdint.h>

enum { WINOGRAD_POINTS = 16 };

/* One vector's columns in sixteen matrices, which are `point` apart. */
typedef struct Points {
    float *data;
    int64_t point, row;
} Points;

typedef struct WinogradKernels {
    /* From a sheet of 2 * down + 2 rows and 2 * across + 2 columns, to a row for each tile. */
    void (*input)(const float *sheet, int64_t down, int64_t across, Points to);

    /* From `count` filters that are `next` apart, with taps `tap` apart, to a row for each. */
    void (*filters)(const float *from, int64_t count, int64_t next, int64_t tap, Points to);

    /* From a row for each tile, to a sheet of `rows` x `columns`. False if a result is not finite.
     */
    bool (*output)(Points from, const float *bias, int64_t rows, int64_t columns, float *sheet);
} WinogradKernels;

#define WINOGRAD_KERNELS() KERNELS(WinogradKernels, winograd_kernels)

/* An integer microkernel is used only once it has given the sums of plain loops on this CPU. */
#include "base/util.h"
#include "engines/gemm/integers.h"

#include <string.h>

/* Each leaves an edge, in every instruction set. */
enum { ROWS = 7, DEPTH = 102, COLUMNS = 50, PADDED_COLUMNS = 64 };

typedef struct Trial {
    int8_t a[ROWS][DEPTH], b[DEPTH * COLUMNS];
    float packed_a[ROWS * (DEPTH / 2 + 2 * GEMM_ALIGNMENT)], packed_b[DEPTH / 2 * PADDED_COLUMNS];
    uint32_t sums[ROWS][PADDED_COLUMNS];
} Trial;

/* Half are the extremes, at which an instruction that saturates goes wrong. */
static void fill(int8_t *values, size_t count, uint32_t state) {
    for (size_t i = 0; i < count; i++) {
        state = state * 747796405U + 1;
        int value = (int)(state >> 16 & 0xFF) - 128;
        values[i] = (int8_t)(state >> 31 ? value : value < 0 ? INT8_MIN : INT8_MAX);
    }
}

/* Sums the product twice: packed, and then skinny. */
static bool passes(const Microkernel *kernel, Trial *trial, Integers values) {
    Matrix a = {trial->a, DT_I8, DEPTH, 1, NULL}, b = {.data = &values};
    Strip strip = kernel->pack_a(&a, (Rectangle){0, 0, ROWS, DEPTH}, trial->packed_a);
    Panels panels = PANELS(trial->packed_b, DEPTH, COLUMNS, kernel->tile_columns);
    kernel->pack_b(&b, 0, 0, &panels);
    float *sums = (float *)trial->sums;
    kernel->multiply(ROWS, strip, &panels, &(GemmResult){.to = sums, .to_row = PADDED_COLUMNS});
    kernel->multiply_skinny(
        &b, 0, 0,
        &(SkinnyProduct){ROWS, COLUMNS, DEPTH, strip.data, sums, strip.row, PADDED_COLUMNS});
    for (int column = 0; column < COLUMNS; column++) {
        int32_t expected[ROWS] = {0};
        for (int at = 0; at < DEPTH; at++) {
            int8_t value = integers_value(&values, at, column);
            for (int row = 0; row < ROWS; row++) {
                expected[row] += 2 * trial->a[row][at] * value;
            }
        }
        for (int row = 0; row < ROWS; row++) {
            if (trial->sums[row][column] != (uint32_t)expected[row]) {
                return false;
            }
        }
    }
    return true;
}

bool integer_kernel_is_right(const Microkernel *kernel) {
    Trial trial;
    fill((int8_t *)trial.a, sizeof trial.a, 1);
    fill(trial.b, sizeof trial.b, 2);
    bool is_right = PADDED_COLUMNS % kernel->tile_columns == 0;
    for (int form = 0; form < 4 && is_right; form++) {
        Integers values = {.values = trial.b,
                           .dtype = form < 2 ? DT_I8 : DT_I4,
                           .row_stride = form % 2 ? 1 : COLUMNS,
                           .column_stride = form % 2 ? DEPTH : 1};
        is_right = passes(kernel, &trial, values);
    }
    return is_right;
}

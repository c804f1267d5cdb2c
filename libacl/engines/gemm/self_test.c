#include "engines/gemm/self_test.h"

#include "base/alloc.h"
#include "base/half.h"
#include "base/util.h"
#include "engines/gemm/integers.h"

#include <stdlib.h>
#include <string.h>

/* Each leaves an edge, in every microkernel. So do rows that are one more than a tile's. */
enum { INTEGER_DEPTH = 166, FLOAT_DEPTH = 71, COLUMNS = 74, PADDED_COLUMNS = 128 };
enum { SKINNY_ROWS = 7 };

typedef struct Trial {
    _Alignas(64) float packed_a[MAX_STRIP_ROWS * (INTEGER_DEPTH + 2 * GEMM_ALIGNMENT)];
    float packed_b[INTEGER_DEPTH / 2 * PADDED_COLUMNS];
    const Microkernel *kernel;
    int64_t rows;
    union {
        struct {
            int8_t a[MAX_STRIP_ROWS][INTEGER_DEPTH], b[INTEGER_DEPTH * COLUMNS];
            int32_t sums[MAX_STRIP_ROWS][PADDED_COLUMNS];
        } integers;
        struct {
            float a[MAX_STRIP_ROWS * FLOAT_DEPTH], b[FLOAT_DEPTH * COLUMNS];
            uint16_t stored_a[2 * MAX_STRIP_ROWS * FLOAT_DEPTH],
                stored_b[2 * FLOAT_DEPTH * COLUMNS];
            float sums[MAX_STRIP_ROWS][COLUMNS], expected[MAX_STRIP_ROWS][COLUMNS];
        } floats;
    };
} Trial;

static uint32_t next_random(uint32_t *state) {
    *state = *state * 747796405U + 1;
    return *state >> 16;
}

/* Packs both operands, and multiplies them. */
static Strip multiply(Trial *trial, const Matrix *a, const Matrix *b, int64_t depth,
                      const GemmResult *result) {
    const Microkernel *kernel = trial->kernel;
    Strip strip = kernel->pack_a(a, (Rectangle){0, 0, trial->rows, depth}, trial->packed_a);
    Panels panels = PANELS(trial->packed_b, depth, COLUMNS, kernel->tile_columns);
    kernel->pack_b(b, 0, 0, &panels);
    kernel->multiply(trial->rows, strip, &panels, result);
    return strip;
}

/* Half are the extremes, at which an instruction that saturates goes wrong. */
static void fill_integers(int8_t *values, size_t count, uint32_t state) {
    for (size_t i = 0; i < count; i++) {
        uint32_t bits = next_random(&state);
        int value = (int)(bits & 0xFF) - 128;
        values[i] = (int8_t)(bits >> 15 ? value : value < 0 ? INT8_MIN : INT8_MAX);
    }
}

/* The first rows are summed a second time, as a skinny product. */
static bool passes_integer_layout(Trial *trial, Integers values) {
    Matrix a = {trial->integers.a, DT_I8, INTEGER_DEPTH, 1, NULL}, b = {.data = &values};
    float *sums = (float *)trial->integers.sums;
    Strip strip =
        multiply(trial, &a, &b, INTEGER_DEPTH, &(GemmResult){.to = sums, .to_row = PADDED_COLUMNS});
    SkinnyProduct skinny = {SKINNY_ROWS, COLUMNS,   INTEGER_DEPTH, strip.data,
                            sums,        strip.row, PADDED_COLUMNS};
    trial->kernel->multiply_skinny(&b, 0, 0, &skinny);
    bool is_right = true;
    for (int column = 0; column < COLUMNS; column++) {
        int8_t down[INTEGER_DEPTH];
        for (int at = 0; at < INTEGER_DEPTH; at++) {
            down[at] = integers_value(&values, at, column);
        }
        for (int row = 0; row < trial->rows; row++) {
            int32_t sum = 0;
            for (int at = 0; at < INTEGER_DEPTH; at++) {
                sum += trial->integers.a[row][at] * down[at];
            }
            is_right &= trial->integers.sums[row][column] == (row < SKINNY_ROWS ? 2 * sum : sum);
        }
    }
    return is_right;
}

static bool passes_integers(Trial *trial) {
    fill_integers((int8_t *)trial->integers.a, sizeof trial->integers.a, 1);
    fill_integers(trial->integers.b, sizeof trial->integers.b, 2);
    bool is_right = true;
    for (int form = 0; form < 4 && is_right; form++) {
        Integers values = {.values = trial->integers.b,
                           .dtype = form < 2 ? DT_I8 : DT_I4,
                           .row_stride = form % 2 ? 1 : COLUMNS,
                           .column_stride = form % 2 ? INTEGER_DEPTH : 1};
        is_right = passes_integer_layout(trial, values);
    }
    return is_right;
}

/* Whole numbers that take all of a bfloat16's bits, and whose sums float32 holds exactly. */
static void fill_floats(float *values, size_t count, uint32_t state) {
    for (size_t i = 0; i < count; i++) {
        values[i] = (float)((int)(next_random(&state) % 511) - 255);
    }
}

/* As bfloat16: by rows, by columns, or with neither contiguous. */
static Matrix lay_out(int layout, const float *values, int64_t rows, int64_t columns,
                      uint16_t *to) {
    int64_t row_strides[] = {columns, 1, 2 * columns}, column_strides[] = {1, rows, 2};
    Matrix matrix = {to, DT_BF16, row_strides[layout], column_strides[layout], NULL};
    for (int64_t row = 0; row < rows; row++) {
        for (int64_t column = 0; column < columns; column++) {
            to[row * matrix.row_stride + column * matrix.column_stride] = float_to_bf16(*values++);
        }
    }
    return matrix;
}

/* It has no subnormals, as the calling thread may have been set to flush them. */
static bool passes_floats(Trial *trial) {
    __typeof__(trial->floats) *own = &trial->floats;
    fill_floats(own->a, COUNT_OF(own->a), 1);
    fill_floats(own->b, COUNT_OF(own->b), 2);
    for (int64_t row = 0; row < trial->rows; row++) {
        for (int64_t at = 0; at < FLOAT_DEPTH; at++) {
            for (int64_t column = 0; column < COLUMNS; column++) {
                own->expected[row][column] +=
                    own->a[row * FLOAT_DEPTH + at] * own->b[at * COLUMNS + column];
            }
        }
    }
    bool is_right = true;
    for (int layout = 0; layout < 3 && is_right; layout++) {
        Matrix a = lay_out(layout, own->a, trial->rows, FLOAT_DEPTH, own->stored_a);
        Matrix b = lay_out(layout, own->b, FLOAT_DEPTH, COLUMNS, own->stored_b);
        memset(own->sums, 0, sizeof own->sums);
        GemmResult result = {.to = (float *)own->sums,
                             .addend = (float *)own->expected,
                             .to_row = COLUMNS,
                             .addend_row = COLUMNS,
                             .alpha = 2,
                             .beta = -1};
        multiply(trial, &a, &b, FLOAT_DEPTH, &result);
        for (int64_t row = 0; row < MAX_STRIP_ROWS; row++) {
            for (int64_t column = 0; column < COLUMNS; column++) {
                is_right &= own->sums[row][column] == own->expected[row][column];
            }
        }
    }
    return is_right;
}

SelfTest self_test(const Microkernel *kernel) {
    if (kernel->accumulator != DT_I32 && kernel->packed != DT_BF16) {
        return SELF_TEST_PASSED;
    }
    if (kernel->tile_rows >= MAX_STRIP_ROWS ||
        round_up(COLUMNS, kernel->tile_columns) > PADDED_COLUMNS) {
        return SELF_TEST_FAILED;
    }
    Trial *trial = alloc_aligned(_Alignof(Trial), sizeof *trial);
    if (trial == NULL) {
        return SELF_TEST_NOT_RUN;
    }
    memset(trial, 0, sizeof *trial);
    trial->kernel = kernel;
    trial->rows = max_i64(kernel->tile_rows + 1, SKINNY_ROWS);
    bool is_right = kernel->accumulator == DT_I32 ? passes_integers(trial) : passes_floats(trial);
    alloc_free(trial);
    return is_right ? SELF_TEST_PASSED : SELF_TEST_FAILED;
}

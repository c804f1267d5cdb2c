/* Multiplies under each microkernel that is named, against plain loops. Every buffer ends at a
 * guard page. It needs no Python, so it also runs on emulated CPUs. */
#include "base/half.h"
#include "base/util.h"
#include "engines/gemm/gemm.h"
#include "engines/gemm/integer_gemm.h"
#include "settings/settings.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

typedef struct Size {
    int64_t rows, depth, columns;
} Size;

/* Edges on every side, several blocks of depth, of rows and of columns, skinny and turned. */
static const Size sizes[] = {{13, 1, 1},   {16, 32, 16},   {17, 33, 17},   {32, 64, 32},
                             {49, 95, 47}, {35, 1100, 34}, {14, 516, 530}, {583, 514, 2},
                             {3, 300, 20}, {31, 203, 125}};

enum { BY_ROWS, BY_COLUMNS, SPACED, LAYOUTS };

static const Microkernel *kernel;
static char doing[128];

static void require(bool condition, const char *what) {
    if (!condition) {
        fprintf(stderr, "%s, %s: %s\n", kernel != NULL ? kernel->name : "", doing, what);
        exit(1);
    }
}

/* Filled with NaNs. */
static void *guarded(int64_t bytes) {
    size_t page = (size_t)getpagesize(), size = (size_t)round_up(bytes, (int64_t)page);
    char *start =
        mmap(NULL, size + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(start != MAP_FAILED && mprotect(start + size, page, PROT_NONE) == 0, "no memory");
    return (char *)memset(start, 0xFF, size) + size - bytes;
}

static int draw(int least, int most) {
    static uint32_t state = 1;
    state = state * 747796405U + 1;
    return least + (int)(state >> 12) % (most - least + 1);
}

static Matrix new_matrix(DType dtype, int64_t rows, int64_t columns, int layout) {
    Matrix matrix = {NULL, dtype, columns, 1, NULL};
    if (layout != BY_ROWS) {
        matrix.row_stride = layout == SPACED ? 2 * columns : 1;
        matrix.column_stride = layout == SPACED ? 2 : rows;
    }
    int64_t last = (rows - 1) * matrix.row_stride + (columns - 1) * matrix.column_stride;
    matrix.data = guarded((last + 1) * dtype_size(dtype));
    return matrix;
}

static float get(const Matrix *matrix, int64_t row, int64_t column) {
    int64_t at = row * matrix->row_stride + column * matrix->column_stride;
    return matrix->dtype == DT_F32 ? ((float *)matrix->data)[at]
                                   : bf16_to_float(((uint16_t *)matrix->data)[at]);
}

/* Multiples of 2^exponent, of which the first row or column has its own. */
static Matrix new_halves(int64_t rows, int64_t columns, int layout, int most, int of_first_row,
                         int of_first_column) {
    Matrix matrix = new_matrix(DT_BF16, rows, columns, layout);
    for (int64_t row = 0; row < rows; row++) {
        for (int64_t column = 0; column < columns; column++) {
            int exponent = (row == 0 ? of_first_row : 0) + (column == 0 ? of_first_column : 0);
            *(uint16_t *)matrix_at(&matrix, row, column) =
                float_to_bf16(ldexpf((float)draw(-most, most), exponent));
        }
    }
    return matrix;
}

static void multiply(const Product *product, Rectangle part) {
    gemm_rectangle(product, part,
                   guarded(gemm_scratch_bytes(kernel, part.rows, part.columns, product->depth)));
}

static void check_exact(Size size, int layout, int of_a, int of_b) {
    snprintf(doing, sizeof doing, "%d x %d x %d, layout %d, exponents %d and %d", (int)size.rows,
             (int)size.depth, (int)size.columns, layout, of_a, of_b);
    Product product = {kernel, size.rows, size.columns, size.depth, .alpha = 2, .beta = 3};
    product.a = new_halves(size.rows, size.depth, layout, 9, of_a, 0);
    product.b = new_halves(size.depth, size.columns, (layout + 1) % LAYOUTS, 9, 0, of_b);
    product.addend = new_halves(size.rows, size.columns, layout, of_a == 0 ? 9 : 0, 0, 0);
    product.addend.row_stride *= layout != BY_COLUMNS; /* a bias */
    product.c = new_matrix(DT_F32, size.rows, size.columns, layout);
    multiply(&product, (Rectangle){0, 0, size.rows, size.columns});
    for (int64_t row = 0; row < size.rows; row++) {
        for (int64_t column = 0; column < size.columns; column++) {
            double sum = 0;
            for (int64_t at = 0; at < size.depth; at++) {
                sum += (double)get(&product.a, row, at) * get(&product.b, at, column);
            }
            require(get(&product.c, row, column) == 2 * sum + 3 * get(&product.addend, row, column),
                    "a sum is wrong");
        }
    }
}

/* Sums that round, with a subnormal in one row and in one column. */
static void check_rounded(void) {
    enum { ROWS = 40, DEPTH = 600, COLUMNS = 70 };
    snprintf(doing, sizeof doing, "sums that round");
    Product product = {kernel, ROWS, COLUMNS, DEPTH, .alpha = 1};
    product.a = new_matrix(DT_BF16, ROWS, DEPTH, BY_ROWS);
    product.b = new_matrix(DT_BF16, DEPTH, COLUMNS, BY_ROWS);
    uint16_t *a = product.a.data, *b = product.b.data;
    for (int i = 0; i < DEPTH * COLUMNS; i++) {
        a[i % (ROWS * DEPTH)] = (uint16_t)(draw(0x3C00, 0x4000) | draw(0, 1) << 15);
        b[i] = (uint16_t)(draw(0x3C00, 0x4000) | draw(0, 1) << 15);
    }
    a[0] = b[0] = 1;
    Matrix whole = product.c = new_matrix(DT_F32, ROWS, COLUMNS, BY_ROWS);
    multiply(&product, (Rectangle){0, 0, ROWS, COLUMNS});
    product.c = new_matrix(DT_F32, ROWS, COLUMNS, BY_ROWS);
    multiply(&product, (Rectangle){3, 5, ROWS - 3, COLUMNS - 5});
    for (int64_t row = 0; row < ROWS; row++) {
        for (int64_t column = 0; column < COLUMNS; column++) {
            double sum = 0, scale = 0;
            for (int64_t at = 0; at < DEPTH; at++) {
                double term = (double)get(&product.a, row, at) * get(&product.b, at, column);
                sum += term;
                scale += fabs(term);
            }
            float found = get(&whole, row, column), in_part = get(&product.c, row, column);
            require(fabs(found - sum) <= 0x1p-21 * scale, "an error is too large");
            require(row < 3 || column < 5 ? isnan(in_part) : in_part == found,
                    "the cut changes a result");
        }
    }
}

static int8_t *new_bytes(int64_t count) {
    int8_t *bytes = guarded(count);
    for (int64_t i = 0; i < count; i++) {
        bytes[i] = (int8_t)(draw(0, 1) ? draw(-128, 127) : draw(0, 1) * 255 - 128);
    }
    return bytes;
}

static void check_integers(Size size, int layout, DType dtype, int8_t a_zero) {
    snprintf(doing, sizeof doing, "%d x %d x %d, layout %d, %s", (int)size.rows, (int)size.depth,
             (int)size.columns, layout, dtype_name(dtype));
    int8_t *a = new_bytes(size.rows * size.depth);
    IntegerProduct product = {
        .kernel = kernel,
        .depth = size.depth,
        .group_rows = size.depth,
        .a = {a, DT_I8, size.depth, 1, NULL},
        .a_zero = a_zero,
        .b = {.values = new_bytes(size.depth * size.columns / (dtype == DT_I4 ? 2 : 1)),
              .dtype = dtype,
              .row_stride = layout == BY_ROWS ? size.columns : 1,
              .column_stride = layout == BY_ROWS ? 1 : size.depth},
        .c = new_matrix(DT_I32, size.rows, size.columns, BY_ROWS)};
    int64_t bytes = integer_gemm_scratch_bytes(kernel, size.rows, size.columns, size.depth, false);
    integer_gemm_rectangle(&product, (Rectangle){0, 0, size.rows, size.columns}, guarded(bytes));
    for (int64_t row = 0; row < size.rows; row++) {
        for (int64_t column = 0; column < size.columns; column++) {
            int32_t sum = 0;
            for (int64_t at = 0; at < size.depth; at++) {
                sum += (a[row * size.depth + at] - a_zero) * integers_value(&product.b, at, column);
            }
            require(*(int32_t *)matrix_at(&product.c, row, column) == sum, "a sum is wrong");
        }
    }
}

static void check_size(Size size, int turn) {
    bool is_large = size.rows * size.depth * size.columns > 1 << 20;
    for (int layout = 0; layout < LAYOUTS; layout++) {
        if (kernel->accumulator == DT_F32 && (!is_large || layout == turn % LAYOUTS)) {
            check_exact(size, layout, 0, 0);
        } else if (kernel->accumulator == DT_I32 && layout != SPACED) {
            bool has_nibbles = (size.depth | size.columns) % 2 == 0 && layout == turn % 2;
            check_integers(size, layout, has_nibbles ? DT_I4 : DT_I8, (int8_t)(layout * -7));
        }
    }
}

int main(int count, char **names) {
    require(settings_load() == ACL_SUCCESS, "bad settings");
    for (int i = 1; i < count; i++) {
        require(find_microkernel(names[i], "the name", &kernel) == ACL_SUCCESS, names[i]);
        for (size_t turn = 0; turn < COUNT_OF(sizes); turn++) {
            check_size(sizes[turn], (int)turn);
        }
        if (kernel->accumulator == DT_F32) {
            check_exact((Size){35, 33, 37}, BY_ROWS, -133, 100);
            check_exact((Size){35, 64, 37}, BY_COLUMNS, 100, -133);
            check_exact((Size){35, 530, 37}, SPACED, -70, -70);
            check_rounded();
        }
    }
    const Microkernel *for_halves = NULL, *for_bytes = NULL;
    require(choose_microkernel(DT_BF16, DT_BF16, DT_F32, &for_halves) == ACL_SUCCESS &&
                choose_microkernel(DT_I8, DT_I8, DT_I32, &for_bytes) == ACL_SUCCESS,
            "none is chosen");
    printf("%s %s\n", for_halves->name, for_bytes->name);
}

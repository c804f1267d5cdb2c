/* The inner loops of the matrix product. Strides count elements; no pointer needs any alignment. */
#pragma once

#include "base/dtype_id.h"
#include "cpu/dispatch.h"

/* A block as float32, cut into panels of `width` columns, a multiple of GEMM_ALIGNMENT or the
 * kernels' `panel_width`. Each row's last vector is filled up with zeros. */
typedef struct Panels {
    float *data;
    int64_t rows, columns, width;
} Panels;

enum { GEMM_ALIGNMENT = 16 };

static inline float *panels_at(const Panels *panels, int64_t row, int64_t column) {
    int64_t within = column % panels->width;
    return panels->data + (column - within) * panels->rows + row * panels->width + within;
}

/* A block of float32 with any strides. */
typedef struct Floats {
    const float *data;
    int64_t row, column;
} Floats;

/* to = alpha * product + beta * addend. The addend may be `to` itself, or null. */
typedef struct GemmResult {
    float *to;
    const float *addend;
    int64_t to_row, addend_row;
    float alpha, beta;
} GemmResult;

/* `a` is float32 with contiguous rows. `b` is used where it lies, in its own type. */
typedef struct ThinProduct {
    int64_t rows, columns, depth;
    const float *a;
    const void *b;
    float *sums; /* gains the product; its rows have room for whole vectors */
    int64_t a_row, b_stride, sums_row;
} ThinProduct;

/* A number for each group of rows in each column, as float32, float16 or bfloat16. */
typedef struct GroupValues {
    const void *data;
    DType dtype;
    int64_t group_stride, column_stride;
} GroupValues;

/* A matrix whose elements are (value + offset) * scale. */
typedef struct Quantized {
    const int8_t *values;
    DType dtype;                       /* DT_I8, or DT_I4 with the even value in the low bits */
    int64_t row_stride, column_stride; /* in values */
    int64_t group_rows;                /* a multiple of QUANTIZED_RUN */
    GroupValues scales, offsets;
    bool has_offsets;
} Quantized;

enum { QUANTIZED_RUN = 32 };

/* Each takes the block whose first element is (row, column), where `row` starts a run. */
typedef struct QuantizedKernels {
    void (*pack)(const Quantized *from, int64_t row, int64_t column, const Panels *to);

    /* For contiguous columns of whole runs, with no offsets. It ignores the product's own b. */
    void (*thin)(const Quantized *b, int64_t row, int64_t column, const ThinProduct *product);
} QuantizedKernels;

#define QUANTIZED_KERNELS() KERNELS(QuantizedKernels, quantized_kernels)

typedef struct GemmTypeKernels {
    void (*pack)(const Panels *to, const void *from, int64_t from_row, int64_t from_column);
    void (*thin_by_rows)(const ThinProduct *product);    /* b's rows are contiguous */
    void (*thin_by_columns)(const ThinProduct *product); /* b's columns are */
} GemmTypeKernels;

/* The microkernel, over `rows` rows of a and all of b. Each sum runs in order of depth. */
typedef void Microkernel(int64_t rows, Floats a, const Panels *b, const GemmResult *result);

/* A pair is two bfloat16 that are neighbours in depth, in the place of one float. An odd depth ends
 * with a zero. */
typedef struct PairKernels {
    /* From bfloat16 whose rows or columns are contiguous. `to` counts its rows in pairs. */
    void (*pack)(const Panels *to, int64_t depth, const void *from, int64_t from_row,
                 int64_t from_column);

    /* These work in place on floats that were bfloat16. The second takes one panel. */
    void (*join_rows)(Panels *panels);
    void (*join_columns)(const Panels *panel);
} PairKernels;

#define PAIR_KERNELS() KERNELS(PairKernels, pair_kernels)

typedef struct GemmKernels {
    int64_t panel_width; /* of b */
    Microkernel *multiply;

    /* These three are null, or for where cpu_gains_from_pairs. The first takes subnormal inputs and
     * sums as zero, and the second, which is slower, does not. The third gives the least biased
     * exponent in `runs` runs of `length` pairs: zeros aside, and 256 if there are only zeros. */
    Microkernel *multiply_pairs, *multiply_tiny_pairs;
    int (*least_exponent)(const float *pairs, int64_t runs, int64_t stride, int64_t length);

    /* The result of a product that is already summed. `sums` may be where it goes. */
    void (*finish)(int64_t rows, int64_t columns, const float *sums, int64_t sums_row,
                   const GemmResult *result);

    const GemmTypeKernels *by_dtype; /* for float32, float16 and bfloat16 */
} GemmKernels;

#define GEMM_KERNELS() KERNELS(GemmKernels, gemm_kernels)

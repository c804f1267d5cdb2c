/* The descriptor of one microkernel of the matrix product. See docs/microkernels.md. */
#pragma once

#include "cpu/dispatch.h"
#include "engines/gemm/matrix.h"

/* The most rows of a that are packed at once. */
enum { MAX_STRIP_ROWS = 48 };

/* Of a block of b in gemm.c, and of a for `multiply_turned`. */
enum { MAX_BLOCK_DEPTH = 384, MAX_TURNED_ROWS = 128 };

/* The most words that a row of a takes while it is packed for a matrix unit. */
static inline int64_t unit_row_words(int64_t depth) {
    return (depth + 31) / 32 * 32 + GEMM_ALIGNMENT;
}

/* A product with so few rows that b is read where it lies. `a` and `sums` have contiguous rows of
 * the accumulator's type. */
typedef struct SkinnyProduct {
    int64_t rows, columns, depth;
    const float *a;
    float *sums; /* gains the product; its rows hold whole vectors */
    int64_t a_row, sums_row;
} SkinnyProduct;

/* Fills `to` with the block whose first element is (row, column). */
typedef void PackBlock(const Matrix *from, int64_t row, int64_t column, const Panels *to);

/* Gives the result of a product that is already summed. `sums` may be where it goes. */
typedef void Finish(int64_t rows, int64_t columns, const float *sums, int64_t sums_row,
                    const GemmResult *result);

typedef struct Microkernel {
    const char *name;
    DTypeSet a_dtypes, b_dtypes;
    DType accumulator; /* of four bytes */

    /* It can run where the CPU has `isa` and `needs`, and is worth choosing where it has `prefers`
     * too. */
    Isa isa;
    CpuFeatures needs, prefers;

    /* The part of c that it sums in registers. A panel of b is as wide. */
    int64_t tile_rows, tile_columns;
    bool narrows;          /* `multiply` and `finish` can write half types; see GemmResult */
    bool uses_matrix_unit; /* an instruction multiplies small matrices; see unit_gemm.c */

    /* A packed word holds as many neighbours in depth as fit, of this type. */
    DType packed;
    int64_t depth_multiple; /* where a block may begin; a multiple of GEMM_ALIGNMENT */

    /* A block of a, where it lies or else in `buffer`, which takes MAX_STRIP_ROWS rows. If a word
     * is one element, contiguous rows of the packed type always stay where they lie. */
    Strip (*pack_a)(const Matrix *a, Rectangle block, float *buffer);

    /* As PackBlock, but `to` ends up counting its rows in words. */
    void (*pack_b)(const Matrix *b, int64_t row, int64_t column, Panels *to);

    /* `rows` rows of a with all of b, a tile at a time. Each sum runs in order of depth. */
    void (*multiply)(int64_t rows, Strip a, const Panels *b, const GemmResult *result);

    /* Both may be null. The second takes the block of b whose first element is (row, column). */
    bool (*reads_in_place)(const Matrix *b, int64_t depth);
    void (*multiply_skinny)(const Matrix *b, int64_t row, int64_t column,
                            const SkinnyProduct *product);

    /* May be null. The sums of `multiply`, from a block of b whose columns are contiguous, and
     * panels that hold a transposed. */
    void (*multiply_turned)(const Panels *a, const Matrix *b, Rectangle block,
                            const GemmResult *result);

    /* Into the accumulator's type, and out of it. */
    PackBlock *convert;
    Finish *finish;

    /* May be null. A faster way to the same integer sums, with the same tile. Its pack_b may
     * decline a block, and then leaves no rows. Its panels take up to twice their words. */
    const struct Microkernel *shortcut;
} Microkernel;

/* For blocks that no microkernel reads, in the instruction set that other kernels use. */
typedef struct FloatBlockKernels {
    PackBlock *convert;
    Finish *finish;
} FloatBlockKernels;

#define FLOAT_BLOCK_KERNELS() KERNELS(FloatBlockKernels, float_block_kernels)

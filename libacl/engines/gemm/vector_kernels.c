#include "engines/gemm/vector_kernels.h"

#include "base/util.h"
#include "cpu/simd/simd.h"

enum { WIDTH = LANES / 2, CHAINS = 4 };

static ALWAYS_INLINE vf64 load(const Real *from, int64_t count) {
    return count == WIDTH ? v_load_f64(from) : (vf64)v_load_partial(from, 2 * count);
}

static ALWAYS_INLINE void store(Real *to, vf64 x, int64_t count) {
    if (count == WIDTH) {
        v_store_f64(to, x);
    } else {
        v_store_partial(to, (vf32)x, 2 * count);
    }
}

/* Runs the statements for each vector from `first` on: it has `count` elements, and starts `at`. */
#define EACH_VECTOR(first, length, ...)               \
    do {                                              \
        int64_t at = (first);                         \
        for (; at + WIDTH <= (length); at += WIDTH) { \
            const int64_t count = WIDTH;              \
            __VA_ARGS__;                              \
        }                                             \
        if (at < (length)) {                          \
            const int64_t count = (length) - at;      \
            __VA_ARGS__;                              \
        }                                             \
    } while (0)

static double dot(const Real *x, const Real *y, int64_t length) {
    vf64 sums[CHAINS] = {0};
    int64_t done = 0;
    while (length - done >= (int64_t)CHAINS * WIDTH) {
        UNROLLED for (int chain = 0; chain < CHAINS; chain++, done += WIDTH) {
            sums[chain] = v_fma_f64(v_load_f64(x + done), v_load_f64(y + done), sums[chain]);
        }
    }
    EACH_VECTOR(done, length,
                sums[0] = v_fma_f64(load(x + at, count), load(y + at, count), sums[0]));
    return v_reduce_sum_f64((sums[0] + sums[1]) + (sums[2] + sums[3]));
}

static void add_scaled(Real *y, double factor, const Real *x, int64_t length) {
    vf64 factors = v_splat_f64(factor);
    EACH_VECTOR(0, length,
                store(y + at, v_fma_f64(factors, load(x + at, count), load(y + at, count)), count));
}

static void add_scaled_integers(void *y, int64_t factor, const void *x, int64_t length) {
    typedef uint64_t Words __attribute__((vector_size(VECTOR_BYTES)));
    Real *to = y;
    const Real *from = x;
    EACH_VECTOR(0, length, {
        Words sum = (Words)load(to + at, count) + (uint64_t)factor * (Words)load(from + at, count);
        store(to + at, (vf64)sum, count);
    });
}

static void divide(Real *x, double divisor, int64_t length) {
    EACH_VECTOR(0, length, store(x + at, load(x + at, count) / divisor, count));
}

/* A tile's sums stay in registers. */
enum { TILE_ROWS = 4, TILE_COLUMNS = SIMD_REGISTERS / 8 };

/* At an edge, the last row or column is repeated and then dropped. */
static void dot_tile(Rows out, Rows a, Rows b, int64_t rows, int64_t columns, int64_t depth) {
    vf64 sums[TILE_ROWS][TILE_COLUMNS] = {0};
    EACH_VECTOR(0, depth, {
        UNROLLED for (int j = 0; j < TILE_COLUMNS; j++) {
            vf64 y = load(b.first + min_i64(j, columns - 1) * b.stride + at, count);
            UNROLLED for (int i = 0; i < TILE_ROWS; i++) {
                vf64 x = load(a.first + min_i64(i, rows - 1) * a.stride + at, count);
                sums[i][j] = v_fma_f64(x, y, sums[i][j]);
            }
        }
    });
    UNROLLED for (int i = 0; i < TILE_ROWS; i++) {
        UNROLLED for (int j = 0; j < TILE_COLUMNS; j++) {
            if (i < rows && j < columns) {
                out.first[i * out.stride + j] = v_reduce_sum_f64(sums[i][j]);
            }
        }
    }
}

static void dots(Rows out, Rows a, Rows b, int64_t rows, int64_t columns, int64_t depth) {
    for (int64_t i = 0; i < rows; i += TILE_ROWS) {
        for (int64_t j = 0; j < columns; j += TILE_COLUMNS) {
            dot_tile(rows_from(out, i, j), rows_from(a, i, 0), rows_from(b, j, 0), rows - i,
                     columns - j, depth);
        }
    }
}

/* The tile is `vectors` wide, and each of those has `count` elements. */
static ALWAYS_INLINE void subtract_tile(Rows out, Rows a, Rows b, int rows, int vectors,
                                        int64_t count, int64_t depth) {
    vf64 sums[TILE_ROWS][TILE_COLUMNS] = {0};
    ROLLED for (int64_t k = 0; k < depth; k++) {
        UNROLLED for (int64_t j = 0; j < vectors; j++) {
            vf64 y = load(b.first + k * b.stride + j * WIDTH, count);
            UNROLLED for (int i = 0; i < rows; i++) {
                sums[i][j] = v_fma_f64(v_splat_f64(a.first[i * a.stride + k]), y, sums[i][j]);
            }
        }
    }
    UNROLLED for (int i = 0; i < rows; i++) {
        UNROLLED for (int64_t j = 0; j < vectors; j++) {
            Real *to = out.first + i * out.stride + j * WIDTH;
            store(to, load(to, count) - sums[i][j], count);
        }
    }
}

static ALWAYS_INLINE void subtract_rows(Rows out, Rows a, Rows b, int rows, int64_t columns,
                                        int64_t depth) {
    const int64_t tile = (int64_t)TILE_COLUMNS * WIDTH;
    int64_t done = 0;
    for (; done + tile <= columns; done += tile) {
        subtract_tile(rows_from(out, 0, done), a, rows_from(b, 0, done), rows, TILE_COLUMNS, WIDTH,
                      depth);
    }
    EACH_VECTOR(
        done, columns,
        subtract_tile(rows_from(out, 0, at), a, rows_from(b, 0, at), rows, 1, count, depth));
}

static void subtract_product(Rows out, Rows a, Rows b, int64_t rows, int64_t columns,
                             int64_t depth) {
    int64_t row = 0;
    for (; row + TILE_ROWS <= rows; row += TILE_ROWS) {
        subtract_rows(rows_from(out, row, 0), rows_from(a, row, 0), b, TILE_ROWS, columns, depth);
    }
    for (; row < rows; row++) {
        subtract_rows(rows_from(out, row, 0), rows_from(a, row, 0), b, 1, columns, depth);
    }
}

static void rotate(Real *x, Real *y, double cosine, double sine, int64_t length) {
    vf64 cosines = v_splat_f64(cosine);
    EACH_VECTOR(0, length, {
        vf64 a = load(x + at, count), b = load(y + at, count);
        store(x + at, v_fma_f64(cosines, a, sine * b), count);
        store(y + at, v_fma_f64(cosines, b, -sine * a), count);
    });
}

const VectorKernels PER_ISA(vector_kernels) = {
    dot, add_scaled, add_scaled_integers, divide, dots, subtract_product, rotate};

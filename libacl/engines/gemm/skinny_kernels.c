/* Products with so few rows that packing b would cost more than it saves. A pass takes as many rows
 * as have their sums in registers. The passes over a part of b share the fetching of the next, so
 * that memory is busy during all of them. */
#include "base/util.h"
#include "engines/gemm/dots.h"
#include "engines/gemm/kernels.h"

enum {
    DOT_ROWS = SIMD_REGISTERS == 32 ? 4 : 3,
    AXPY_ROWS = 6,
    AXPY_DEPTH = 8,
    AXPY_AHEAD_BYTES = 8192,
    PAIR = 2 * LANES,
};

#define LANE_EVERY_OTHER(i, first) (2 * (i) + (first))

/* A skinny product with its b, whose other stride is 1. */
typedef struct Skinny {
    int64_t rows, columns, depth;
    const float *a;
    const char *b;
    float *sums;
    int64_t a_row, b_step, sums_row; /* b's in bytes */
} Skinny;

static ALWAYS_INLINE Skinny lower(Skinny p, int64_t rows) {
    p.a += rows * p.a_row;
    p.sums += rows * p.sums_row;
    return p;
}

/* Where a pass prefetches, from the start of each run of b, and how far on at each step. */
typedef struct Fetching {
    int64_t ahead, pace;
} Fetching;

static Fetching first_fetching(int64_t ahead, int64_t bytes_a_step, int64_t passes) {
    return (Fetching){ahead, ceil_div(bytes_a_step, passes)};
}

/* b's rows are contiguous */

/* Two vectors of a row of b. bfloat16 is widened where it lies in a word, so that the first has the
 * even columns and the second the odd ones. */
static ALWAYS_INLINE void load_pair(DType type, const char *from, vf32 pair[2]) {
    if (type == DT_BF16) {
        vu32 words = (vu32)v_load(from);
        pair[0] = (vf32)(words << 16);
        pair[1] = (vf32)(words & 0xFFFF0000);
    } else {
        pair[0] = v_load_as(type, from);
        pair[1] = v_load_as(type, from + LANES * float_size(type));
    }
}

/* Puts the first `columns` of the sums in that order, or back. */
static ALWAYS_INLINE void reorder_sums(Skinny p, int64_t columns, bool parts) {
    ROLLED for (int64_t row = 0; row < p.rows; row++, p.sums += p.sums_row) {
        ROLLED for (float *pair = p.sums; pair < p.sums + columns; pair += PAIR) {
            vf32 x = v_load(pair), y = v_load(pair + LANES);
            if (parts) {
                v_store(pair, __builtin_shufflevector(x, y, EACH_LANE(LANE_EVERY_OTHER, 0)));
                v_store(pair + LANES,
                        __builtin_shufflevector(x, y, EACH_LANE(LANE_EVERY_OTHER, 1)));
            } else {
                v_store(pair, __builtin_shufflevector(x, y, EACH_LANE(LANE_ZIP, 0)));
                v_store(pair + LANES,
                        __builtin_shufflevector(x, y, EACH_LANE(LANE_ZIP, LANES / 2)));
            }
        }
    }
}

/* Columns for one round of prefetches. */
static ALWAYS_INLINE int64_t stretch_of(DType type) {
    return max_i64(CACHE_LINE_BYTES / float_size(type), PAIR);
}

static ALWAYS_INLINE Skinny deeper(Skinny p, int64_t rows_of_b) {
    p.a += rows_of_b;
    p.b += rows_of_b * p.b_step;
    p.depth -= rows_of_b;
    return p;
}

/* Adds `depth` rows of b to `rows` rows of sums, whose first `whole` columns are in pairs. */
static ALWAYS_INLINE void add_rows(DType type, int rows, int depth, Skinny p, int64_t whole,
                                   Fetching fetch) {
    const int64_t size = float_size(type), stretch = stretch_of(type);
    float a[AXPY_DEPTH][AXPY_ROWS];
    UNROLLED for (int64_t row = 0; row < rows; row++) {
        UNROLLED for (int64_t i = 0; i < depth; i++) {
            memcpy(&a[i][row], p.a + row * p.a_row + i, sizeof(float));
        }
    }
    ROLLED for (int64_t first = 0; first < whole; first += stretch) {
        UNROLLED for (int64_t line = 0; line < stretch * size / CACHE_LINE_BYTES; line++) {
            UNROLLED for (int64_t i = 0; i < depth; i++) {
                v_prefetch(p.b + i * p.b_step, fetch.ahead);
            }
            fetch.ahead += fetch.pace;
        }
        ROLLED for (int64_t column = first; column < first + stretch; column += PAIR) {
            vf32 sums[AXPY_ROWS][2] = {0};
            const char *b = p.b + column * size;
            ROLLED for (int64_t i = 0; i < depth; i++, b += p.b_step) {
                vf32 across[2];
                load_pair(type, b, across);
                UNROLLED for (int64_t row = 0; row < rows; row++) {
                    sums[row][0] = v_fma(v_splat(a[i][row]), across[0], sums[row][0]);
                    sums[row][1] = v_fma(v_splat(a[i][row]), across[1], sums[row][1]);
                }
            }
            UNROLLED for (int64_t row = 0; row < rows; row++) {
                float *to = p.sums + row * p.sums_row + column;
                v_store(to, v_load(to) + sums[row][0]);
                v_store(to + LANES, v_load(to + LANES) + sums[row][1]);
            }
        }
    }
    ROLLED for (int64_t column = whole; column < p.columns; column += LANES) {
        vf32 sums[AXPY_ROWS] = {0};
        ROLLED for (int64_t i = 0; i < depth; i++) {
            const char *b = p.b + i * p.b_step;
            v_prefetch(b, fetch.ahead);
            vf32 across = p.columns - column >= LANES
                              ? v_load_as(type, b + column * size)
                              : v_load_partial_as(type, b + column * size, p.columns - column);
            UNROLLED for (int64_t row = 0; row < rows; row++) {
                sums[row] = v_fma(v_splat(a[i][row]), across, sums[row]);
            }
        }
        UNROLLED for (int64_t row = 0; row < rows; row++) {
            float *to = p.sums + row * p.sums_row + column;
            v_store(to, v_load(to) + sums[row]);
        }
    }
}

static ALWAYS_INLINE void skinny_by_rows(DType type, Skinny p) {
    const int64_t whole = p.columns / stretch_of(type) * stretch_of(type);
    const int64_t passes = ceil_div(p.rows, AXPY_ROWS), run = p.columns * float_size(type);
    const int64_t ahead = ceil_div(AXPY_AHEAD_BYTES, run * AXPY_DEPTH) * AXPY_DEPTH * p.b_step;
    reorder_sums(p, type == DT_BF16 ? whole : 0, true);
    const Fetching first = first_fetching(ahead, CACHE_LINE_BYTES, passes);
    const int64_t low = p.rows / passes, higher_passes = p.rows % passes;
    Skinny rest = p;
    for (; rest.depth >= AXPY_DEPTH; rest = deeper(rest, AXPY_DEPTH)) {
        Skinny own = rest;
        Fetching fetch = first;
        for (int64_t pass = 0; pass < passes; pass++) {
            int64_t rows = low + (pass < higher_passes);
            UNROLLED for (int height = 1; height <= AXPY_ROWS; height++) {
                if (rows == height) {
                    add_rows(type, height, AXPY_DEPTH, own, whole, fetch);
                }
            }
            own = lower(own, rows);
            fetch.ahead += whole * float_size(type) / CACHE_LINE_BYTES * fetch.pace;
        }
    }
    ROLLED for (; rest.depth > 0; rest = deeper(rest, 1)) {
        ROLLED for (int64_t row = 0; row < p.rows; row++) {
            add_rows(type, 1, 1, lower(rest, row), whole, first);
        }
    }
    reorder_sums(p, type == DT_BF16 ? whole : 0, false);
}

/* b's columns are contiguous */

/* Dot products of `rows` rows with DOT_COLUMNS columns from `column`. With as many sums as
 * registers, any unrolling makes the compiler spill them. */
static ALWAYS_INLINE void add_dots(DType type, int rows, Skinny p, int64_t column, Fetching fetch) {
    const int64_t quarter = ceil_div(p.columns, DOT_COLUMNS), size = float_size(type);
    const char *b[DOT_COLUMNS];
    vf32 sums[DOT_ROWS][DOT_COLUMNS] = {0};
    UNROLLED for (int64_t j = 0; j < DOT_COLUMNS; j++) {
        b[j] = p.b + min_i64(column + j * quarter, p.columns - 1) * p.b_step;
    }
    int64_t at = 0;
    ROLLED for (; at + LANES <= p.depth; at += LANES, fetch.ahead += fetch.pace) {
        UNROLLED for (int64_t j = 0; j < DOT_COLUMNS; j++) {
            v_prefetch(b[j], fetch.ahead);
            vf32 down = v_load_as(type, b[j] + at * size);
            UNROLLED for (int64_t i = 0; i < rows; i++) {
                sums[i][j] = v_fma(v_load(p.a + i * p.a_row + at), down, sums[i][j]);
            }
        }
    }
    if (at < p.depth) {
        UNROLLED for (int64_t j = 0; j < DOT_COLUMNS; j++) {
            vf32 down = v_load_partial_as(type, b[j] + at * size, p.depth - at);
            UNROLLED for (int64_t i = 0; i < rows; i++) {
                vf32 across = v_load_partial(p.a + i * p.a_row + at, p.depth - at);
                sums[i][j] = v_fma(across, down, sums[i][j]);
            }
        }
    }
    UNROLLED for (int64_t i = 0; i < rows; i++) {
        add_dot_sums(p.sums + i * p.sums_row + column, quarter, sums[i]);
    }
}

static ALWAYS_INLINE void skinny_by_columns(DType type, Skinny p) {
    const int64_t passes = ceil_div(p.rows, DOT_ROWS), run = p.depth * float_size(type);
    const Fetching first =
        first_fetching(dots_ahead(p.b_step, run), LANES * float_size(type), passes);
    const int64_t low = p.rows / passes, higher_passes = p.rows % passes;
    for (int64_t column = 0; column < ceil_div(p.columns, DOT_COLUMNS); column++) {
        Skinny own = p;
        Fetching fetch = first;
        for (int64_t pass = 0; pass < passes; pass++) {
            int64_t rows = low + (pass < higher_passes);
            UNROLLED for (int height = 1; height <= DOT_ROWS; height++) {
                if (rows == height) {
                    add_dots(type, height, own, column, fetch);
                }
            }
            own = lower(own, rows);
            fetch.ahead += p.depth / LANES * fetch.pace;
        }
    }
}

typedef void SkinnyKernel(const Skinny *product);

#define DEFINE_FOR_TYPE(type)                              \
    static void by_rows_##type(const Skinny *product) {    \
        skinny_by_rows(type, *product);                    \
    }                                                      \
    static void by_columns_##type(const Skinny *product) { \
        skinny_by_columns(type, *product);                 \
    }
#define ENTRY(type) [type] = {by_columns_##type, by_rows_##type}

DEFINE_FOR_TYPE(DT_F32)
DEFINE_FOR_TYPE(DT_F16)
DEFINE_FOR_TYPE(DT_BF16)

bool PER_ISA(gemm_reads_in_place)(const Matrix *b, int64_t depth) {
    (void)depth;
    return b->pack == NULL && (b->row_stride == 1 || b->column_stride == 1);
}

void PER_ISA(gemm_multiply_skinny)(const Matrix *b, int64_t row, int64_t column,
                                   const SkinnyProduct *product) {
    static SkinnyKernel *const kernels[][2] = {ENTRY(DT_F32), ENTRY(DT_F16), ENTRY(DT_BF16)};
    bool by_rows = b->column_stride == 1 && b->row_stride != 1;
    Skinny own = {.rows = product->rows,
                  .columns = product->columns,
                  .depth = product->depth,
                  .a = product->a,
                  .b = matrix_at(b, row, column),
                  .sums = product->sums,
                  .a_row = product->a_row,
                  .b_step = (by_rows ? b->row_stride : b->column_stride) * float_size(b->dtype),
                  .sums_row = product->sums_row};
    kernels[b->dtype][by_rows](&own);
}

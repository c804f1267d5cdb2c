/* The template of the integer microkernels. The file that includes it defines PER_WORD: 2 for words
 * of int16, or 4 for words of int8. No step saturates, so sums are exact, modulo 2^32.
 *
 * An instruction that takes b as unsigned gets it with BIAS added. The word after each packed row
 * of a holds what takes that out of the row's sums again. */
#pragma once

#include "cpu/simd/small_integers.h"
#include "engines/gemm/dots.h"

#define BIAS (PER_WORD == 4 ? QUAD_BIAS : 0)
#include "engines/gemm/integer_panels.h"

enum {
    SPAN = PER_WORD * LANES, /* the values in a vector */
    ACROSS_WORDS = 4,        /* the depth that a skinny product takes in one pass along b's rows */
    DOT_ROWS = SIMD_REGISTERS / 8,
};

/* The tile, and how many of a row's vectors of b are HELD in registers. Without VNNI, AVX2 is bound
 * by the count of instructions, so its tile has few broadcasts and reads b as it multiplies. */
#if defined(SIMD_AVX2) && PER_WORD == 2
enum { HEIGHT = 3, VECTORS = 4, HELD = 2, WIDTH = VECTORS * LANES };
#define EACH_HEIGHT(f) f(1) f(2) f(3)
#else
enum { HEIGHT = TILE_ROWS, VECTORS = TILE_VECTORS, HELD = VECTORS, WIDTH = TILE_COLUMNS };
#define EACH_HEIGHT(f) f(1) f(2) f(3) f(4) f(5) f(6)
#endif

static ALWAYS_INLINE vu32 add_products(vu32 a, vu32 b, vu32 sum) {
    return PER_WORD == 2 ? v_dot_i16(a, b, sum) : v_dot_i8(a, b, sum);
}

static ALWAYS_INLINE void add_to_word(float *to, uint32_t amount) {
    amount += word_at(to);
    memcpy(to, &amount, sizeof amount);
}

/* LANES words of one contiguous column. */
static ALWAYS_INLINE vu32 load_down(DType type, const char *from) {
    if (type == DT_I8) {
        return PER_WORD == 2 ? v_load_pairs(from) : biased(load(from));
    }
    return spread(type, PER_WORD == 2 ? (vu32)v_load_i8(from) : v_widen(v_load_half(from)), 0);
}

/* As load_down, for edges and any strides. */
static vu32 gather_down(const Integers *b, int64_t row, int64_t column, int64_t count) {
    int8_t values[SPAN] = {0};
    ROLLED for (int64_t i = 0; i < count; i++) {
        values[i] = integers_value(b, row + i, column);
    }
    return load_down(DT_I8, (const char *)values);
}

/* Packing */

/* Packs a vector of a, and adds to `sums` what BIAS will. */
static ALWAYS_INLINE vu32 put_a(float *to, const char *from, vu32 sums) {
    vu32 words = PER_WORD == 2 ? v_load_pairs(from) : load(from);
    store(to, words);
    return BIAS != 0 ? add_products(words, biased((vu32){0}), sums) : sums;
}

/* a has contiguous rows of int8. */
static Strip pack_a(const Matrix *a, Rectangle block, float *buffer) {
    const int64_t words = integer_row_words(block.columns, PER_WORD), depth = block.columns;
    for (int64_t row = 0; row < block.rows; row++) {
        const char *from = matrix_at(a, block.row + row, block.column);
        float *to = buffer + row * words;
        vu32 sums = {0};
        int64_t at = 0;
        for (; at + SPAN <= depth; at += SPAN, to += LANES) {
            v_prefetch(from, 2 * a->row_stride + at);
            sums = put_a(to, from + at, sums);
        }
        char last[SPAN] = {0};
        copy_short(last, from + at, depth - at);
        sums = put_a(to, last, sums); // NOLINT(*DeadStores): read only with a bias
        if (BIAS != 0) {
            uint32_t correction = 0;
            for (int i = 0; i < LANES; i++) {
                correction -= sums[i];
            }
            memcpy(buffer + (row + 1) * words - 1, &correction, sizeof correction);
        }
    }
    return (Strip){buffer, words, 1};
}

/* Tiles */

static ALWAYS_INLINE uint32_t correction_of(const float *a, int64_t a_row, int64_t row) {
    return BIAS != 0 ? word_at(a + (row + 1) * a_row - 1) : 0;
}

static ALWAYS_INLINE void multiply_tile(int rows, int64_t depth, const float *a, int64_t a_row,
                                        const float *b, float *to, int64_t to_row, bool adds) {
    vu32 sums[HEIGHT][VECTORS];
    UNROLLED for (int64_t row = 0; row < rows; row++) {
        UNROLLED for (int64_t part = 0; part < VECTORS; part++) {
            sums[row][part] = (vu32){0} + correction_of(a, a_row, row);
        }
        UNROLLED for (int64_t at = 0; at < WIDTH; at += GEMM_ALIGNMENT) {
            v_prefetch(to, (row * to_row + at) * (int64_t)sizeof(float));
        }
    }
#pragma GCC unroll 4
    for (int64_t at = 0; at < depth; at++, a++, b += WIDTH) {
        vu32 across[HELD];
        UNROLLED for (int64_t part = 0; part < HELD; part++) {
            across[part] = load(b + part * LANES);
        }
        UNROLLED for (int64_t row = 0; row < rows; row++) {
            vu32 down = splat(a + row * a_row);
            UNROLLED for (int64_t part = 0; part < VECTORS; part++) {
                sums[row][part] = part < HELD
                                      ? add_products(down, across[part], sums[row][part])
                                      : v_dot_i16_at(down, b + part * LANES, sums[row][part]);
            }
        }
    }
    UNROLLED for (int64_t row = 0; row < rows; row++) {
        UNROLLED for (int64_t part = 0; part < VECTORS; part++) {
            float *own = to + row * to_row + part * LANES;
            store(own, adds ? sums[row][part] + load(own) : sums[row][part]);
        }
    }
}

#define DEFINE_TILE(rows)                                                                 \
    static void tile_##rows(int64_t depth, const float *a, int64_t a_row, const float *b, \
                            float *to, int64_t to_row, bool adds) {                       \
        multiply_tile(rows, depth, a, a_row, b, to, to_row, adds);                        \
    }
#define TILE_ENTRY(rows) tile_##rows,
EACH_HEIGHT(DEFINE_TILE)

/* The result's rows hold whole tiles. Its addend is null or itself, and alpha and beta are 1. */
static void multiply(int64_t rows, Strip a, const Panels *b, const GemmResult *result) {
    static __typeof__(tile_1) *const tiles[HEIGHT] = {EACH_HEIGHT(TILE_ENTRY)};
    for (int64_t row = 0; row < rows; row += HEIGHT) {
        for (int64_t column = 0; column < b->columns; column += WIDTH) {
            tiles[min_i64(rows - row, HEIGHT) - 1](
                b->rows, a.data + row * a.row, a.row, b->data + column * b->rows,
                result->to + row * result->to_row + column, result->to_row, result->addend != NULL);
        }
    }
}

/* Skinny products, whose a is as pack_a leaves it */

/* The depth ACROSS_WORDS * PER_WORD, and `vectors` vectors of columns. */
static ALWAYS_INLINE void add_across(DType type, int vectors, const char *from, int64_t step,
                                     int64_t rows, const float *a, int64_t a_row, float *sums,
                                     int64_t sums_row) {
    vu32 words[2][ACROSS_WORDS];
    UNROLLED for (int64_t i = 0; i < ACROSS_WORDS; i++) {
        UNROLLED for (int64_t part = 0; part < vectors; part++) {
            words[part][i] =
                load_across(type, from + i * PER_WORD * step + bytes_of(type, part * LANES), step);
        }
    }
    ROLLED for (int64_t row = 0; row < rows; row++, a += a_row, sums += sums_row) {
        vu32 own[2];
        UNROLLED for (int64_t part = 0; part < vectors; part++) {
            own[part] = load(sums + part * LANES);
        }
        UNROLLED for (int64_t i = 0; i < ACROSS_WORDS; i++) {
            vu32 down = splat(a + i);
            UNROLLED for (int64_t part = 0; part < vectors; part++) {
                own[part] = add_products(down, words[part][i], own[part]);
            }
        }
        UNROLLED for (int64_t part = 0; part < vectors; part++) {
            store(sums + part * LANES, own[part]);
        }
    }
}

/* Goes along a few contiguous rows at a time. Blocks are taken one run of columns after another. */
static ALWAYS_INLINE void multiply_across(DType type, int64_t rows, const Integers *b, int64_t row,
                                          int64_t column, SkinnyProduct own) {
    enum { BAND = ACROSS_WORDS * PER_WORD, PAIR = 2 * LANES };
    const int64_t step = bytes_of(type, b->row_stride), depth = own.depth / BAND * BAND;
    const int64_t whole = own.columns / LANES * LANES, run = (int64_t)1 << b->run_shift;
    const int64_t ahead = max_i64(ceil_div(2 * PREFETCH_BYTES, max_i64(step, 1)), 2 * BAND) * step;
    for (int64_t first = 0, end; first < whole; first = end) {
        end = b->column_jump != 0 ? min_i64(first + run - (column + first) % run, whole) : whole;
        const char *band = address(type, b, row, column + first);
        for (int64_t at = 0; at < depth; at += BAND, band += BAND * step) {
            const float *a = own.a + at / PER_WORD;
            int64_t done = first;
            for (; done + PAIR <= end; done += PAIR) {
                const char *from = band + bytes_of(type, done - first);
                if (bytes_of(type, done - first) % CACHE_LINE_BYTES == 0) {
                    UNROLLED for (int64_t i = 0; i < BAND; i++) {
                        v_prefetch(from, ahead + i * step);
                    }
                }
                add_across(type, 2, from, step, rows, a, own.a_row, own.sums + done, own.sums_row);
            }
            if (done < end) {
                add_across(type, 1, band + bytes_of(type, done - first), step, rows, a, own.a_row,
                           own.sums + done, own.sums_row);
            }
        }
    }
    for (int64_t first = 0; first < own.columns; first += LANES) {
        for (int64_t at = first < whole ? depth : 0; at < own.depth; at += PER_WORD) {
            Rectangle part = {row + at, column + first, own.depth - at, own.columns - first};
            vu32 words = gather_across(b, part);
            for (int64_t i = 0; i < rows; i++) {
                float *sums = own.sums + i * own.sums_row + first;
                store(sums, add_products(splat(own.a + i * own.a_row + at / PER_WORD), words,
                                         load(sums)));
            }
        }
    }
}

/* `rows` rows of a with DOT_COLUMNS contiguous columns, whose last words are in `ends`. */
static ALWAYS_INLINE void dot_tile(DType type, int rows, int64_t depth, const float *a,
                                   int64_t a_row, const char *const from[DOT_COLUMNS],
                                   int64_t ahead, const vu32 ends[DOT_COLUMNS],
                                   uint32_t totals[][DOT_COLUMNS]) {
    vu32 sums[DOT_ROWS][DOT_COLUMNS];
    UNROLLED for (int64_t row = 0; row < rows; row++) {
        vu32 last = load(a + row * a_row + depth / SPAN * LANES);
        UNROLLED for (int j = 0; j < DOT_COLUMNS; j++) {
            sums[row][j] = add_products(last, ends[j], (vu32){0});
        }
    }
    for (int64_t at = 0; at + SPAN <= depth; at += SPAN, a += LANES) {
        UNROLLED for (int j = 0; j < DOT_COLUMNS; j++) {
            if (bytes_of(type, at) % CACHE_LINE_BYTES == 0) {
                v_prefetch(from[j], ahead + bytes_of(type, at));
            }
        }
        UNROLLED for (int j = 0; j < DOT_COLUMNS; j++) {
            vu32 words = load_down(type, from[j] + bytes_of(type, at));
            UNROLLED for (int64_t row = 0; row < rows; row++) {
                sums[row][j] = add_products(load(a + row * a_row), words, sums[row][j]);
            }
        }
    }
    UNROLLED for (int64_t row = 0; row < rows; row++) {
        vu32 turned[DOT_COLUMNS] = {sums[row][0], sums[row][1], sums[row][2], sums[row][3]};
        v_transpose_quads(sizeof(uint32_t), turned);
        vu32 x = turned[0] + turned[1] + turned[2] + turned[3];
#if LANES > 8
        x += __builtin_shufflevector(x, x, EACH_LANE(LANE_XOR, 8));
#endif
#if LANES > 4
        x += __builtin_shufflevector(x, x, EACH_LANE(LANE_XOR, 4));
#endif
        memcpy(totals[row], &x, sizeof totals[row]);
    }
}

static ALWAYS_INLINE void multiply_down(DType type, const Integers *b, int64_t row, int64_t column,
                                        SkinnyProduct own) {
    const int64_t apart = ceil_div(own.columns, DOT_COLUMNS), left = own.depth % SPAN;
    const int64_t ahead = dots_ahead(bytes_of(type, b->column_stride), bytes_of(type, own.depth));
    for (int64_t first = 0; first < apart; first++) {
        const char *from[DOT_COLUMNS];
        vu32 ends[DOT_COLUMNS] = {0};
        for (int j = 0; j < DOT_COLUMNS; j++) {
            int64_t at = column + min_i64(first + j * apart, own.columns - 1);
            from[j] = address(type, b, row, at);
            if (left > 0) {
                ends[j] = gather_down(b, row + own.depth - left, at, left);
            }
        }
        for (int64_t i = 0, height; i < own.rows; i += height) {
            uint32_t totals[DOT_ROWS][DOT_COLUMNS];
            const float *a = own.a + i * own.a_row;
            if (i + DOT_ROWS <= own.rows) {
                height = DOT_ROWS;
                dot_tile(type, DOT_ROWS, own.depth, a, own.a_row, from, ahead, ends, totals);
            } else {
                height = 1;
                dot_tile(type, 1, own.depth, a, own.a_row, from, ahead, ends, totals);
            }
            for (int64_t k = 0; k < height; k++) {
                for (int j = 0; j < DOT_COLUMNS && first + j * apart < own.columns; j++) {
                    add_to_word(own.sums + (i + k) * own.sums_row + first + j * apart,
                                totals[k][j]);
                }
            }
        }
    }
}

static bool reads_in_place(const Matrix *matrix, int64_t depth) {
    const Integers *b = matrix->data;
    return has_contiguous_rows(b) || (b->row_stride == 1 && b->row_jump == 0 && depth >= 4 * SPAN);
}

static void multiply_skinny(const Matrix *matrix, int64_t row, int64_t column,
                            const SkinnyProduct *product) {
    const Integers *b = matrix->data;
    if (!has_contiguous_rows(b)) {
        b->dtype == DT_I8 ? multiply_down(DT_I8, b, row, column, *product)
                          : multiply_down(DT_I4, b, row, column, *product);
    } else if (b->dtype == DT_I4) {
        multiply_across(DT_I4, product->rows, b, row, column, *product);
    } else if (product->rows == 1) {
        multiply_across(DT_I8, 1, b, row, column, *product);
    } else {
        multiply_across(DT_I8, product->rows, b, row, column, *product);
    }
    for (int64_t i = 0; BIAS != 0 && i < product->rows; i++) {
        for (int64_t at = 0; at < product->columns; at += LANES) {
            float *sums = product->sums + i * product->sums_row + at;
            store(sums, load(sums) + correction_of(product->a, product->a_row, i));
        }
    }
}

#define INTEGER_TILE                                                                             \
    .a_dtypes = DTYPE_BIT(DT_I8), .b_dtypes = DTYPE_BIT(DT_I8) | DTYPE_BIT(DT_I4),               \
    .accumulator = DT_I32, .tile_rows = HEIGHT, .tile_columns = WIDTH,                           \
    .packed = PER_WORD == 2 ? DT_I16 : DT_I8, .depth_multiple = QUANTIZED_RUN, .pack_a = pack_a, \
    .pack_b = pack_b, .multiply = multiply, .reads_in_place = reads_in_place,                    \
    .multiply_skinny = multiply_skinny

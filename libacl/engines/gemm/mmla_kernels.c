/* The microkernels for Arm's smmla and bfmmla. Each takes two words of two rows of a, and two words
 * of two columns of b, and adds to a vector that holds their 2 x 2 sums.
 *
 * bfmmla takes subnormals as zero, and rounds sums to odd: an exact sum stays exact, and any other
 * is off by less than one last place of float32. */
#include "engines/gemm/kernels.h"

#if defined(SIMD_NEON)
#include "engines/gemm/unit_kernels.h"

enum { ROW_PAIRS = TILE_ROWS / 2 };

/* Interleaves each two rows of words, in place. An odd last row stays as it is. */
static void zip_words(const Panels *b) {
    for (int64_t column = 0; column < b->columns; column += TILE_COLUMNS) {
        float *words = b->data + column * b->rows;
        for (int64_t row = 0; row + 1 < b->rows; row += 2, words += 2 * TILE_COLUMNS) {
            UNROLLED for (int64_t at = 0; at < TILE_COLUMNS; at += LANES) {
                vf32 even = v_load(words + at), odd = v_load(words + TILE_COLUMNS + at);
                v_store(words + at, vzip1q_f32(even, odd));
                v_store(words + TILE_COLUMNS + at, vzip2q_f32(even, odd));
            }
        }
    }
}

static ALWAYS_INLINE vf32 load_unzipped(const UnitTile *tile, int64_t word, int64_t column) {
    const float *from = tile->panel + word / 2 * 2 * TILE_COLUMNS + column;
    if (word == tile->words / 2 * 2) {
        return v_load(from);
    }
    vf32 left = v_load(from), right = v_load(from + TILE_COLUMNS);
    return word % 2 == 0 ? vuzp1q_f32(left, right) : vuzp2q_f32(left, right);
}

typedef vu32 Sums[ROW_PAIRS][TILE_VECTORS][2];

/* Two words of depth, from `word`. If `is_last`, b has only one. */
static ALWAYS_INLINE void add_step(DType type, int pairs, bool is_last, Sums sums,
                                   const float *const a[TILE_ROWS], int64_t word, const float *b) {
    vu32 down[ROW_PAIRS];
    UNROLLED for (int64_t i = 0; i < pairs; i++) {
        down[i] = (vu32)vcombine_u8(vld1_u8((const uint8_t *)(a[2 * i] + word)),
                                    vld1_u8((const uint8_t *)(a[2 * i + 1] + word)));
    }
    UNROLLED for (int64_t part = 0; part < TILE_VECTORS; part++) {
        UNROLLED for (int64_t half = 0; half < 2; half++) {
            vf32 across = v_load(b + (is_last ? 0 : half * TILE_COLUMNS) + part * LANES);
            if (is_last) {
                across = half == 0 ? vzip1q_f32(across, (vf32){0}) : vzip2q_f32(across, (vf32){0});
            }
            UNROLLED for (int64_t i = 0; i < pairs; i++) {
                if (type == DT_BF16) {
                    NEON_BFMMLA(sums[i][part][half], down[i], across);
                } else {
                    NEON_SMMLA(sums[i][part][half], down[i], across);
                }
            }
        }
    }
}

/* The last row stands in for one that is missing. */
static ALWAYS_INLINE void sum_tile(DType type, int pairs, const UnitTile *tile) {
    Sums sums;
    const float *a[TILE_ROWS], *b = tile->panel;
    UNROLLED for (int64_t row = 0; row < 2 * pairs; row++) {
        a[row] = tile->a.data + min_i64(row, tile->rows - 1) * tile->a.row;
        UNROLLED for (int64_t part = 0; part < TILE_VECTORS; part++) {
            sums[row / 2][part][row % 2] = (vu32){0};
        }
    }
    int64_t word = 0;
    for (; word + 1 < tile->words; word += 2, b += 2 * TILE_COLUMNS) {
        add_step(type, pairs, false, sums, a, word, b);
    }
    if (word < tile->words) {
        add_step(type, pairs, true, sums, a, word, b);
    }
    float *to = tile->sums;
    UNROLLED for (int64_t i = 0; i < pairs; i++) {
        UNROLLED for (int64_t part = 0; part < TILE_VECTORS; part++) {
            vu32 rows[2];
            v_zip_quads(8, sums[i][part][0], sums[i][part][1], rows);
            v_store(to + 2 * i * TILE_COLUMNS + part * LANES, (vf32)rows[0]);
            v_store(to + (2 * i + 1) * TILE_COLUMNS + part * LANES, (vf32)rows[1]);
        }
    }
}

/* Functions of their own, so that nothing else competes for the registers. */
#define DEFINE_SUM(type, pairs)                                                        \
    static __attribute__((noinline)) void sum_##type##_##pairs(const UnitTile *tile) { \
        sum_tile(type, pairs, tile);                                                   \
    }
#define EACH_HEIGHT(f, type) f(type, 1) f(type, 2) f(type, 3)
#define SUM_ENTRY(type, pairs) sum_##type##_##pairs,
EACH_HEIGHT(DEFINE_SUM, DT_BF16)
EACH_HEIGHT(DEFINE_SUM, DT_I8)

static ALWAYS_INLINE void multiply(DType type, int64_t rows, Strip a, const Panels *b,
                                   const GemmResult *result) {
    static void (*const sum[2][ROW_PAIRS])(const UnitTile *) = {{EACH_HEIGHT(SUM_ENTRY, DT_BF16)},
                                                                {EACH_HEIGHT(SUM_ENTRY, DT_I8)}};
    float sums[TILE_ROWS * TILE_COLUMNS];
    for (int64_t row = 0; row < rows; row += TILE_ROWS) {
        int64_t height = min_i64(rows - row, TILE_ROWS);
        bool mends = type == DT_BF16 && may_flush(a, row, row + height, b);
        for (int64_t column = 0; column < b->columns; column += TILE_COLUMNS) {
            Rectangle part = {row, column, height, min_i64(b->columns - column, TILE_COLUMNS)};
            UnitTile tile = unit_tile(part, a, b, sums, result);
            sum[type == DT_I8][(height - 1) / 2](&tile);
            if (mends) {
                mend_subnormals(&tile, load_unzipped);
            }
            finish_rows(type, &tile, 0, height);
        }
    }
}

static void multiply_pairs(int64_t rows, Strip a, const Panels *b, const GemmResult *result) {
    multiply(DT_BF16, rows, a, b, result);
}

static void multiply_quads(int64_t rows, Strip a, const Panels *b, const GemmResult *result) {
    multiply(DT_I8, rows, a, b, result);
}

static void pack_zipped_pairs(const Matrix *b, int64_t row, int64_t column, Panels *to) {
    pack_pairs(b, row, column, to);
    zip_words(to);
}

static void pack_zipped_quads(const Matrix *b, int64_t row, int64_t column, Panels *to) {
    QUADS.pack_b(b, row, column, to);
    zip_words(to);
}

#define MMLA_TILE .tile_rows = TILE_ROWS, .tile_columns = TILE_COLUMNS

MICROKERNEL(bf16_mmla, UNIT_PAIRS, MMLA_TILE, .needs = CPU_NEON_BF16, .pack_b = pack_zipped_pairs,
            .multiply = multiply_pairs);
MICROKERNEL(int8_mmla, UNIT_QUADS, MMLA_TILE, .needs = CPU_NEON_I8MM | QUAD_FEATURES,
            .pack_b = pack_zipped_quads, .multiply = multiply_quads);
#endif

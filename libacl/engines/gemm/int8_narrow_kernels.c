/* AVX2's shortcut for integer products. vpmaddubsw multiplies bytes, but saturates each sum of two
 * products at int16. With a made unsigned, that cannot happen while the two values of b add up to
 * at most 128 in magnitude. Packing looks at every pair. A vector with a larger one is split into
 * halves, one of which is listed to be multiplied apart; a block with many such is declined. */
#include "engines/gemm/kernels.h"

#if defined(SIMD_AVX2)
#define PER_WORD 4
#define BIAS 0
#include "engines/gemm/integer_panels.h"
#include "engines/gemm/lookahead.h"

enum { HEIGHT = 3, VECTORS = 4, WIDTH = VECTORS * LANES, A_BIAS = 128 };

/* The shortcut stops gaining when a fifth of the vectors are split. A sample's share is held to
 * that, and a block's to the room that there is. */
enum { LEAST_DEPTH = 64, SAMPLE_DEPTH = 128, SAMPLE_SHARE = 5, BLOCK_SHARE = 3 };

typedef int8_t Bytes __attribute__((vector_size(VECTOR_BYTES)));
typedef int32_t __attribute__((may_alias)) Index;

/* What follows the panels. */
typedef struct Extras {
    float *starts; /* for each column, what takes A_BIAS out of its sums again */
    float *halves; /* a vector for each split one, by column and then by depth */
    Index *depths; /* of those, in words */
    Index *firsts; /* for each vector of columns and one more, its first place in both */
    int64_t room;
} Extras;

static Extras extras_of(const Panels *b) {
    const int64_t columns = round_up(b->columns, WIDTH);
    const int64_t room = columns / LANES * b->rows / BLOCK_SHARE;
    float *starts = b->data + columns * b->rows, *halves = starts + columns;
    Index *depths = (Index *)(halves + room * LANES);
    return (Extras){starts, halves, depths, depths + room, room};
}

static ALWAYS_INLINE __m256i pair_sums(vu32 b) {
    return _mm256_maddubs_epi16(_mm256_set1_epi8(1), (__m256i)b);
}

static ALWAYS_INLINE bool may_saturate(vu32 b) {
    return _mm256_movemask_epi8((__m256i)((vi16)_mm256_abs_epi16(pair_sums(b)) > 128)) != 0;
}

static ALWAYS_INLINE vu32 add_products(vu32 a, const float *b, vu32 sum) {
    __asm__("vpmaddubsw %2, %1, %%ymm15\n\tvpmaddwd %3, %%ymm15, %%ymm15\n\tvpaddd %%ymm15, %0, %0"
            : "+x"(sum)
            : "x"(a), "m"(*(const char (*)[VECTOR_BYTES])b), "x"(_mm256_set1_epi16(1))
            : "xmm15");
    return sum;
}

static bool is_promising(const Matrix *b, int64_t row, int64_t column, const Panels *to) {
    Panels sample =
        PANELS(to->data, min_i64(to->rows, SAMPLE_DEPTH), min_i64(to->columns, WIDTH), WIDTH);
    pack_b(b, row, column, &sample);
    int64_t split = 0;
    for (int64_t i = 0; i < sample.rows * VECTORS; i++) {
        split += may_saturate(load(sample.data + i * LANES));
    }
    return split * SAMPLE_SHARE <= sample.rows * VECTORS;
}

/* False if the list has no room. */
static bool split_large_pairs(const Panels *b) {
    const Extras extras = extras_of(b);
    const int64_t depth = b->rows;
    int64_t count = 0;
    extras.firsts[0] = 0;
    for (int64_t column = 0; column < round_up(b->columns, WIDTH); column += LANES) {
        float *words = panels_at(b, 0, column);
        Index *depths = extras.depths + count;
        int64_t found = 0;
        vu32 totals = {0};
        for (int64_t at = 0; at < depth; at++) {
            vu32 x = load(words + at * WIDTH);
            totals += (vu32)_mm256_madd_epi16(pair_sums(x), _mm256_set1_epi16(-A_BIAS));
            depths[found] = (int32_t)at; /* kept only if it counts, which needs no branch */
            found += may_saturate(x);
            if (count + found >= extras.room) {
                return false;
            }
        }
        for (int64_t i = 0; i < found; i++, count++) {
            float *own = words + (int64_t)depths[i] * WIDTH;
            Bytes whole = (Bytes)load(own), half = whole >> 1;
            store(own, (vu32)(whole - half));
            store(extras.halves + count * LANES, (vu32)half);
        }
        store(extras.starts + column, totals);
        extras.firsts[column / LANES + 1] = (int32_t)count;
    }
    return true;
}

static void try_pack_b(const Matrix *b, int64_t row, int64_t column, Panels *to) {
    if (to->rows >= LEAST_DEPTH && (b->dtype == DT_I4 || is_promising(b, row, column, to))) {
        pack_b(b, row, column, to);
        if (split_large_pairs(to)) {
            return;
        }
    }
    to->rows = 0;
}

/* a has contiguous rows of int8. */
static Strip pack_a(const Matrix *a, Rectangle block, float *buffer) {
    const int64_t words = integer_row_words(block.columns, PER_WORD), depth = block.columns;
    for (int64_t row = 0; row < block.rows; row++) {
        const char *from = matrix_at(a, block.row + row, block.column);
        char *to = (char *)(buffer + row * words), last[VECTOR_BYTES] = {0};
        int64_t at = 0;
        for (; at + VECTOR_BYTES <= depth; at += VECTOR_BYTES) {
            store(to + at, load(from + at) ^ A_BIAS * 0x01010101U);
        }
        copy_short(last, from + at, depth - at);
        store(to + at, load(last) ^ A_BIAS * 0x01010101U);
    }
    return (Strip){buffer, words, 1};
}

static ALWAYS_INLINE void add_word(int rows, Strip a, int64_t at, const float *b,
                                   vu32 sums[HEIGHT][VECTORS]) {
    UNROLLED for (int64_t row = 0; row < rows; row++) {
        vu32 down = splat(a.data + row * a.row + at);
        UNROLLED for (int64_t part = 0; part < VECTORS; part++) {
            sums[row][part] = add_products(down, b + at * WIDTH + part * LANES, sums[row][part]);
        }
    }
}

/* Fetches a row of the next strip, from `next`, as it goes. */
static ALWAYS_INLINE void multiply_tile(int rows, Strip a, const Panels *b, const Extras *extras,
                                        int64_t column, uintptr_t next, const GemmResult *result) {
    const int64_t depth = b->rows, to_row = result->to_row;
    float *to = result->to + column;
    vu32 sums[HEIGHT][VECTORS];
    UNROLLED for (int64_t row = 0; row < rows; row++) {
        UNROLLED for (int64_t part = 0; part < VECTORS; part++) {
            sums[row][part] = load(extras->starts + column + part * LANES);
        }
        UNROLLED for (int64_t at = 0; at < WIDTH; at += GEMM_ALIGNMENT) {
            v_prefetch(to, (row * to_row + at) * (int64_t)sizeof(float));
        }
    }
    const float *words = b->data + column * depth;
    int64_t at = 0;
    ROLLED for (; at + TRICKLE_STEPS <= depth; at += TRICKLE_STEPS) {
        v_prefetch((const void *)next, at * PER_WORD);
        UNROLLED for (int64_t i = 0; i < TRICKLE_STEPS; i++) {
            add_word(rows, a, at + i, words, sums);
        }
    }
    ROLLED for (; at < depth; at++) {
        add_word(rows, a, at, words, sums);
    }
    const Index *firsts = extras->firsts + column / LANES;
    UNROLLED for (int64_t part = 0; part < VECTORS; part++) {
        ROLLED for (int64_t i = firsts[part], end = firsts[part + 1]; i < end; i++) {
            UNROLLED for (int64_t row = 0; row < rows; row++) {
                sums[row][part] = add_products(splat(a.data + row * a.row + extras->depths[i]),
                                               extras->halves + i * LANES, sums[row][part]);
            }
        }
    }
    const bool adds = result->addend != NULL;
    UNROLLED for (int64_t row = 0; row < rows; row++) {
        UNROLLED for (int64_t part = 0; part < VECTORS; part++) {
            float *own = to + row * to_row + part * LANES;
            store(own, adds ? sums[row][part] + load(own) : sums[row][part]);
        }
    }
}

/* As that of integer_tile.h, but b must say what is upcoming. */
static void multiply(int64_t rows, Strip a, const Panels *b, const GemmResult *result) {
    const Extras extras = extras_of(b);
    Upcoming upcoming = *b->upcoming;
    const int64_t lines = ceil_div(lookahead_lines(&upcoming.b), ceil_div(b->columns, WIDTH));
    for (int64_t row = 0; row < rows; row += HEIGHT, a.data += HEIGHT * a.row) {
        const GemmResult own = gemm_result_from(result, row, 0);
        for (int64_t column = 0; column < b->columns; column += WIDTH) {
            uintptr_t next =
                upcoming.a.run + (uintptr_t)(column / WIDTH % HEIGHT * upcoming.a.stride);
            fetch_lines(&upcoming.b, lines);
            if (rows - row >= HEIGHT) {
                multiply_tile(HEIGHT, a, b, &extras, column, next, &own);
            } else if (rows - row == 2) {
                multiply_tile(2, a, b, &extras, column, next, &own);
            } else {
                multiply_tile(1, a, b, &extras, column, next, &own);
            }
        }
    }
}

MICROKERNEL(int8_narrow, .tile_rows = HEIGHT, .tile_columns = WIDTH, .packed = DT_I8,
            .pack_a = pack_a, .pack_b = try_pack_b, .multiply = multiply);
#endif

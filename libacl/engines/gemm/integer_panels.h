/* Packs the b of an integer product. The file that includes this defines PER_WORD, the values in a
 * word, and BIAS, which is added to each: 0, or 128 for words of four. */
#pragma once

#include "cpu/simd/small_integers.h"
#include "engines/gemm/integers.h"
#include "engines/gemm/kernels.h"

static ALWAYS_INLINE vu32 load(const void *from) {
    return (vu32)v_load_i32(from);
}

static ALWAYS_INLINE void store(void *to, vu32 words) {
    v_store_i32(to, (vi32)words);
}

static ALWAYS_INLINE uint32_t word_at(const void *from) {
    uint32_t word;
    memcpy(&word, from, sizeof word);
    return word;
}

static ALWAYS_INLINE vu32 splat(const void *from) {
    return (vu32)v_splat_i32((int32_t)word_at(from));
}

static ALWAYS_INLINE int bits_of(DType type) {
    return type == DT_I4 ? 4 : 8;
}

static ALWAYS_INLINE int64_t bytes_of(DType type, int64_t values) {
    return type == DT_I4 ? values >> 1 : values;
}

static ALWAYS_INLINE const char *address(DType type, const Integers *b, int64_t row,
                                         int64_t column) {
    return (const char *)b->values + bytes_of(type, integers_index(b, row, column));
}

static ALWAYS_INLINE vu32 biased(vu32 words) {
    return words ^ (BIAS * 0x01010101U);
}

/* Words of b, from lanes that have a value in their top bits and anything below. */
static ALWAYS_INLINE vu32 join(DType type, const vu32 tops[PER_WORD]) {
    if (PER_WORD == 2) {
        return (vu32)((vi16)(tops[0] >> 16 | (tops[1] & 0xFFFF0000)) >> (16 - bits_of(type)));
    }
    vu32 words = {0};
    UNROLLED for (int i = 0; i < PER_WORD; i++) {
        words |= ((vu32)((vi32)tops[i] >> (32 - bits_of(type))) & 0xFF) << 8 * i;
    }
    return biased(words);
}

/* Words of b, from lanes that hold neighbours in depth. They begin with the value `first`. */
static ALWAYS_INLINE vu32 spread(DType type, vu32 values, int first) {
    if (type == DT_I8 && PER_WORD == 4) {
        return biased(values);
    }
    vu32 tops[PER_WORD];
    UNROLLED for (int i = 0; i < PER_WORD; i++) {
        tops[i] = values << (32 - bits_of(type) * (first + i + 1));
    }
    return join(type, tops);
}

static ALWAYS_INLINE vu32 load_tops(DType type, const char *from) {
    return type == DT_I8 ? (vu32)v_load_i8(from) << 24 : v_load_i4_tops(from);
}

/* A word for each of LANES columns, from contiguous rows that are `step` bytes apart. */
static ALWAYS_INLINE vu32 load_across(DType type, const char *from, int64_t step) {
    if (type == DT_I8 && PER_WORD == 2) {
        return v_zip_pairs(from, from + step);
    }
    vu32 tops[PER_WORD];
    UNROLLED for (int i = 0; i < PER_WORD; i++) {
        tops[i] = load_tops(type, from + i * step);
    }
    return join(type, tops);
}

/* As load_across, for edges and any strides. Zeros stand for what is outside `part`. */
static vu32 gather_across(const Integers *b, Rectangle part) {
    int8_t values[PER_WORD][LANES] = {0};
    ROLLED for (int64_t row = 0; row < min_i64(part.rows, PER_WORD); row++) {
        ROLLED for (int64_t column = 0; column < min_i64(part.columns, LANES); column++) {
            values[row][column] = integers_value(b, part.row + row, part.column + column);
        }
    }
    return load_across(DT_I8, (const char *)values, LANES);
}

static bool has_contiguous_rows(const Integers *b) {
    return b->column_stride == 1 && b->row_jump == 0;
}

/* This and the next pack whole vectors of columns, and give the depth that they reached. */
static ALWAYS_INLINE int64_t pack_rows(DType type, Integers b, Rectangle block, Panels to) {
    enum { BAND = 16 };
    const int64_t step = bytes_of(type, b.row_stride), depth = block.rows / PER_WORD * PER_WORD;
    const int64_t band = b.column_jump != 0 ? depth : BAND;
    for (int64_t row = 0; row < depth; row += band) {
        for (int64_t column = 0; column + LANES <= block.columns; column += LANES) {
            const char *from = address(type, &b, block.row + row, block.column + column);
            float *target = panels_at(&to, row / PER_WORD, column);
            bool prefetches = bytes_of(type, column) % CACHE_LINE_BYTES == 0;
            for (int64_t i = min_i64(band, depth - row); i > 0; i -= PER_WORD) {
                UNROLLED for (int j = 0; j < PER_WORD; j++) {
                    if (prefetches) {
                        v_prefetch(from, (BAND + j) * step);
                    }
                }
                store(target, load_across(type, from, step));
                from += PER_WORD * step;
                target += to.width;
            }
        }
    }
    return depth;
}

static ALWAYS_INLINE int64_t pack_columns(DType type, Integers b, Rectangle block, Panels to) {
    const int per_lane = 32 / bits_of(type), per_quad = 4 * per_lane;
    const int64_t step = bytes_of(type, b.column_stride), depth = block.rows / per_quad * per_quad;
    for (int64_t column = 0; column + LANES <= block.columns; column += LANES) {
        float *target = panels_at(&to, 0, column);
        for (int64_t row = 0; row < depth; row += per_quad) {
            const char *from = address(type, &b, block.row + row, block.column + column);
            vu32 lanes[4];
            UNROLLED for (int i = 0; i < 4; i++) {
                lanes[i] = v_load_quads(from + i * step, 4 * step);
            }
            UNROLLED for (int i = 0; i < LANES; i += 4) {
                v_prefetch(from, (LANES + i + row / per_quad % 4) * step);
            }
            v_transpose_quads(sizeof(uint32_t), lanes);
            UNROLLED for (int i = 0; i < 4; i++) {
                UNROLLED for (int first = 0; first < per_lane; first += PER_WORD) {
                    store(target, spread(type, lanes[i], first));
                    target += to.width;
                }
            }
        }
    }
    return depth;
}

static void pack_b(const Matrix *matrix, int64_t row, int64_t column, Panels *to) {
    const Integers *b = matrix->data;
    const Rectangle block = {row, column, to->rows, to->columns};
    to->rows = ceil_div(block.rows, PER_WORD);
    int64_t done = 0;
    if (has_contiguous_rows(b)) {
        done =
            b->dtype == DT_I8 ? pack_rows(DT_I8, *b, block, *to) : pack_rows(DT_I4, *b, block, *to);
    } else if (b->row_stride == 1) {
        done = b->dtype == DT_I8 ? pack_columns(DT_I8, *b, block, *to)
                                 : pack_columns(DT_I4, *b, block, *to);
    }
    for (int64_t at = 0; at < round_up(block.columns, to->width); at += LANES) {
        for (int64_t i = at + LANES <= block.columns ? done : 0; i < block.rows; i += PER_WORD) {
            Rectangle part = {row + i, column + at, block.rows - i, block.columns - at};
            store(panels_at(to, i / PER_WORD, at), gather_across(b, part));
        }
    }
}

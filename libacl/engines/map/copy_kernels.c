/* Copies of two-dimensional tiles. Each path is written once, and inlined for each element size. */
#include "base/util.h"
#include "cpu/simd/simd.h"
#include "engines/map/move.h"

enum {
    LONG_ROW_BYTES = 1024, /* from here on, a call to memcpy pays for itself */
    CROWDED_STRIDE = 512,  /* rows a multiple of this apart use at most 8 sets of the cache */
    STAGE_ROWS = 64,
    STAGE_ROW_BYTES = 256,
    LINE_VECTORS = CACHE_LINE_BYTES / VECTOR_BYTES,
};

typedef struct Tile {
    int64_t rows, columns;
    char *to;
    int64_t to_row, to_column;
    const char *from;
    int64_t from_row, from_column;
} Tile;

static void copy_rows(int64_t rows, int64_t bytes, char *to, int64_t to_row, const char *from,
                      int64_t from_row) {
    if (bytes >= LONG_ROW_BYTES) {
        for (int64_t row = 0; row < rows; row++) {
            memcpy(to + row * to_row, from + row * from_row, bytes);
        }
    } else if (bytes >= VECTOR_BYTES) {
        int64_t last = bytes - VECTOR_BYTES;
        for (int64_t row = 0; row < rows; row++) {
            char *target = to + row * to_row;
            const char *source = from + row * from_row;
            for (int64_t at = 0; at < last; at += VECTOR_BYTES) {
                v_store_i32(target + at, v_load_i32(source + at));
            }
            v_store_i32(target + last, v_load_i32(source + last));
        }
    } else {
        for (int64_t row = 0; row < rows; row++) {
            copy_short(to + row * to_row, from + row * from_row, bytes);
        }
    }
}

static ALWAYS_INLINE vi32 repeat_element(int size, const char *element) {
    if (size == QUAD_BYTES) {
        return (vi32)v_load_quads(element, 0);
    }
    if (size == 8) {
        int64_t value;
        memcpy(&value, element, sizeof value);
        return (vi32)((vi64){0} + value);
    }
    if (size == 1) {
        return (vi32)((vu32){0} + (uint8_t)*element * 0x01010101U);
    }
    if (size == 2) {
        uint16_t value;
        memcpy(&value, element, sizeof value);
        return (vi32)((vu32){0} + value * 0x00010001U);
    }
    int32_t value;
    memcpy(&value, element, sizeof value);
    return v_splat_i32(value);
}

/* For rows of at least a vector. */
static ALWAYS_INLINE void fill_rows(int size, Tile tile) {
    int64_t last = tile.columns * size - VECTOR_BYTES;
    for (int64_t row = 0; row < tile.rows; row++) {
        vi32 pattern = repeat_element(size, tile.from + row * tile.from_row);
        char *target = tile.to + row * tile.to_row;
        for (int64_t at = 0; at < last; at += VECTOR_BYTES) {
            v_store_i32(target + at, pattern);
        }
        v_store_i32(target + last, pattern);
    }
}

static ALWAYS_INLINE void copy_elements(int size, Tile tile) {
    for (int64_t row = 0; row < tile.rows; row++) {
        char *target = tile.to + row * tile.to_row;
        const char *source = tile.from + row * tile.from_row;
#pragma GCC unroll 4
        for (int64_t column = 0; column < tile.columns; column++) {
            memcpy(target + column * tile.to_column, source + column * tile.from_column, size);
        }
    }
}

/* With constant strides, the compiler reverses whole vectors. */
static ALWAYS_INLINE void reverse_row(int size, int64_t count, char *restrict to,
                                      const char *restrict from) {
    for (int64_t at = 0; at < count; at++) {
        memcpy(to + at * size, from - at * size, size);
    }
}

/* Turns one quad from each of 64 / size rows into 16 / size rows of a cache line each. */
static ALWAYS_INLINE void transpose_lines(int size, char *to, int64_t to_row, const char *from,
                                          int64_t from_row) {
    const int64_t side = QUAD_BYTES / size;
    vu32 lines[LINE_VECTORS][QUAD_BYTES];
    UNROLLED for (int64_t part = 0; part < LINE_VECTORS; part++) {
        UNROLLED for (int64_t i = 0; i < side; i++) {
            const char *first = from + (part * VECTOR_BYTES / size + i) * from_row;
            lines[part][i] = v_load_quads(first, side * from_row);
        }
        v_transpose_quads(size, lines[part]);
    }
    UNROLLED for (int64_t i = 0; i < side; i++) {
        UNROLLED for (int64_t part = 0; part < LINE_VECTORS; part++) {
            v_store_i32(to + i * to_row + part * VECTOR_BYTES, (vi32)lines[part][i]);
        }
    }
}

/* At the edges, lanes past the staged data are shuffled too, but not copied out. */
static ALWAYS_INLINE void transpose_stage(int size, int64_t rows, int64_t columns, char *to,
                                          int64_t to_row, const char *stage) {
    const int64_t side = QUAD_BYTES / size, line = CACHE_LINE_BYTES / size;
    _Alignas(CACHE_LINE_BYTES) char edge[QUAD_BYTES * CACHE_LINE_BYTES];
    for (int64_t row = 0; row < rows; row += side) {
        ROLLED for (int64_t column = 0; column < columns; column += line) {
            char *target = to + row * to_row + column * size;
            bool whole = row + side <= rows && column + line <= columns;
            transpose_lines(size, whole ? target : edge, whole ? to_row : CACHE_LINE_BYTES,
                            stage + column * STAGE_ROW_BYTES + row * size, STAGE_ROW_BYTES);
            if (!whole) {
                copy_rows(min_i64(side, rows - row), min_i64(line, columns - column) * size, target,
                          to_row, edge, CACHE_LINE_BYTES);
            }
        }
    }
}

/* Rows a power of two apart share a cache set, and evict each other if they are visited in turn.
 * So the source is staged a run at a time, and the result is written in whole lines. */
static ALWAYS_INLINE void transpose(int size, Tile tile) {
    _Alignas(CACHE_LINE_BYTES) char stage[STAGE_ROWS * STAGE_ROW_BYTES];
    for (int64_t row = 0; row < tile.rows; row += STAGE_ROW_BYTES / size) {
        int64_t rows = min_i64(tile.rows - row, STAGE_ROW_BYTES / size);
        for (int64_t column = 0; column < tile.columns; column += STAGE_ROWS) {
            int64_t columns = min_i64(tile.columns - column, STAGE_ROWS);
            copy_rows(columns, rows * size, stage, STAGE_ROW_BYTES,
                      tile.from + row * size + column * tile.from_column, tile.from_column);
            transpose_stage(size, rows, columns, tile.to + row * tile.to_row + column * size,
                            tile.to_row, stage);
        }
    }
}

/* With no stage, for a tile of at least a quad by a line. At the edges, pieces overlap. Each strip
 * of the source fetches the next. */
static ALWAYS_INLINE void transpose_directly(int size, Tile tile) {
    const int64_t side = QUAD_BYTES / size, line = CACHE_LINE_BYTES / size;
    for (int64_t across = 0; across < tile.columns; across += line) {
        int64_t column = min_i64(across, tile.columns - line);
        const char *from = tile.from + column * tile.from_column;
        ROLLED for (int64_t down = 0; down < tile.rows; down += side) {
            int64_t row = min_i64(down, tile.rows - side);
            UNROLLED for (int64_t i = 0; i < side; i++) {
                v_prefetch(from, (line + down % line + i) * tile.from_column +
                                     down / line * CACHE_LINE_BYTES);
            }
            transpose_lines(size, tile.to + row * tile.to_row + column * size, tile.to_row,
                            from + row * size, tile.from_column);
        }
    }
}

static inline Tile swap_axes(Tile tile) {
    return (Tile){tile.columns, tile.rows, tile.to,          tile.to_column,
                  tile.to_row,  tile.from, tile.from_column, tile.from_row};
}

static ALWAYS_INLINE void copy_tile(int size, Tile tile) {
    if (tile.columns == 1 || (tile.rows > 1 && tile.to_row == size)) {
        tile = swap_axes(tile);
    }
    bool dense_target = tile.to_column == size;
    int64_t row_bytes = tile.columns * size;
    if (dense_target && tile.from_column == size) {
        copy_rows(tile.rows, row_bytes, tile.to, tile.to_row, tile.from, tile.from_row);
    } else if (dense_target && tile.from_column == 0 && row_bytes >= VECTOR_BYTES) {
        fill_rows(size, tile);
    } else if (dense_target && tile.from_column == -size && row_bytes >= VECTOR_BYTES) {
        for (int64_t row = 0; row < tile.rows; row++) {
            reverse_row(size, tile.columns, tile.to + row * tile.to_row,
                        tile.from + row * tile.from_row);
        }
    } else if (size < QUAD_BYTES && dense_target && tile.from_row == size && tile.rows >= 8 &&
               tile.columns >= 8) {
        if (size > 1 && row_bytes >= CACHE_LINE_BYTES && tile.from_column % CROWDED_STRIDE != 0) {
            transpose_directly(size, tile);
        } else {
            transpose(size, tile);
        }
    } else {
        /* A very short inner loop costs more than the stride of the other order. */
        copy_elements(size, tile.columns < 4 && tile.rows > tile.columns ? swap_axes(tile) : tile);
    }
}

#define DEFINE_TILE(size)                                                                     \
    static void copy_tile_##size(int64_t rows, int64_t columns, char *to, int64_t to_row,     \
                                 int64_t to_column, const char *from, int64_t from_row,       \
                                 int64_t from_column) {                                       \
        copy_tile(size,                                                                       \
                  (Tile){rows, columns, to, to_row, to_column, from, from_row, from_column}); \
    }

DEFINE_TILE(1)
DEFINE_TILE(2)
DEFINE_TILE(4)
DEFINE_TILE(8)
DEFINE_TILE(16)

/* Only whole lines are streamed: part of one would make memory read and merge the rest. */
static void stream(void *to, const void *from, int64_t bytes) {
    char *target = to;
    const char *source = from;
    int64_t at = min_i64(bytes, (int64_t)(-(uintptr_t)to % CACHE_LINE_BYTES));
    copy_rows(1, at, target, 0, source, 0);
    for (; at + CACHE_LINE_BYTES <= bytes; at += CACHE_LINE_BYTES) {
        UNROLLED for (int64_t part = 0; part < CACHE_LINE_BYTES; part += VECTOR_BYTES) {
            v_stream(target + at + part, v_load(source + at + part));
        }
    }
    copy_rows(1, bytes - at, target + at, 0, source + at, 0);
}

const CopyKernels PER_ISA(copy_kernels) = {
    .tile = {copy_tile_1, copy_tile_2, copy_tile_4, copy_tile_8, copy_tile_16},
    .stream = stream,
    .stream_fence = v_stream_fence,
};

/* The first position of an element that equals the parameter or is NaN; INT64_MAX for none. */
#include "engines/reduce/define.h"

static ALWAYS_INLINE vi32 matches(DType dtype, const char *row, int64_t at, int64_t count,
                                  vf32 wanted) {
    const char *from = row + at * float_size(dtype);
    if (at + LANES <= count) {
        vf32 x = v_load_as(dtype, from);
        return (x == wanted) | v_is_nan(x);
    }
    vf32 x = v_load_partial_as(dtype, from, count - at);
    return ((x == wanted) | v_is_nan(x)) & (v_lane_numbers() < (int32_t)(count - at));
}

static ALWAYS_INLINE void find_in_rows(DType dtype, ReduceTile tile, int64_t *results) {
    for (int64_t row = 0; row < tile.rows; row++) {
        vf32 wanted = v_splat(((const float *)tile.parameters)[row]);
        results[row] = INT64_MAX;
        for (int64_t at = 0; at < tile.columns; at += LANES) {
            vi32 found =
                matches(dtype, tile.data + row * tile.row_stride, at, tile.columns, wanted);
            if (v_any(found)) {
                vf32 lanes = v_select(found, v_from_i32(v_lane_numbers()), v_splat(LANES));
                results[row] = tile.first_position + at + (int64_t)v_reduce(lanes, v_min);
                break;
            }
        }
    }
}

/* Goes up the rows, so that the first match is the last one kept. */
static ALWAYS_INLINE void find_in_columns(DType dtype, ReduceTile tile, int64_t *results) {
    enum { STRIP = 1024 };
    for (int64_t first = 0; first < tile.columns; first += STRIP) {
        int64_t end = min_i64(first + STRIP, tile.columns);
        int32_t rows[STRIP];
        memset(rows, -1, (size_t)round_up(end - first, LANES) * sizeof rows[0]);
        for (int64_t row = tile.rows - 1; row >= 0; row--) {
            for (int64_t at = first; at < end; at += LANES) {
                vf32 wanted = v_load((const float *)tile.parameters + at);
                vi32 found = matches(dtype, tile.data + row * tile.row_stride, at, end, wanted);
                int32_t *kept = rows + (at - first);
                v_store_i32(kept, v_select_i32(found, v_splat_i32((int32_t)row), v_load_i32(kept)));
            }
        }
        for (int64_t at = first; at < end; at++) {
            results[at] = rows[at - first] < 0 ? INT64_MAX : tile.first_position + rows[at - first];
        }
    }
}

#define VECTOR_FIND(type)                                                    \
    enum { find_accumulator_##type = DT_I64 };                               \
    static void find_rows_##type(const ReduceTile *tile, void *results) {    \
        find_in_rows(DT_##type, *tile, results);                             \
    }                                                                        \
    static void find_columns_##type(const ReduceTile *tile, void *results) { \
        find_in_columns(DT_##type, *tile, results);                          \
    }

/* A long row is folded only in the first block that has a match. */
#define SCALAR_FIND(type, is_match)                                                           \
    SCALAR_FOLD(find, type, I64, INT64_MAX, (is_match) ? position : INT64_MAX, a < b ? a : b) \
    static void find_early_##type(const ReduceTile *tile, void *results) {                    \
        enum { BLOCK = 32 };                                                                  \
        typedef Element_##type UNALIGNED Input;                                               \
        if (tile->columns <= BLOCK) {                                                         \
            find_rows_##type(tile, results);                                                  \
            return;                                                                           \
        }                                                                                     \
        for (int64_t row = 0; row < tile->rows; row++) {                                      \
            const Input *line = (const Input *)(tile->data + row * tile->row_stride);         \
            const Element_##type parameter = ((const Element_##type *)tile->parameters)[row]; \
            int64_t at = 0;                                                                   \
            for (; at + BLOCK < tile->columns; at += BLOCK) {                                 \
                int64_t found = 0;                                                            \
                ROLLED for (int i = 0; i < BLOCK; i++) {                                      \
                    const Element_##type x = line[at + i];                                    \
                    found += (is_match);                                                      \
                }                                                                             \
                if (found > 0) {                                                              \
                    break;                                                                    \
                }                                                                             \
            }                                                                                 \
            ReduceTile block = {(const char *)(line + at),          1,                        \
                                min_i64(BLOCK, tile->columns - at), 0,                        \
                                tile->first_position + at,          &parameter};              \
            find_rows_##type(&block, (int64_t *)results + row);                               \
        }                                                                                     \
    }
#define EARLY_FORM(type) \
    [DT_##type] = {find_early_##type, find_columns_##type, (DType)find_accumulator_##type}

VECTOR_FIND(F32)
VECTOR_FIND(F16)
VECTOR_FIND(BF16)
SCALAR_FIND(F64, (x == parameter) | (__builtin_isnan(x) != 0))
SCALAR_FIND(I32, x == parameter)
SCALAR_FIND(I64, x == parameter)
DEFINE_REDUCE(find, min, VECTOR_FORMS(find), EARLY_FORM(F64), EARLY_FORM(I32), EARLY_FORM(I64));

/* Makes a reduction kernel from expressions:
 *
 *     VECTOR_FOLD(sum_squares, 0, x * x, a + b)
 *     SCALAR_FOLD(sum_squares, F64, F64, 0, x * x, a + b)
 *     DEFINE_REDUCE(sum_squares, sum, VECTOR_FORMS(sum_squares), FORM(sum_squares, F64));
 *
 * A fold has an identity, a term of the element `x` and its result's `parameter`, and a way to
 * combine `a` and `b`. A vector fold serves float32, float16 and bfloat16, all as vf32. A scalar
 * fold names the elements' type and the accumulator's, and its term may also use `position`.
 * DEFINE_REDUCE's second argument is the kernel that folds partial results. */
#pragma once

#include "engines/map/define.h"
#include "engines/reduce/vector_loops.h"

typedef uint8_t Element_BOOL;
typedef int32_t Element_I32;
typedef int64_t Element_I64;
typedef float Element_F32;
typedef double Element_F64;
typedef Complex128 Element_C128;

#define MAYBE_UNUSED __attribute__((unused))

// clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses)

#define DEFINE_REDUCE(name, combine, ...)                                                          \
    extern const ReduceKernel PER_ISA(reduce_##combine);                                           \
    const ReduceKernel PER_ISA(reduce_##name) = {&PER_ISA(reduce_##combine), {__VA_ARGS__}}

#define FORM(name, type)                                                                           \
    [DT_##type] = {name##_rows_##type, name##_columns_##type, (DType)name##_accumulator_##type}
#define VECTOR_FORMS(name) FORM(name, F32), FORM(name, F16), FORM(name, BF16)

#define VECTOR_FOLD(name, identity, term, combine)                                                 \
    static ALWAYS_INLINE vf32 name##_term(vf32 x, MAYBE_UNUSED vf32 parameter) { return term; }    \
    static ALWAYS_INLINE vf32 name##_combine(vf32 a, vf32 b) { return combine; }                   \
    VECTOR_FOLD_OF(name, F32, identity)                                                            \
    VECTOR_FOLD_OF(name, F16, identity)                                                            \
    VECTOR_FOLD_OF(name, BF16, identity)

#define VECTOR_FOLD_OF(name, type, identity)                                                       \
    enum { name##_accumulator_##type = DT_F32 };                                                   \
    static void name##_rows_##type(const ReduceTile *tile, void *results) {                        \
        fold_each_row((VectorFold){DT_##type, identity, name##_term, name##_combine}, *tile,       \
                      results);                                                                    \
    }                                                                                              \
    static void name##_columns_##type(const ReduceTile *tile, void *results) {                     \
        fold_each_column((VectorFold){DT_##type, identity, name##_term, name##_combine}, *tile,    \
                         results);                                                                 \
    }

#define SCALAR_FOLD(name, type, accumulator, identity, term, combine)                              \
    enum { name##_accumulator_##type = DT_##accumulator };                                         \
    static ALWAYS_INLINE Element_##accumulator name##_term_##type(                                 \
        Element_##type x, MAYBE_UNUSED Element_##type parameter, MAYBE_UNUSED int64_t position) {  \
        return term;                                                                               \
    }                                                                                              \
    static ALWAYS_INLINE Element_##accumulator name##_combine_##type(Element_##accumulator a,      \
                                                                     Element_##accumulator b) {    \
        return combine;                                                                            \
    }                                                                                              \
    SCALAR_LOOPS(name##_rows_##type, name##_columns_##type, Element_##type, Element_##accumulator, \
                 identity, name##_term_##type, name##_combine_##type)

/* Loops that the compiler vectorises: a long row is folded as a few vectors' worth of columns. */
#define SCALAR_LOOPS(each_row, each_column, Element, Accumulator, identity, term, combine)         \
    static void each_row(const ReduceTile *given, void *results) {                                 \
        typedef Element UNALIGNED Input;                                                           \
        enum { WIDTH = FOLD_VECTORS * (int64_t)VECTOR_BYTES / sizeof(Accumulator) };               \
        const ReduceTile tile = *given;                                                            \
        for (int64_t row = 0; row < tile.rows; row++) {                                            \
            const Input *x = (const Input *)(tile.data + row * tile.row_stride);                   \
            const Element parameter = ((const Element *)tile.parameters)[row];                     \
            Accumulator total = identity;                                                          \
            int64_t at = 0;                                                                        \
            if (tile.columns >= WIDTH) {                                                           \
                Accumulator parts[WIDTH];                                                          \
                for (int i = 0; i < WIDTH; i++) {                                                  \
                    parts[i] = identity;                                                           \
                }                                                                                  \
                for (; at + WIDTH <= tile.columns; at += WIDTH) {                                  \
                    UNROLLED for (int64_t line = 0; line < WIDTH * (int64_t)sizeof *x;             \
                                  line += CACHE_LINE_BYTES) {                                      \
                        v_prefetch(x + at, line + 2L * PREFETCH_BYTES);                            \
                    }                                                                              \
                    ROLLED for (int64_t i = 0; i < WIDTH; i++) {                                   \
                        parts[i] = combine(parts[i], term(x[at + i], parameter,                    \
                                                          tile.first_position + at + i));          \
                    }                                                                              \
                }                                                                                  \
                ROLLED for (int i = 0; i < WIDTH; i++) {                                           \
                    total = combine(total, parts[i]);                                              \
                }                                                                                  \
            }                                                                                      \
            for (; at < tile.columns; at++) {                                                      \
                total = combine(total, term(x[at], parameter, tile.first_position + at));          \
            }                                                                                      \
            ((Accumulator *)results)[row] = total;                                                 \
        }                                                                                          \
    }                                                                                              \
    static void each_column(const ReduceTile *given, void *results) {                              \
        typedef Element UNALIGNED Input;                                                           \
        const ReduceTile tile = *given;                                                            \
        const Element *parameters = tile.parameters;                                               \
        Accumulator *totals = results;                                                             \
        for (int64_t at = 0; at < tile.columns; at++) {                                            \
            totals[at] = identity;                                                                 \
        }                                                                                          \
        for (int64_t row = 0; row < tile.rows; row++) {                                            \
            const Input *x = (const Input *)(tile.data + row * tile.row_stride);                   \
            INDEPENDENT for (int64_t at = 0; at < tile.columns; at++) {                            \
                totals[at] = combine(totals[at], term(x[at], parameters[at],                       \
                                                      tile.first_position + row));                 \
            }                                                                                      \
        }                                                                                          \
    }

// NOLINTEND(bugprone-macro-parentheses)
// clang-format on
